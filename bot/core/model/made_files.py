"""Attaches the files that a provider makes to the calls that made them, and names those that cannot be."""

import re
from collections.abc import Iterable
from dataclasses import replace

from bot.core.live import LiveTurn
from bot.core.masking import Masker
from bot.domain.calls import MAX_FILE_BYTES, MAX_FILES, File, ToolCall
from bot.domain.phrases import Phrase
from bot.domain.text import clip

MAX_TURN_BYTES = 60_000_000


class MadeFiles:
    """Handles the files of one response for a TurnBuilder: attaches each to its call, or says why it is missing."""

    def __init__(self, live: LiveTurn, masker: Masker) -> None:
        self.pending: tuple[str, ...] = ()
        self._live = live
        self._masker = masker
        self._accounted_for: set[str] = set()  # names

    def attach(self, call: ToolCall, file: File, picture: File | None) -> None:
        name = self._safe_name(file.name)
        self._accounted_for.add(name)
        attached = self._attached()
        if any(file.data == other.data for other in attached):  # a plot comes inline, and again as a file
            return
        if reason := _why_not(file, call, attached):
            self.lose(name, reason)
            return
        self._live.put(
            replace(
                call,
                files=(*call.files, replace(file, name=name)),
                pictures=(*call.pictures, replace(picture, name=name)) if picture else call.pictures,
                result=f"{call.result}\n[{name} is attached for the user]".lstrip("\n"),
            )
        )

    def lose(self, name: str, reason: Phrase) -> None:
        name = self._safe_name(name)
        self._accounted_for.add(name)
        self._live.remark(Phrase("{name} is not attached", {"name": name}), reason)

    def give_up_pending(self) -> None:
        for name in self.pending:
            self.lose(name, Phrase("the reply ended before it was fetched"))

    def expect(self, names: Iterable[str]) -> None:
        """Adds a remark for each of these files that never arrived. They are the files that the answer links to."""
        known = self._accounted_for | {file.name for file in self._attached()}
        for name in names:
            if self._safe_name(name) not in known:
                self.lose(name, Phrase("the provider did not send it"))

    def _attached(self) -> list[File]:
        return [file for call in self._live.turn.calls for file in call.files]

    def _safe_name(self, name: str) -> str:
        name = re.split(r"[/\\]", self._masker.mask(name))[-1]
        name = "".join(filter(str.isprintable, name)).strip(". ")
        stem, dot, extension = name.rpartition(".")
        return (clip(stem, 80, "") + dot + clip(extension, 80, "")) or "file"


def _why_not(file: File, call: ToolCall, attached: list[File]) -> Phrase | None:
    def size(files: Iterable[File]) -> int:
        return len(file.data) + sum(len(other.data) for other in files)

    if len(file.data) > MAX_FILE_BYTES:
        return Phrase("it is larger than {size} MB", {"size": MAX_FILE_BYTES // 10**6})
    if len(call.files) >= MAX_FILES or size(call.files) > MAX_FILE_BYTES:
        return Phrase(
            "one call can attach {limit} files, of {size} MB in all",
            {"limit": MAX_FILES, "size": MAX_FILE_BYTES // 10**6},
        )
    if size(attached) > MAX_TURN_BYTES:
        return Phrase("one answer can attach {size} MB", {"size": MAX_TURN_BYTES // 10**6})
    return None
