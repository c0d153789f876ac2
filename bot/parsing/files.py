"""Turns a member's file into something that a model can read. Its kind comes from its bytes, not its name."""

import re
from typing import Literal

from bot.domain.calls import File
from bot.domain.history import Attachment
from bot.parsing.parser import Parser, Unreadable

MAX_BYTES = 20_000_000
MAX_TEXT = 120_000  # characters
LONGEST_SIDE = 1568  # pixels; providers scale anything larger down themselves
_IMAGE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*|....ftypavi[fs]", re.S)
_TOO_LONG = f"it has more than {MAX_TEXT:,} characters"


async def read_file(parser: Parser, file_id: int, name: str, data: bytes) -> Attachment:
    try:
        if is_picture(data):
            return Attachment(file_id, name, image=await read_picture(parser, name, data))
        text = await read_text(parser, data)
    except Unreadable as reason:
        return Attachment(file_id, name, problem=str(reason))
    if len(text) > MAX_TEXT:
        return Attachment(file_id, name, problem=_TOO_LONG)
    if not text.strip():
        return Attachment(file_id, name, problem="it is empty")
    return Attachment(file_id, name, text)


def is_picture(data: bytes) -> bool:
    return bool(_IMAGE.match(data))


async def read_picture(parser: Parser, name: str, data: bytes) -> File:
    """The picture in a size and a format that every provider takes."""
    picture = await parser.parse("image", data, LONGEST_SIDE)
    return File(name, "image/png" if picture.startswith(b"\x89PNG") else "image/jpeg", picture)


async def read_text(parser: Parser, data: bytes) -> str:
    """The text of a PDF or a text file. Past MAX_TEXT characters, it may be incomplete."""
    kind: Literal["pdf", "text"] = "pdf" if data[:1024].lstrip().startswith(b"%PDF-") else "text"
    return (await parser.parse(kind, data, MAX_TEXT)).decode()
