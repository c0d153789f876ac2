"""Reads and replaces the parts of an Office or OpenDocument file, which is a zip archive of XML."""

import io
import posixpath
import zipfile
from collections.abc import Iterator, Mapping

from lxml import etree

from bot.domain.phrases import Phrase

from . import Unreadable

TOO_LARGE = Phrase("it unpacks to more than can be read")
_LARGEST_PART = 300_000_000  # bytes


class Package:
    """Gives the parts of one file by their paths. A file that is no zip archive, such as an .xls, has no parts."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        is_zip = data.startswith(b"PK") and zipfile.is_zipfile(io.BytesIO(data))
        self._archive = zipfile.ZipFile(io.BytesIO(data)) if is_zip else None
        self.paths = dict.fromkeys(self._archive.namelist() if self._archive else ()).keys()

    def read(self, path: str) -> bytes:
        """Return a part, which is empty if the file does not have it."""
        if self._archive is None or path not in self.paths:
            return b""
        if self._archive.getinfo(path).file_size > _LARGEST_PART:
            raise Unreadable(TOO_LARGE)
        return self._archive.read(path)

    def xml(self, path: str) -> etree._Element:
        """Return a part's root element, which is an empty one if the part is missing or beyond repair."""
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True, recover=True)
        try:
            root = etree.fromstring(self.read(path), parser)
        except etree.XMLSyntaxError:
            root = None
        return etree.Element("missing") if root is None else root

    def with_parts(self, replaced: Mapping[str, bytes]) -> bytes:
        """Return the whole file with some of its parts replaced."""
        if not replaced:
            return self._data
        with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
            for path in self.paths:
                archive.writestr(path, replaced.get(path) or self.read(path))
        return out.getvalue()

    def relations(self, path: str) -> dict[str, tuple[str, str]]:
        """Return the kind and the path of each part to which the part at `path` refers, by the relation's id."""
        folder, name = posixpath.split(path)
        found = {}
        for relation in self.xml(f"{folder}/_rels/{name}.rels"):
            target = posixpath.normpath(posixpath.join(folder, relation.get("Target", ""))).lstrip("/")
            if target in self.paths:
                found[relation.get("Id", "")] = (posixpath.basename(relation.get("Type", "")), target)
        return found

    def visible_sheets(self) -> Iterator[tuple[str, str]]:
        """Yield the name and the path of each sheet of an .xlsx that is not hidden."""
        workbook = "xl/workbook.xml"
        relations = self.relations(workbook)
        for sheet in self.xml(workbook).iterfind(".//{*}sheet"):
            relation = next((relations.get(value) for key, value in sheet.items() if key.endswith("}id")), None)
            if relation and sheet.get("state", "visible") == "visible":
                yield sheet.get("name", ""), relation[1]
