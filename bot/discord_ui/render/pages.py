"""Splits growing text into messages. A finished page is never looked at again."""

import re
from collections.abc import Iterator
from itertools import islice

import regex

from bot.discord_ui.render.posts import width
from bot.discord_ui.render.tidy import Tidier

PAGE = 1880  # leaves room for fences and a footer
_LOOKAHEAD = 5
_TRIES = 50
_FENCE = re.compile(r"^```.*", re.MULTILINE)
# Links, mentions and inline styles. One that runs past the end of the page counts too.
_UNBREAKABLE = re.compile(
    r"\[[^\[\]\n]{0,500}(?:\]\([^)\n]*(?:\)|\Z)|\]?\Z)|<?https?://[!-~]*|<[@#:at/][^<>\s]{0,80}(?:>|\Z)"
    r"|(`|\*\*|\|\|)[^\n]{1,300}?(?:\1|\Z)"
)


class Pages:
    """The pages of one text, which is fed to it in pieces."""

    def __init__(self, limit: int = PAGE) -> None:
        self.finished: list[str] = []
        self._limit = limit
        self._tidier = Tidier()
        self._rest = ""

    def feed(self, text: str, *, final: bool = False) -> None:
        self._rest += self._tidier.feed(text, final=final)
        while width(self._rest[: self._limit + _LOOKAHEAD + 1]) > self._limit + _LOOKAHEAD:
            end, start = _cut(self._rest, self._limit)
            page = self._rest[:end]
            opener = _open_fence(self._rest[:end])
            self._rest = f"{opener}\n{self._rest[start:]}" if opener else self._rest[start:].lstrip("\n")
            if page.strip():
                self.finished.append(_closed(page))

    @property
    def all(self) -> list[str]:
        last = self._rest.removesuffix("\n")
        return [*self.finished, _closed(last)] if last.strip() else self.finished


def _open_fence(text: str) -> str:
    fences: list[str] = _FENCE.findall(text)
    return fences[-1] if len(fences) % 2 else ""


def _closed(page: str) -> str:
    return f"{page}\n```" if _open_fence(page) else page.rstrip()


def _cut(text: str, limit: int) -> tuple[int, int]:
    """Where the page ends, and where the next one starts."""
    end = min(limit, len(text))
    while (excess := width(text[:end]) - limit) > 0:
        end -= (excess + 1) // 2
    window = text[: end + 2]
    spans = [found.span() for found in _UNBREAKABLE.finditer(window) if not found[0].startswith("```")]
    spans += [found.span() for found in _FENCE.finditer(window)]
    inside = {position for first, last in spans for position in range(first + 1, last)}
    for stop, start in islice((cut for cut in _candidates(window, end) if cut[0] not in inside), _TRIES):
        if not _empties_a_block(text, stop, start):
            return stop, start
    # One link or one pile of accents is longer than a whole page.
    stop = max((found.start() for found in regex.finditer(r"\X", window[: end + 1])), default=0)
    return (stop, stop) if stop > limit // 2 else (end, end)


def _candidates(window: str, end: int) -> Iterator[tuple[int, int]]:
    """From the best: paragraphs, lines, words, characters. A very short page is the last resort."""
    for least in (end // 4, 1):
        for gap in (r"(?<=\n)\n", r"\n", r"[ \t]"):
            stops = [found.start() for found in re.finditer(gap, window[: end + 1]) if found.start() >= least]
            for stop in reversed(stops):
                keeps_space = window[stop] != "\n" and _open_fence(window[:stop])
                yield stop, stop if keeps_space else stop + 1
        stops = [found.start() for found in regex.finditer(r"\X", window[: end + 1]) if found.start() >= least]
        yield from ((stop, stop) for stop in reversed(stops))


def _empties_a_block(text: str, stop: int, start: int) -> bool:
    opener = _open_fence(text[:stop])
    return bool(opener) and (text[:stop].rstrip().endswith(opener) or text[start : start + 4].lstrip("\n")[:3] == "```")
