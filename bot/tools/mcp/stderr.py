"""Passes what an MCP server's program prints on its stderr to the bot's log, with secrets masked."""

import logging
import os
import re
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TextIO

from bot.core.masking import Masker

log = logging.getLogger(__name__)
_LONGEST_LINE = 16_000  # characters; a longer one is logged in pieces
# A bridge such as mcp-remote prints tokens that it has obtained itself, which the masker cannot know.
_OWN_TOKEN = re.compile(r"""(Bearer |(?:(?:access|refresh|id)_token|client_secret)["']?\s?[:=]\s?["']?)[^\s"',&]{8,}""")


class StderrLog:
    """Logs the lines of one run of a program, and keeps the last few, which often say why it has ended."""

    def __init__(self, name: str, masker: Masker) -> None:
        self._name = name
        self._masker = masker
        self._last: deque[str] = deque(maxlen=3)
        self._reader: threading.Thread | None = None

    @contextmanager
    def pipe(self) -> Iterator[TextIO]:
        """Yield the file to start the program with. Reading goes on until the program has closed its copy."""
        read_end, write_end = os.pipe()
        # The event loops of Windows cannot read such a pipe, so a thread does.
        self._reader = threading.Thread(target=self._relay, args=[read_end], name=f"{self._name} stderr", daemon=True)
        self._reader.start()
        with os.fdopen(write_end, "w") as file:
            yield file

    def last_words(self) -> str:
        """Return the last lines of a program that has ended. This blocks for up to a second."""
        if self._reader:
            self._reader.join(1)
        return " ".join(self._last.copy())

    def _relay(self, read_end: int) -> None:
        masked = self._masker.stream()  # which also finds a secret that has several lines
        with os.fdopen(read_end, encoding="utf-8", errors="replace") as pipe:
            for line in iter(partial(pipe.readline, _LONGEST_LINE), ""):
                self._log(masked.feed(line))
        self._log(masked.feed("", final=True))

    def _log(self, text: str) -> None:
        if line := _OWN_TOKEN.sub(r"\1•••••", " ".join(text.split())):
            self._last.append(line)
            log.info("The MCP server %s says: %s", self._name, line)
