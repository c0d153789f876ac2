"""Finds the best place to split a long answer between two Discord messages, which are called pages here."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import regex

from bot.discord_ui.render.posts import width
from bot.discord_ui.render.styles import DELIMITER_CHARS, Span

_SHORT = 300  # characters; a style up to this length moves to the next page whole
_TRIES = 50
_FENCE = re.compile(r"^```[\w+#.-]{0,30}$", re.MULTILINE)  # short, since each later page of its block repeats it
_SENTENCE_END = re.compile(r"[。！？｡။។][」』）】”’]*+|(?<=[^\x00-\x7f])[!?]++(?=[^\x00-\x7f])")
_CLAUSE_END = re.compile(r"[，、；：]")
# Links, mentions and escapes. One that runs past the end of the page counts too.
_UNBREAKABLE = re.compile(
    r"\[[^\[\]\n]{0,500}(?:\]\([^)\n]*(?:\)|\Z)|\]?\Z)|<?https?://[!-~]*|<[@#:at/][^<>\s]{0,80}(?:>|\Z)|\\\S"
)


def open_fence(text: str) -> str:
    fences: list[str] = _FENCE.findall(text)
    return fences[-1] if len(fences) % 2 else ""


def cut(text: str, limit: int, spans: Sequence[Span]) -> tuple[int, int]:
    """Returns the position where the page ends, and the position where the next one starts."""
    end = min(limit, len(text))
    while (excess := width(text[:end]) - limit) > 0:
        end -= (excess + 1) // 2
    window = text[: end + 2]
    whole = [found.span() for pattern in (_UNBREAKABLE, _FENCE) for found in pattern.finditer(window)]
    whole += [stretch for span in spans if span.start <= end for stretch in _unbreakable(span, text, limit)]
    inside = {position for first, last in whole for position in range(first + 1, last)}
    for stop, start in islice((at for at in _candidates(window, end) if at[0] not in inside), _TRIES):
        if not _empties_a_block(text, stop, start):
            return stop, start
    # One link or one pile of accents is longer than a whole page.
    stop = max((found.start() for found in regex.finditer(r"\X", window[: end + 1])), default=0)
    return (stop, stop) if stop > limit // 2 else (end, end)


def _unbreakable(span: Span, text: str, limit: int) -> list[tuple[int, int]]:
    """Returns the ranges of a styled span that a page break must not fall in.

    A short span stays whole. In a long one, each delimiter stays with some of its text.
    """
    if span.end and span.end - span.start <= min(_SHORT, limit // 2):
        return [(span.start, span.end)]
    first = len(text) - len(text[span.start :].lstrip(f"{DELIMITER_CHARS}` \t\n"))
    last = len(text[: span.end].rstrip(f"{DELIMITER_CHARS}` \t\n")) if span.end else 0
    return [(span.start, first + 1), (last - 1, span.end or 0)]


def _candidates(window: str, end: int) -> Iterator[tuple[int, int]]:
    """Yields possible page breaks, best first: paragraphs, lines, sentences, words, clauses, characters.

    A very short page is the last resort.
    """
    text = window[: end + 1]
    for least in (end // 4, 1):
        for gap in (r"(?<=\n)\n", r"\n"):
            yield from ((stop, stop + 1) for stop in _backwards(re.finditer(gap, text), least))
        yield from ((stop, stop) for stop in _ends(_SENTENCE_END, window, end, least))
        for stop in _backwards(re.finditer(r"[ \t]", text), least):
            yield stop, stop if open_fence(window[:stop]) else stop + 1
        yield from ((stop, stop) for stop in _ends(_CLAUSE_END, window, end, least))
        yield from ((stop, stop) for stop in _backwards(regex.finditer(r"\X", text), least))


def _backwards(matches: "Iterator[re.Match[str]] | Iterator[regex.Match[str]]", least: int) -> list[int]:
    return [found.start() for found in matches if found.start() >= least][::-1]


def _ends(pattern: re.Pattern[str], window: str, end: int, least: int) -> list[int]:
    return [found.end() for found in pattern.finditer(window) if least <= found.end() <= end][::-1]


def _empties_a_block(text: str, stop: int, start: int) -> bool:
    opener = open_fence(text[:stop])
    return bool(opener) and (text[:stop].rstrip().endswith(opener) or text[start : start + 4].lstrip("\n")[:3] == "```")
