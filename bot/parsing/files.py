"""Turns a member's file into something that a model can read. A file's kind is told from its bytes, not its name."""

import asyncio
import re

from bot.domain.calls import File
from bot.domain.history import Attachment
from bot.domain.knowledge import Page
from bot.parsing.parser import Parser, Unreadable
from bot.parsing.worker.reading import LONGEST_SIDE, Reading

MAX_BYTES = 20_000_000
TOO_LARGE = f"it is larger than {MAX_BYTES // 10**6} MB"
MAX_TEXT = 2_000_000  # characters that are kept of one file: its start and its end
_IMAGE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*"
    rb"|....ftyp(?:avi[fs]|hei[cxms]|hev[cx]|m[is]f1)",
    re.DOTALL,
)


async def read_file(
    parser: Parser, file_id: int, name: str, data: bytes, *, for_tools: bool = False
) -> list[Attachment]:
    """Read a file into an attachment, followed by one for each of its pages that is a picture."""
    try:
        if is_picture(data):
            return [Attachment(file_id, name, image=await read_picture(parser, name, data))]
        reading = await read_document(parser, data, for_tools=for_tools)
    except Unreadable as reason:
        return [Attachment(file_id, name, problem=str(reason))]
    caveat = "; ".join(reading.caveats)
    if not reading.text.strip():
        return [Attachment(file_id, name, problem=f"it holds no text, and {caveat}" if caveat else "it is empty")]
    pages = (
        Attachment(file_id, name, image=File(name, "image/jpeg", scan), page=n) for n, scan in reading.scans.items()
    )
    return [
        Attachment(file_id, name, reading.text, caveat=caveat, left_out=reading.left_out, whole=reading.whole),
        *pages,
    ]


def is_picture(data: bytes) -> bool:
    return bool(_IMAGE.match(data))


async def read_picture(parser: Parser, name: str, data: bytes) -> File:
    """Convert a picture to a size and a format that every provider takes."""
    picture = await parser.parse("image", data, LONGEST_SIDE)
    return File(name, "image/png" if picture.startswith(b"\x89PNG") else "image/jpeg", picture)


async def read_document(parser: Parser, data: bytes, *, for_tools: bool = False) -> Reading:
    return await asyncio.to_thread(
        Reading.from_json, await parser.parse("data" if for_tools else "document", data, MAX_TEXT)
    )


async def seconds_of(parser: Parser, recording: bytes) -> float:
    """Return a recording's length in seconds, or 0 if the file does not state it."""
    try:
        return float(await parser.parse("seconds", recording, 0))
    except Unreadable:
        return 0


async def read_page(parser: Parser, path: str, data: bytes) -> Page:
    """Read a file as a page of the knowledge base, filed under its path."""
    name = path.rpartition("/")[2]
    if len(data) > MAX_BYTES:
        return Page(path, "", problem=TOO_LARGE)
    if is_picture(data):
        return Page(path, "", problem="it is a picture")
    try:
        cut = await parser.cut(data, name, kind="html" if name.lower().endswith((".html", ".htm")) else "file")
    except Unreadable as reason:
        return Page(path, "", problem=str(reason))
    return Page(path, "", cut.title, chunks=cut.chunks, problem=cut.problem)
