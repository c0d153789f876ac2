"""Cuts a response body into frames, wherever the network happened to split it.

httpx's own line iterator also breaks at U+2028, which is legal inside JSON, and its SSE readers lose the first event
after a BOM and the last one before a missing blank line.
"""

import codecs
import io
import re
from collections.abc import Iterator

from bot.domain.errors import ProviderError
from bot.domain.phrases import Phrase
from bot.domain.text import json_object

MAX_FRAME = 50_000_000  # characters; one frame can repeat all the pictures of a response
_PLAIN_EVENTS = re.compile(r"(?:(?:event:.*+\n)?+data:.{0,10000}+\n\n)++")
_DATA = re.compile(r"^data:(.*)", re.MULTILINE)


class Framing:
    """Decodes a response's bytes and cuts the text into frames. This base class takes the whole body as one frame."""

    def __init__(self) -> None:
        utf8 = codecs.getincrementaldecoder("utf-8-sig")(errors="replace")
        self._decoder = io.IncrementalNewlineDecoder(utf8, translate=True)
        self._line: list[str] = []
        self._lines: list[str] = []
        self._size = 0

    def feed(self, data: bytes, *, final: bool = False) -> Iterator[str]:
        return self._frames_in(self._decoder.decode(data, final), final=final)

    def _frames_in(self, text: str, *, final: bool) -> Iterator[str]:
        *ends, start = text.split("\n")
        for end in [*ends, start] if final else ends:
            line = "".join(self._line) + end if self._line else end
            self._line.clear()
            self._grow(len(end) + 1)
            if self._ends_frame(line) and (frame := self._take()):
                yield frame
        if final and (frame := self._take()):
            yield frame
        elif start and not final:
            self._line.append(start)
            self._grow(len(start))

    def _ends_frame(self, line: str) -> bool:
        """Keep what the line adds to the frame, and say whether the frame is whole."""
        self._lines.append(line)
        return False

    def _take(self) -> str:
        frame = "\n".join(self._lines).strip()
        self._lines = []
        self._size = 0
        return frame

    def _grow(self, characters: int) -> None:
        self._size += characters
        if self._size > MAX_FRAME:
            raise ProviderError(
                Phrase("The provider sent a frame that is too large: over {limit} characters.", {"limit": MAX_FRAME})
            )


class EventFraming(Framing):
    """Cuts server-sent events into frames. A frame is only an event's data, where every dialect repeats its name."""

    def _frames_in(self, text: str, *, final: bool) -> Iterator[str]:
        if not (self._line or self._lines or final) and _PLAIN_EVENTS.fullmatch(text):  # as nearly all reads are
            return filter(None, map(str.strip, _DATA.findall(text)))
        return super()._frames_in(text, final=final)

    def _ends_frame(self, line: str) -> bool:
        if line.startswith("data:"):
            self._lines.append(line[5:])
        return not line.strip()


class ObjectFraming(Framing):
    """Cuts a stream of bare JSON objects into frames. The objects come between blank lines, or one to a line."""

    def _ends_frame(self, line: str) -> bool:
        line = line.removeprefix("data:")
        self._lines.append(line)
        return not line.strip() or (len(self._lines) == 1 and json_object(line) is not None)
