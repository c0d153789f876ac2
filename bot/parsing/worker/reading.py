"""Defines the result of reading a document, and the JSON in which the worker sends such results to the bot."""

import base64
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from bot.domain import phrase_json
from bot.domain.phrases import Phrase

from . import as_json

MAX_SCANS = 8  # pages of one document that are given as pictures
LONGEST_SIDE = 1568  # pixels; providers scale anything larger down themselves
SCANS_NOT_READ = Phrase("its scanned pages were not read")
PICTURES_LEFT_OUT = Phrase("the pictures in it were left out")
_PICTURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*"
    rb"|....ftyp(?:avi[fs]|hei[cxms]|hev[cx]|m[is]f1)",
    re.DOTALL,
)


@dataclass(frozen=True)
class Reading:
    """Holds a document's text, its scanned pages, and caveats about what could not be read."""

    text: str
    scans: dict[int, bytes] = field(default_factory=dict)  # JPEGs, by page number
    caveats: tuple[Phrase, ...] = ()  # each completes "It was read in part: …"
    left_out: int = 0  # characters, from the middle of the text
    whole: dict[str, str] = field(default_factory=dict)  # each sheet as CSV, or under no name, the uncut text
    is_sheet: bool = False
    path: str = ""  # within its archive
    problem: Phrase | None = None  # why this file of an archive was not read

    def within(self, characters: int) -> "Reading":
        if len(self.text) <= characters:
            return self
        half = characters // 2
        ends = self.text[:half] + self.text[-half:]
        return replace(self, text=ends, left_out=len(self.text) - len(ends), whole=self.whole or {"": self.text})


def is_picture(data: bytes) -> bool:
    return bool(_PICTURE.match(data))


def to_json(readings: Iterable[Reading]) -> bytes:
    listed = [
        vars(reading) | {"scans": {page: base64.b64encode(scan).decode() for page, scan in reading.scans.items()}}
        for reading in readings
    ]
    return as_json(listed)


def from_json(data: bytes) -> list[Reading]:
    readings = []
    for fields in json.loads(data):
        scans = {int(page): base64.b64decode(scan) for page, scan in fields["scans"].items()}
        caveats = tuple(map(phrase_json.loaded, fields["caveats"]))
        problem = fields["problem"] and phrase_json.loaded(fields["problem"])
        readings.append(Reading(**fields | {"scans": scans, "caveats": caveats, "problem": problem}))
    return readings
