"""Finds where spoilers, bold, inline code and other styles begin and end, in MarkdownFilter's output."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

SPOILER = "||"
DELIMITER_CHARS = "|*_~\\"  # the characters of style delimiters, and the one that escapes them
_TOKEN = re.compile(
    r"(?=[`\\h|*_~\n])(?:^```.*(?s:.*?)(?:^```$|\Z)|\\.|https?://[^\s|*~`]+"
    r"|(?<!`)(?P<code>``?)(?!`)(?:(?!\n\n|^```)(?s:.))+?(?:(?<!`)(?P<closed>(?P=code))(?!`)|\Z)"
    r"|(?P<run>\|\||~~|\*+|_+)|(?P<gap>\n\n))",
    re.MULTILINE,
)
_LEAD = re.compile(r"(?:>>> )?[|*_~]{1,20}+\n")  # delimiters carried over to a page, above a list or code block
_OPERATOR = re.compile(r"[\w)] \|\| |.[A-Za-z\d)]\|\|[A-Za-z\d(]", re.ASCII)
_FRAGILE = ("*", "_")  # a stray one is common, so it lapses with its paragraph


@dataclass(frozen=True)
class Span:
    """Locates one styled stretch of text, including its delimiters. `mark` is the delimiter, such as `**`."""

    mark: str
    start: int
    end: int | None = None  # None while its closing mark has not come
    certain: bool = False  # it is meant as a style even if that never comes


def spans_in(text: str) -> list[Span]:
    """Returns the styled spans of a text, in the order in which they open."""
    found = []
    opened: dict[str, Span] = {}
    for token in _TOKEN.finditer(text):
        if token["code"]:
            found.append(Span(token["code"], token.start(), token.end() if token["closed"] else None))
        elif token["gap"]:
            opened = {mark: span for mark, span in opened.items() if _outlasts_a_paragraph(span)}
        for mark in _marks_in(token["run"] or ""):
            if mark in opened and _can_close(mark, text, token):
                found.append(Span(mark, opened.pop(mark).start, token.end()))
            elif _can_open(mark, text, token):
                is_certain = mark == SPOILER and not _is_operator(text, token.start())
                opened[mark] = Span(mark, token.start(), certain=is_certain)
    return sorted([*found, *opened.values()], key=lambda span: span.start)


def opening(spans: Sequence[Span]) -> str:
    return "".join(span.mark for span in spans)


def closing(spans: Sequence[Span]) -> str:
    return opening(spans[::-1])


def _marks_in(run: str) -> list[str]:
    if len(run) == 3:
        return [run[:2], run[2]]
    return [run] if 0 < len(run) < 3 else []


def _outlasts_a_paragraph(span: Span) -> bool:
    return span.certain or span.mark not in (*_FRAGILE, SPOILER)


def _is_operator(text: str, start: int) -> bool:
    return bool(_OPERATOR.fullmatch(text[max(0, start - 2) : start + 3].rjust(5)))


def _can_open(mark: str, text: str, token: re.Match[str]) -> bool:
    before = text[token.start() - 1 : token.start()]
    if mark == SPOILER or ((lead := _LEAD.match(text)) and token.end() < lead.end()):
        return True
    is_within_a_word = before.isalnum() and (before.isascii() or mark[0] == "_")  # 2*3 and snake_case
    return bool(text[token.end() : token.end() + 1].strip()) and not is_within_a_word


def _can_close(mark: str, text: str, token: re.Match[str]) -> bool:
    after = text[token.end() : token.end() + 1]
    if mark == SPOILER or text.endswith("```\n", 0, token.start()):
        return True
    return not text[token.start() - 1].isspace() and not (mark[0] == "_" and after.isalnum())
