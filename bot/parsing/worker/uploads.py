"""Reads a file that a member has sent, which is one document or an archive of several."""

from collections.abc import Iterator
from dataclasses import replace

from bot.domain.phrases import Phrase

from . import DAMAGED, Unreadable, archives, documents, sheets
from .reading import SCANS_NOT_READ, Reading, is_picture
from .saved_pages import read_saved_page


def read_upload(data: bytes, name: str, *, characters: int, room_for_tools: int) -> list[Reading]:
    """Return one reading for each document. Together they keep within `characters` of text and `room_for_tools`."""
    if archives.is_archive(data):
        readings = [_read_packed(file, name, for_tools=room_for_tools > 0) for file in archives.unpack(data)]
    else:
        readings = [_read_document(data, name, for_tools=room_for_tools > 0)]
    return list(_within_room(_shortened(readings, characters), room_for_tools))


def _read_document(data: bytes, name: str, *, for_tools: bool) -> Reading:
    reading = read_saved_page(data, name) or documents.read(data)
    return replace(reading, whole=sheets.as_csv(data)) if reading.is_sheet and for_tools else reading


def _read_packed(file: archives.Packed, archive_name: str, *, for_tools: bool) -> Reading:
    try:
        data = file.read()
        if archives.is_archive(data):
            raise Unreadable(Phrase("an archive within an archive is not opened"))
        if is_picture(data):
            raise Unreadable(Phrase("a picture within an archive is not opened"))
        reading = _read_document(data, file.path or archive_name.removesuffix(".gz"), for_tools=for_tools)
    except Unreadable as reason:
        return Reading("", path=file.path, problem=reason.phrase)
    except Exception:  # a damaged file can make a parser raise anything, and the others are still worth having
        return Reading("", path=file.path, problem=DAMAGED)
    if reading.scans:
        reading = replace(reading, scans={}, caveats=(*reading.caveats, SCANS_NOT_READ))
    return replace(reading, path=file.path)


def _shortened(readings: list[Reading], characters: int) -> list[Reading]:
    """Cut the longest texts to one length, so that all fit and the short ones stay whole."""
    lengths = sorted(len(reading.text) for reading in readings)
    for number, length in enumerate(lengths):
        if length > (share := characters // (len(lengths) - number)):
            return [reading.within(share) for reading in readings]
        characters -= length
    return readings


def _within_room(readings: list[Reading], room: int) -> Iterator[Reading]:
    """Drop the whole texts for which there is no room. Tools never get a part of one."""
    for reading in readings:
        size = sum(map(len, reading.whole.values()))
        if size <= room:
            room -= size
            yield reading
        else:
            yield replace(reading, whole={})
