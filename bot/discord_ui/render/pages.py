"""Splits a growing text into pages, one for each message, so that each is formatted as in one long message.

A finished page is never looked at again.
"""

import re
import string
import sys
from collections.abc import Collection, Sequence

from bot.discord_ui.render.links import LinkHosts
from bot.discord_ui.render.page_breaks import cut, open_fence
from bot.discord_ui.render.posts import width
from bot.discord_ui.render.styles import DELIMITER_CHARS, Span, closing, opening, spans_in
from bot.discord_ui.render.tidy import MarkdownFilter

PAGE = 1880  # leaves room for code fences, closing delimiters and a footer
_LOOKAHEAD = 5
_HORIZON = 8  # pages within which a style's delimiter has to be closed
_BLOCK_OR_QUOTE = re.compile(r"^```.*?(?:^```$|\Z)|^(>>> )", re.MULTILINE | re.DOTALL)
# What a broken line's next page repeats. Discord shows only one level of a quote, so a few are enough.
_LINE_STYLE = re.compile(r"(?:> ){0,4}(?:#{1,3} |-# )?")
_LINE_MARK = re.compile(r"```|> |>>> |#{1,3} |-# | *(?:[-*]|\d+\.) ")


class Paginator:
    """Splits one text, which is fed to it in pieces, into pages, and makes no more than `most_pages` of them.

    Only links to `sources` keep their labels as they are.
    """

    def __init__(self, limit: int = PAGE, *, sources: Collection[str] = (), most_pages: int = sys.maxsize) -> None:
        self._most_pages = most_pages
        self.finished: list[str] = []
        self._limit = limit
        self._markdown = MarkdownFilter()
        self._links = LinkHosts(sources)
        self._rest = ""
        self._final = False

    def feed(self, text: str, *, final: bool = False) -> None:
        self._rest += self._links.feed(self._markdown.feed(text, final=final), final=final)
        self._final = final
        while self._overflows(self._rest) and len(self.finished) < self._most_pages:
            spans = self._spans(self._rest)
            if any(span.end is None and not span.certain and span.start <= self._limit for span in spans):
                return  # only later text can tell whether that mark is a style
            page, self._rest = _split(self._rest, self._limit, spans)
            self.finished += filter(None, [page])

    @property
    def all(self) -> list[str]:
        pages = list(self.finished)
        rest = self._rest
        while self._overflows(rest) and len(pages) < self._most_pages:
            page, rest = _split(rest, self._limit, self._spans(rest))
            pages += filter(None, [page])
        if len(pages) == self._most_pages:
            return pages
        rest = rest.removesuffix("\n") if self._final or open_fence(rest) else _settled(rest)
        pages.append(_closed(rest, [span for span in self._spans(rest, whole=True) if span.end is None]))
        return list(filter(None, pages))

    def _overflows(self, text: str) -> bool:
        return width(text[: self._limit + _LOOKAHEAD + 1]) > self._limit + _LOOKAHEAD

    def _spans(self, text: str, *, whole: bool = False) -> list[Span]:
        horizon = _HORIZON * self._limit
        if self._final or len(text) > horizon:
            return [span for span in spans_in(f"{text[:horizon]}\n\n") if span.end or span.certain]
        return spans_in(text if whole else text.rstrip(DELIMITER_CHARS))


def _settled(text: str) -> str:
    """Strips trailing delimiter characters, which may be only half of a delimiter so far.

    A style that they would have closed is closed by `_closed` instead.
    """
    return text.rstrip(DELIMITER_CHARS + string.whitespace)


def _split(text: str, limit: int, spans: Sequence[Span]) -> tuple[str, str]:
    """Returns the first page and the rest.

    The rest reopens any style, quote or code block that the break cut through.
    """
    stop, start = cut(text, limit, spans)
    page = text[:stop]
    cut_through = [span for span in spans if span.start < stop and (span.end is None or span.end > stop)]
    line_start = page.rfind("\n") + 1
    if fence := open_fence(page):
        rest = f"{fence}\n{text[start:]}"
    elif "\n" in text[stop : start + 1]:
        rest = text[start:].lstrip("\n")
    else:
        style = _LINE_STYLE.match(page, line_start)
        of_this_line = [span for span in cut_through if span.start >= line_start]
        rest = (style[0] if style else "") + _reopened(of_this_line, text[start:].lstrip(" \t"))
        return _closed(page, cut_through), _led(page, cut_through[: len(cut_through) - len(of_this_line)], rest)
    return _closed(page, cut_through), _led(page, cut_through, rest)


def _led(page: str, spans: Sequence[Span], rest: str) -> str:
    quote = ">>> " if any(_BLOCK_OR_QUOTE.findall(page)) else ""
    needs_own_line = _LINE_MARK.match(rest) if spans else quote and rest.startswith("```")
    return quote + _reopened(spans, f"\n{rest}" if needs_own_line else rest)


def _reopened(spans: Sequence[Span], rest: str) -> str:
    delimiters = opening(spans)
    would_make_a_fence = delimiters.endswith("`") and rest.startswith("`")
    return delimiters + ("\u200b" if would_make_a_fence else "") + rest


def _closed(page: str, spans: Sequence[Span]) -> str:
    """Closes a page's open code block and styles. Returns "" if the page would show nothing."""
    page = f"{page}\n```" if open_fence(page) else page.rstrip()
    if page.removeprefix(">>>").strip() == opening(spans):
        return ""
    return page + ("\n" if spans and page.endswith("```") else "") + closing(spans)
