"""Splits an uploaded file's stored text into passages anew after an upgrade. The file itself is not kept."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from bot.domain.knowledge import Chunk
from bot.parsing.parser import Parser, Unreadable

_FENCE = re.compile(r"^\s*(?:```|~~~)", re.MULTILINE)


async def split_again(parser: Parser, chunks: Sequence[Chunk]) -> tuple[Chunk, ...]:
    """Join each section's passages, and cut them as the splitter does today. If that fails, they stay as they are."""
    result: list[Chunk] = []
    for heading, group in groupby(chunks, lambda chunk: chunk.heading):
        section = list(group)
        try:
            cut = await parser.cut(_joined(section).encode(errors="replace"), "File", kind="message")
        except Unreadable:
            result += section
            continue
        renamed = [replace(own, heading=heading + own.heading.removeprefix(cut.title)) for own in cut.chunks]
        result += renamed or section
    return tuple(result)


def _joined(section: Sequence[Chunk]) -> str:
    """Join passages as paragraphs, except where they were cut between the lines of a table or of code."""
    parts = [section[0].text]
    fences = 0
    for chunk in section[1:]:
        fences += len(_FENCE.findall(parts[-1]))
        is_in_table = parts[-1].endswith("|") and chunk.text.startswith("|") and not _has_head(chunk.text)
        parts += ["\n" if fences % 2 or is_in_table else "\n\n", chunk.text]
    return "".join(parts)


def _has_head(table: str) -> bool:
    return bool(re.match(r".*\n[|: ]*---", table))
