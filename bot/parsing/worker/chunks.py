"""Cuts Markdown into passages: at its headings, and within a long section between paragraphs, rows and sentences.

Each passage can be read alone. It has the path of its headings, rows come with their table's head, and code stays
in its fence.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from .blocks import FENCED, LONGEST_HEADING, Block, Heading, blocks_in, outside_code, plain
from .markup import front_matter

LONGEST = 1000  # characters of a passage, unless code or a table needs more
LONGEST_CODE = 3000  # characters of a code block that is kept in one passage
LONGEST_LEAD_IN = 300  # characters of a paragraph that stays with what it introduces
SEPARATOR = " › "

_CLUTTER = (
    r"<!--(?s:(?!<!--).)*?-->|<a (?:name|id)=[^<>]*></a>"
    r"|!\[(?P<alt>[^\[\]]*)\]\([^()]*\)|\[(?P<label>[^\[\]]+)\]\((?!https?:)[^()\s]*\)"
)
_GAPS = [re.compile(gap) for gap in (r"(?<=\n\n)", r"(?<=\n)", r"(?<=[.!?] )|(?<=[。！？])", r"(?<= )")]


class Piece(NamedTuple):
    """Holds one passage, with the path of its headings and the anchor that leads to its section."""

    heading: str
    text: str
    anchor: str


def cut(text: str, name: str, title: str = "", slug: Callable[[str], str] | None = None) -> tuple[str, list[Piece]]:
    """Return the page's title, and each passage under the path of its headings, which begins with that title.

    A heading's anchor is written after it, as `{#id}`. For any other heading `slug` is asked, in the page's order.
    """
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    fields, text = front_matter.split(text)
    title = title or fields.get("title", "")
    text = outside_code(_CLUTTER, lambda found: found["alt"] or found["label"] or "", text)
    sections = [(path, body) for path, body in _sections(text, slug) if path or body]
    opening = sections[0][0][0] if sections and sections[0][0] else None
    title = (plain(title) or (opening.words if opening else " ".join(name.split())))[:LONGEST_HEADING]
    top = opening if opening and (opening.level == 1 or opening.words == title) else None  # which needs no anchor
    pieces = []
    for number, (path, body) in enumerate(sections):
        heading = SEPARATOR.join(dict.fromkeys([title, *(own.words for own in path)]))
        anchor = next((own.anchor for own in reversed(path) if own.anchor and own is not top), "")
        leads_on = number + 1 < len(sections) and len(sections[number + 1][0]) > len(path)
        if body:
            pieces += [Piece(heading, passage, anchor) for passage in _passages(body)]
        elif not leads_on:  # a heading may be all that there is to say
            pieces.append(Piece(heading, path[-1].words, anchor))
    return title, pieces


def _sections(text: str, slug: Callable[[str], str] | None) -> Iterator[tuple[list[Heading], list[Block]]]:
    """Yield each section's headings, from the outermost, and its blocks. The first is the text above any heading."""
    path: list[Heading] = []
    body: list[Block] = []
    for block in blocks_in(text):
        if isinstance(block, Block):
            body.append(block)
        elif block.words:
            yield path, body
            heading = replace(block, anchor=slug(block.words)) if slug and not block.anchor else block
            path, body = [*(own for own in path if own.level < heading.level), heading], []
    yield path, body


def _passages(blocks: Sequence[Block]) -> Iterator[str]:
    """Gather a section's blocks into passages."""
    gathered = ""
    for part in _parts(blocks):
        if gathered and len(gathered) + len(part) + 2 > LONGEST:
            yield gathered
            gathered = ""
        gathered = f"{gathered}\n\n{part}" if gathered else part
    yield gathered


def _parts(blocks: Sequence[Block]) -> list[str]:
    """Return the parts that are cut no further. A label or a short introduction is one with what it leads to."""
    parts: list[str] = []
    previous = None
    for block in blocks:
        own = {"code": _code_parts, "table": _table_parts, "paragraph": _split}[block.kind](block.text)
        is_lead_in = previous and previous.kind == "paragraph" and len(parts[-1]) <= LONGEST_LEAD_IN
        if is_lead_in and (block.kind != "paragraph" or parts[-1].endswith(":")):
            own[0] = f"{parts.pop()}\n\n{own[0]}"
        parts += own
        previous = block
    return parts


def _code_parts(code: str) -> list[str]:
    """Keep code whole or, if it is very long, give each of its parts a fence of its own."""
    found = re.match(FENCED, code, re.MULTILINE)
    if len(code) <= LONGEST_CODE:
        return [code]
    if not found or len(found["margin"] + found["fence"] + found["info"]) > LONGEST_LEAD_IN:
        return _split(code)
    fence = re.sub(r"[^\s>]", " ", found["margin"]) + found["fence"]
    return [f"{fence}{found['info']}\n{part}\n{fence}" for part in _split(found["lines"])] or _split(code)


def _table_parts(table: str) -> list[str]:
    """Cut a table between its rows, and repeat the names of the columns in each part."""
    names, rule, *rows = (re.sub(r"(?<=\S) {2,}", " ", line) for line in table.split("\n"))  # which only aligns cells
    head = f"{names}\n{re.sub('-{4,}', '---', rule)}"
    if not rows or len(head) > LONGEST_CODE:
        return _split("\n".join([head, *rows]))
    return [f"{head}\n{part}" for part in _split("\n".join(rows), max(LONGEST - len(head) - 1, LONGEST // 2))]


def _split(text: str, room: int = LONGEST) -> list[str]:
    return [piece.strip("\n").rstrip() for piece in _pieces(text, room, 0) if piece.strip()]


def _pieces(text: str, room: int, depth: int) -> Iterator[str]:
    """Cut a text at the widest kind of gap that makes its pieces fit."""
    if len(text) <= room:
        yield text
    elif depth == len(_GAPS):
        yield from (text[start : start + room] for start in range(0, len(text), room))
    else:
        gathered = ""
        for part in _GAPS[depth].split(text):
            for piece in _pieces(part, room, depth + 1):
                if len(gathered) + len(piece) > room:
                    yield gathered
                    gathered = ""
                gathered += piece
        yield gathered
