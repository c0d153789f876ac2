"""Defines the result of reading a document, and the JSON in which the worker sends that result to the bot."""

import base64
import json
from dataclasses import dataclass, field, replace

MAX_SCANS = 8  # pages of one document that are given as pictures
LONGEST_SIDE = 1568  # pixels; providers scale anything larger down themselves


@dataclass(frozen=True)
class Reading:
    """Holds a document's text, its scanned pages, and caveats about what could not be read."""

    text: str
    scans: dict[int, bytes] = field(default_factory=dict)  # JPEGs, by page number
    caveats: tuple[str, ...] = ()  # each completes "It was read in part: …"
    left_out: int = 0  # characters, from the middle of the text
    whole: dict[str, str] = field(default_factory=dict)  # each sheet as CSV, or under no name, a text that was cut
    is_sheet: bool = False

    def within(self, characters: int) -> "Reading":
        if len(self.text) <= characters:
            return self
        half = characters // 2
        ends = self.text[:half] + self.text[-half:]
        return replace(self, text=ends, left_out=len(self.text) - len(ends), whole=self.whole or {"": self.text})

    def to_json(self) -> bytes:
        scans = {page: base64.b64encode(data).decode() for page, data in self.scans.items()}
        return json.dumps(vars(self) | {"scans": scans}, ensure_ascii=False).encode(errors="replace")

    @staticmethod
    def from_json(data: bytes) -> "Reading":
        fields = json.loads(data)
        scans = {int(page): base64.b64decode(scan) for page, scan in fields["scans"].items()}
        return Reading(fields["text"], scans, tuple(fields["caveats"]), fields["left_out"], fields["whole"])
