"""Reads the text of Word, Excel and PowerPoint files, and of their OpenDocument counterparts."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

import anydoc

from . import UNSUPPORTED, Unreadable
from .reading import Reading

_CHARACTERS_A_PICTURE = 500  # with fewer, the pictures are likely to be what the document is about
_BESIDE_THE_BODY = {
    "Header": r"word/header\d*\.xml",
    "Footer": r"word/footer\d*\.xml",
    "Comment": r"word/comments\.xml|ppt/comments/[^/]+\.xml",
}
_LINK = re.compile(r"(?<![!\\])\[([^\[\]]+)\]\(((?:https?|mailto):[^\s()]+)\)")
_NEVER_COMPUTED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")


def read_office(data: bytes) -> Reading:
    try:
        text = anydoc.to_markdown_bytes(data, ocr="reject")  # "hosted" would upload the file
        is_sheet = anydoc.format_from_bytes(data) in ("xlsx", "xls", "ods")
        pictures = 0 if is_sheet else len(anydoc.to_document(data).assets)
    except anydoc.EncryptedError:
        raise Unreadable("it is protected by a password") from None
    except anydoc.UnsupportedError:
        raise Unreadable(UNSUPPORTED) from None
    except anydoc.ResourceLimitError:
        raise Unreadable("it unpacks to more than can be read") from None
    text = "\n".join(map(_with_links_last, text.split("\n")))
    caveats = []
    if len(text) < pictures * _CHARACTERS_A_PICTURE:
        caveats.append("the pictures in it were left out")
    if zipfile.is_zipfile(io.BytesIO(data)):
        with zipfile.ZipFile(io.BytesIO(data)) as package:
            text = "\n\n".join(
                [text.strip(), *dict.fromkeys(_headers_footers_and_comments(package)), *_cell_notes(package)]
            )
            if any(_has_uncomputed_formulas(package, path) for _, path in _visible_sheets(package)):
                caveats.append("some formulas have no stored result, and show as empty cells")
    return Reading(text.strip(), caveats=tuple(caveats), is_sheet=is_sheet)


def _with_links_last(line: str) -> str:
    """Move a line's link addresses to its end, so that its sentences read as they do on the page."""
    links = [f"[link: {label} → {url}]" for label, url in _LINK.findall(line) if label != url]
    return " ".join([_LINK.sub(r"\1", line), *links])


def _headers_footers_and_comments(package: zipfile.ZipFile) -> Iterator[str]:
    """Yield a document's headers, footers and comments, which anydoc leaves out."""
    for label, pattern in _BESIDE_THE_BODY.items():
        for path in filter(re.compile(pattern).fullmatch, package.namelist()):
            root = ElementTree.fromstring(package.read(path))
            for item in root if label == "Comment" else [root]:
                author = next((f" by {value}" for key, value in item.attrib.items() if key.endswith("}author")), "")
                if words := _words_in(item):
                    yield f"[{label}{author}: {words}]"


def _cell_notes(package: zipfile.ZipFile) -> Iterator[str]:
    for name, path in _visible_sheets(package):
        for kind, target in _relations(package, path).values():
            if kind == "comments":
                for note in ElementTree.fromstring(package.read(target)).iterfind(".//{*}comment"):
                    yield f"[Note on {name}!{note.get('ref')}: {_words_in(note)}]"


def _has_uncomputed_formulas(package: zipfile.ZipFile, path: str) -> bool:
    sheet = package.read(path)
    # A formula whose result is the empty text looks the same, but for its type.
    cells = (sheet[sheet.rfind(b"<c ", 0, found.start()) : found.start()] for found in _NEVER_COMPUTED.finditer(sheet))
    return any(b't="str"' not in cell for cell in cells)


def _visible_sheets(package: zipfile.ZipFile) -> Iterator[tuple[str, str]]:
    """Yield the name and the path of each sheet that is not hidden."""
    workbook = "xl/workbook.xml"
    if workbook in package.namelist():
        relations = _relations(package, workbook)
        for sheet in ElementTree.fromstring(package.read(workbook)).iterfind(".//{*}sheet"):
            relation = next((relations.get(value) for key, value in sheet.attrib.items() if key.endswith("}id")), None)
            if relation and sheet.get("state", "visible") == "visible":
                yield sheet.get("name", ""), relation[1]


def _relations(package: zipfile.ZipFile, path: str) -> dict[str, tuple[str, str]]:
    """Return the kind and the path of each part to which the part at `path` refers, by the relation's id."""
    folder, name = posixpath.split(path)
    listing = f"{folder}/_rels/{name}.rels"
    if listing not in package.namelist():
        return {}
    found = {}
    for relation in ElementTree.fromstring(package.read(listing)):
        target = posixpath.normpath(posixpath.join(folder, relation.attrib["Target"])).lstrip("/")
        if target in package.NameToInfo:
            found[relation.attrib["Id"]] = (posixpath.basename(relation.attrib["Type"]), target)
    return found


def _words_in(element: ElementTree.Element) -> str:
    paragraphs = element.findall(".//{*}p") or [element]
    runs = ((run for run in paragraph.iter() if run.tag.endswith(("}t", "}text"))) for paragraph in paragraphs)
    return " ".join("".join(run.text or "" for run in paragraph) for paragraph in runs).strip()
