"""Takes out the pictures that some gateways write into a model's text, as Markdown with a `data:` address."""

import re
from collections.abc import Generator, Iterator

import regex

from bot.backends.files import picture_with_a_call
from bot.domain.prompts import Event, TextDelta

_OPENING = regex.compile(r"!\[[^\]\n]{0,100}\]\((data:image/[\w.+-]{1,20};base64,)")
_BASE64 = re.compile(r"[A-Za-z0-9+/=]*")
_SHORTEST = 40  # characters; anything less is an example in an explanation
Reading = Generator[Event, None, str]  # returns what it has not read


class PicturesInText:
    """Filters one response's text, and turns Markdown pictures with a `data:` address into files.

    Only text that may yet become such a picture is held back.
    """

    def __init__(self) -> None:
        self._held = ""  # an opening, or what may become one
        self._header = ""  # of the address, once the opening is whole
        self._encoded: list[str] = []

    def feed(self, delta: TextDelta) -> Iterator[Event]:
        if not self._held and "![" not in delta.text:
            yield delta
            return
        text = delta.text
        while text:
            if self._header:
                text = yield from self._read_picture(text)
            else:
                text = yield from self._read_words(text)

    def flush(self) -> Iterator[Event]:
        """Release held text that has turned out to be no picture. The data of a cut-off picture becomes "…"."""
        encoded = "".join(self._encoded)
        if self._held:
            yield TextDelta(self._held + (encoded if len(encoded) < _SHORTEST else "…"))
        self._forget()

    def _read_words(self, piece: str) -> Reading:
        text = self._held + piece
        found = _OPENING.search(text, partial=True)
        if found is None or len(found[0]) < 2:
            self._held = ""
            yield TextDelta(text)
            return ""
        if found.start():
            yield TextDelta(text[: found.start()])
        self._held = found[0]
        if not found.partial:
            self._header = found[1]
        return text[found.end() :]

    def _read_picture(self, piece: str) -> Reading:
        rest = _BASE64.sub("", piece, count=1)
        self._encoded.append(piece.removesuffix(rest))
        if not rest:
            return ""
        encoded = "".join(self._encoded)
        if rest.startswith(")") and len(encoded) >= _SHORTEST:
            yield from picture_with_a_call(self._header + encoded)
            self._forget()
            return rest[1:]
        yield from self.flush()
        return rest

    def _forget(self) -> None:
        self._held = ""
        self._header = ""
        self._encoded = []
