"""Defines the result of reading a document, and the JSON in which the worker sends such results to the bot."""

import base64
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

MAX_SCANS = 8  # pages of one document that are given as pictures
LONGEST_SIDE = 1568  # pixels; providers scale anything larger down themselves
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
    caveats: tuple[str, ...] = ()  # each completes "It was read in part: …"
    left_out: int = 0  # characters, from the middle of the text
    whole: dict[str, str] = field(default_factory=dict)  # each sheet as CSV, or under no name, the uncut text
    is_sheet: bool = False
    path: str = ""  # within its archive
    problem: str = ""  # why this file of an archive was not read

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
    return json.dumps(listed, ensure_ascii=False).encode(errors="replace")


def from_json(data: bytes) -> list[Reading]:
    readings = []
    for fields in json.loads(data):
        scans = {int(page): base64.b64decode(scan) for page, scan in fields["scans"].items()}
        readings.append(Reading(**fields | {"scans": scans, "caveats": tuple(fields["caveats"])}))
    return readings
