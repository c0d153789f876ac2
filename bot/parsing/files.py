"""Turns a member's file into something that a model can read."""

import asyncio
from dataclasses import replace

from bot.domain.calls import File
from bot.domain.history import Attachment
from bot.domain.knowledge import Page
from bot.domain.phrases import Phrase, plural, together
from bot.domain.text import one_line
from bot.parsing.parser import PageKind, Parser, Unreadable
from bot.parsing.worker import EMPTY
from bot.parsing.worker.reading import LONGEST_SIDE, Reading, from_json
from bot.parsing.worker.reading import is_picture as is_picture

MAX_BYTES = 20_000_000
TOO_LARGE = Phrase("it is larger than {size} MB", {"size": MAX_BYTES // 10**6})
IS_A_PICTURE = Phrase("it is a picture")
MAX_TEXT = 2_000_000  # characters that are kept of one file: its start and its end
MAX_WHOLE = 22_000_000  # characters of one file for tools
_LONGEST_PATH = 200


async def read_file(
    parser: Parser, file_id: int, name: str, data: bytes, *, room_for_tools: int = 0
) -> list[Attachment]:
    """Read a file into attachments: one for each document in it, and one for each page that is a picture.

    Texts that the model gets only in part are also kept whole, as far as they fit `room_for_tools` characters.
    """
    try:
        if is_picture(data):
            return [Attachment(file_id, name, image=await read_picture(parser, name, data))]
        readings = await _read(parser, data, name=name, room_for_tools=min(room_for_tools, MAX_WHOLE))
    except Unreadable as reason:
        return [Attachment(file_id, name, problem=reason.phrase)]
    return _with_problems_gathered([item for reading in readings for item in _attachments(file_id, name, reading)])


def _attachments(file_id: int, name: str, reading: Reading) -> list[Attachment]:
    if reading.path:
        name = f"{name}/{one_line(reading.path, _LONGEST_PATH)}"
    caveat = together(*reading.caveats)
    if not reading.text.strip():
        problem = reading.problem or (Phrase("it holds no text, and {why}", {"why": caveat}) if caveat else EMPTY)
        return [Attachment(file_id, name, problem=problem)]
    pages = (
        Attachment(file_id, name, image=File(name, "image/jpeg", scan), page=n) for n, scan in reading.scans.items()
    )
    return [
        Attachment(file_id, name, reading.text, caveat=caveat, left_out=reading.left_out, whole=reading.whole),
        *pages,
    ]


def _with_problems_gathered(items: list[Attachment]) -> list[Attachment]:
    """Name an archive's unread files once for each reason, since every name becomes a line under the answer."""
    gathered = [item for item in items if not item.problem]
    for problem in dict.fromkeys(item.problem for item in items if item.problem):
        first, *others = (item for item in items if item.problem == problem)
        label = plural("{name} (and {count} more)", "{name} (and {count} more)", len(others), {"name": first.name})
        gathered.append(replace(first, name=str(label), label=label) if others else first)
    return gathered


async def read_picture(parser: Parser, name: str, data: bytes) -> File:
    """Convert a picture to a size and a format that every provider takes."""
    picture = await parser.parse("image", data, LONGEST_SIDE)
    return File(name, "image/png" if picture.startswith(b"\x89PNG") else "image/jpeg", picture)


async def read_document(parser: Parser, data: bytes) -> Reading:
    """Read a file into one text, in which each document of an archive stands under its path."""
    first, *others = readings = await _read(parser, data)
    if first.problem and not others:
        raise Unreadable(first.problem)
    if not others:
        return first
    items = (item for reading in readings for item in _attachments(0, "archive", reading))
    return Reading("\n\n".join(item.body for item in items))


async def _read(parser: Parser, data: bytes, **options: object) -> list[Reading]:
    return await asyncio.to_thread(from_json, await parser.parse("document", data, MAX_TEXT, **options))


async def seconds_of(parser: Parser, recording: bytes) -> float:
    """Return a recording's length in seconds, or 0 if the file does not state it."""
    try:
        return float(await parser.parse("seconds", recording, 0))
    except Unreadable:
        return 0


async def read_page(parser: Parser, path: str, data: bytes, *, is_a_members: bool = False) -> Page:
    """Read a file as a page of the knowledge base, filed under its path."""
    name = path.rpartition("/")[2]
    if len(data) > MAX_BYTES:
        return Page(path, "", problem=TOO_LARGE)
    if is_picture(data):
        return Page(path, "", problem=IS_A_PICTURE)
    kind: PageKind = "html" if name.lower().endswith((".html", ".htm")) else "file"
    try:
        cut = await parser.cut(data, name, kind=kind, is_a_members=is_a_members)
    except Unreadable as reason:
        return Page(path, "", problem=reason.phrase)
    return Page(path, "", cut.title, chunks=cut.chunks, problem=cut.problem)
