"""Finds the blocks of a Markdown text: its headings, fenced code, tables and paragraphs.

It is more lenient than CommonMark, as documentation generators are: code may be fenced at any indentation, and a
heading may follow a tag without a blank line.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, filterfalse, islice
from typing import Literal
from urllib.parse import quote, unquote

from markdown_it import MarkdownIt

LONGEST_HEADING = 300  # characters
_WIDEST_SPAN = 100  # columns or rows of one cell

# A fence closes on a line of its own or, as people write in Discord, right after the code.
FENCED = (
    r"^(?P<margin>[ \t>]*+(?:[-*+] +|\d+\. +)?)(?P<fence>`{3,}+|~{3,}+)(?P<info>[^`\n]*)\n"
    r"(?P<lines>(?s:.*?))(?:(?:^[ \t>]*+|(?<=[^\s`~]))(?P=fence)[`~]*+[ \t]*$|\Z)"
)
_CODE = rf"(?P<code>{FENCED}|(?<!`)(?P<ticks>`++)[^\n]{{1,1000}}?(?<!`)(?P=ticks)(?!`))"
_HEADING = r"^ {0,3}(?P<hashes>#{1,6})[ \t]+(?P<words>[^\n]{1,1000})$"
_UNDERLINED = r"(?:\A|(?<=\n\n))(?P<above>(?![-*+] )[^\s|>#][^\n]{0,299})\n(?P<underline>=+|-{2,})[ \t]*$"
_TABLE = (
    r"^(?=[^\n]*\|)[^\n]++\n(?=[^\n]*\|)(?=[^\n]*-)[ \t>]*+[-|: \t]++$"
    r"(?:\n(?!#{1,6} )(?=[^\n]*\|)[^\n]++)*+"
)
_BLOCK = re.compile(rf"(?P<code>{FENCED})|{_HEADING}|(?P<table>{_TABLE})|{_UNDERLINED}", re.MULTILINE)
_PARAGRAPH = re.compile(r"(?:^[^\S\n]*+\S[^\n]*\n?)++", re.MULTILINE)
_ANCHOR = re.compile(r"\\?\{(?::|/\*)? *#(?P<id>[^\s{}\\*]+)[^{}]*\}$")  # also `{: #id .wide }` and MDX's `{/* #id */}`
_INLINE = MarkdownIt("commonmark", {"html": False})


@dataclass(frozen=True)
class Heading:
    """Holds a heading's plain words, and the anchor that is written after them, if any."""

    level: int
    words: str
    anchor: str


@dataclass(frozen=True)
class Block:
    """Holds a paragraph, a table or fenced code, as it is written."""

    kind: Literal["paragraph", "table", "code"]
    text: str


def blocks_in(text: str) -> Iterator[Heading | Block]:
    start = 0
    for found in _BLOCK.finditer(text):
        if block := _block(found):
            yield from _paragraphs(text[start : found.start()])
            yield block
            start = found.end()
    yield from _paragraphs(text[start:])


def outside_code(pattern: str, replacement: Callable[[re.Match[str]], str], text: str) -> str:
    """Replace each match of a pattern that does not begin in code. Its groups need names, and `^` begins any line."""
    return re.sub(f"{_CODE}|{pattern}", lambda found: found["code"] or replacement(found), text, flags=re.MULTILINE)


def heading_line(level: int, words: str, anchor: str = "") -> str:
    """Write a heading as a reader hands it to the splitter. `words` is Markdown, and `anchor` any id of the page."""
    line = f"{'#' * min(level, 6)} {' '.join(words.split())[:LONGEST_HEADING]}"
    return f"{line} {{#{quote(anchor)}}}" if anchor else line


def fenced(code: str, language: str = "") -> str:
    """Put code in a fence that nothing in the code can close."""
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", code))])
    return "\n".join([fence + language, code.lstrip("\n").rstrip(), fence])


def table(rows: Sequence[Sequence[str]]) -> str:
    """Write rows of cells as a table, with the first row as its head."""
    lines = ["| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in row) + " |" for row in rows]
    return "\n".join([lines[0], "|" + "---|" * max(len(rows[0]), 1), *lines[1:]]) if rows else ""


def unmerged(rows: Iterable[Iterable[tuple[str, int, int]]]) -> list[list[str]]:
    """Take each cell with the numbers of columns and rows that it spans, and repeat its text in all of them."""
    grid: defaultdict[int, dict[int, str]] = defaultdict(dict)
    lines = []
    for number, row in enumerate(rows):
        free = filterfalse(grid[number].__contains__, count())
        for text, width, height in row:
            for column in islice(free, min(width, _WIDEST_SPAN)):
                for below in range(min(height, _WIDEST_SPAN)):
                    grid[number + below][column] = text
        cells = grid.pop(number, {})
        lines.append([cells.get(column, "") for column in range(max(cells, default=-1) + 1)])
    return lines


def plain(markdown: str) -> str:
    """Return the words that a line of Markdown shows."""
    tokens = _INLINE.parseInline(markdown[: 4 * LONGEST_HEADING])[0].children or ()
    words = "".join(" " if token.type.endswith("break") else token.content for token in tokens)
    return " ".join(words.replace("¶", "").split())


def _block(found: re.Match[str]) -> Heading | Block | None:
    if found["code"] or found["table"]:
        return Block("code" if found["code"] else "table", found[0].rstrip())
    level = len(found["hashes"]) if found["hashes"] else 1 if found["underline"].startswith("=") else 2
    words = re.sub(r"[ \t]#+$", "", (found["words"] or found["above"]).strip())
    anchor = _ANCHOR.search(words)
    words = plain(words[: anchor.start()] if anchor else words)
    return Heading(level, words, unquote(anchor["id"]) if anchor else "") if len(words) <= LONGEST_HEADING else None


def _paragraphs(text: str) -> Iterator[Block]:
    return (Block("paragraph", found[0].rstrip()) for found in _PARAGRAPH.finditer(text))
