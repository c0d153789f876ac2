"""Finds and blanks the texts that a server has blocked, in any letter case and through Markdown's marks."""

import functools
import re
import string
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

import regex

from bot.domain.text import folded

BLANK = "█"
_MARKS = "*_~|`\\"  # Markdown's, which a reader does not see
_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
_PIECE = regex.compile(r"[\x00-\x7f]+(?![^\x00-\x7f])|\X")  # a run of ASCII, or one character as people count them
# Nobody reads the digits in a mention, a time or a link to a message, and blanking some would break it.
_ID = re.compile(r"<(?:@[!&]?|#|t:)\d+(?::\w)?>|https://discord\.com/channels(?:/\d+){2,3}")
_TAIL = 600  # characters at the end of a growing text in which a blocked text may have begun


@dataclass(frozen=True)
class Blocklist:
    """Holds one server's blocked texts. It is false if there are none."""

    texts: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.texts)

    def found_in(self, text: str) -> list[str]:
        return list(dict.fromkeys(blocked for blocked, _ in self._matches(text)))

    def blank(self, text: str) -> str:
        """Returns the text with blocks in place of each blocked text. Spaces and Markdown's marks stay."""
        return self.blank_across([text])[0]

    def blank_across(self, pages: Sequence[str]) -> list[str]:
        """Blanks consecutive pages as one text, so that a page break hides nothing."""
        whole = "\n".join(pages)
        hidden = {
            at
            for blocked, span in self._matches(whole)
            for at in span
            if not whole[at].isspace() and (whole[at] not in _MARKS or whole[at] in blocked)
        }
        if not hidden:
            return list(pages)
        starts = accumulate((len(page) + 1 for page in pages), initial=0)
        return [_blanked(page, start, hidden) for page, start in zip(pages, starts, strict=False)]

    def settled(self, text: str) -> str:
        """Returns a growing text without an end that may yet turn out to be blocked."""
        if not self:
            return text
        tail = _Folded(text[-_TAIL:])
        held = [
            tail.span_of(found).start
            for blocked in self.texts
            for found in _pattern(blocked).finditer(tail.text, partial=True)
            if found.partial and found[0]
        ]
        return text[: max(0, len(text) - _TAIL) + min(held)] if held else text

    def _matches(self, text: str) -> Iterator[tuple[str, range]]:
        if not self:
            return
        searched = _Folded(text)
        for blocked in self.texts:
            for found in _pattern(blocked).finditer(searched.text):
                span = searched.span_of(found)
                if not searched.is_within_an_id(span):
                    yield blocked, span


class _Folded:
    """Holds a text in the form in which it is searched, and maps a match back to the original's positions."""

    def __init__(self, original: str) -> None:
        self._original = original
        self._pieces = [original] if original.isascii() else _PIECE.findall(original)
        self._results = [piece.lower() if piece.isascii() else _fold_character(piece) for piece in self._pieces]
        self.text = "".join(self._results)

    def span_of(self, found: "regex.Match[str]") -> range:
        return range(self._origin(found.start()).start, self._origin(found.end() - 1).stop)

    def is_within_an_id(self, span: range) -> bool:
        around = _ID.finditer(self._original, max(0, span.start - 100), span.stop + 100)
        return any(own.start() <= span.start and span.stop <= own.end() for own in around)

    def _origin(self, at: int) -> range:
        """Returns the original's characters from which the folded character at this position came."""
        starts, folded_starts = self._starts
        number = bisect_right(folded_starts, at) - 1
        if not self._pieces[number].isascii():
            return range(starts[number], starts[number + 1])
        exact = starts[number] + at - folded_starts[number]
        return range(exact, exact + 1)

    @functools.cached_property
    def _starts(self) -> tuple[list[int], list[int]]:
        original, result = (list(accumulate(map(len, own), initial=0)) for own in (self._pieces, self._results))
        return original, result


@functools.lru_cache(maxsize=8192)
def _fold_character(character: str) -> str:
    return " " if character.isspace() else folded(_INVISIBLE.sub("", character))


@functools.lru_cache(maxsize=4096)
def _pattern(blocked: str) -> "regex.Pattern[str]":
    """Builds the pattern for a blocked text. No part of it gives characters back, so no text makes it slow."""
    wanted = _Folded(blocked).text.strip()
    if not wanted:
        return regex.compile("(?!)")
    parts = [regex.escape(wanted[0])]
    for before, character in zip(wanted, wanted[1:], strict=False):
        passed_over = _MARKS
        if before == " ":
            passed_over += string.whitespace + ">"
        elif character == "/":
            passed_over += " "  # with which the bot breaks an invite
        gap = regex.escape(passed_over.replace(character, ""))
        parts.append(f"[{gap}]{{0,200}}+" + (r"\s" if character == " " else regex.escape(character)))
    return regex.compile("".join(parts))


def _blanked(page: str, start: int, hidden: set[int]) -> str:
    """Puts one block for every three hidden characters. A block takes three bytes, and Discord's limits count those."""
    pieces = []
    for is_hidden, run in groupby(enumerate(page, start), key=lambda item: item[0] in hidden):
        characters = [character for _, character in run]
        pieces.append(BLANK * max(1, len(characters) // 3) if is_hidden else "".join(characters))
    return "".join(pieces)
