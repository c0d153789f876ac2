"""Reads the text of Word, Excel and PowerPoint files, and of their OpenDocument counterparts."""

import re
from collections.abc import Iterator

import anydoc
from lxml import etree

from bot.domain.phrases import Phrase

from . import ENCRYPTED, UNSUPPORTED, Unreadable
from .office_tables import has_empty_cells, tidy_tables
from .packages import TOO_LARGE, Package
from .reading import PICTURES_LEFT_OUT, Reading
from .stray_cells import without_gaps
from .word_numbers import with_stated_numbers, without_fillers

_CHARACTERS_A_PICTURE = 500  # with fewer, the pictures are likely to be what the document is about
_LARGEST_TO_INSPECT = 2_000_000  # characters of a workbook, whose cells take 100 times as much memory as objects
_BESIDE_THE_BODY = {
    "Header": r"word/header\d*\.xml",
    "Footer": r"word/footer\d*\.xml",
    "Comment": r"word/comments\.xml|ppt/comments/[^/]+\.xml",
}
_LINK = re.compile(r"(?<![!\\])\[([^\[\]]+)\]\(((?:https?|mailto):[^\s()]+)\)")
_NEVER_COMPUTED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")


def read_office(data: bytes) -> Reading:
    package = Package(data)
    is_sheet = anydoc.format_from_bytes(data) in ("xlsx", "xls", "ods")
    data = package.with_parts(without_gaps(package) if is_sheet else with_stated_numbers(package))
    try:
        text = anydoc.to_markdown_bytes(data, ocr="reject")  # "hosted" would upload the file
        may_have_merged_cells = len(text) <= _LARGEST_TO_INSPECT and has_empty_cells(text)
        document = anydoc.to_document(data) if may_have_merged_cells or not is_sheet else None
    except anydoc.EncryptedError:
        raise Unreadable(ENCRYPTED) from None
    except anydoc.UnsupportedError:
        raise Unreadable(UNSUPPORTED) from None
    except anydoc.ResourceLimitError:
        raise Unreadable(TOO_LARGE) from None
    text = tidy_tables(without_fillers(text), document.blocks if document else ())
    text = "\n".join(map(_with_links_last, text.split("\n")))
    caveats = []
    if document and not is_sheet and len(text) < len(document.assets) * _CHARACTERS_A_PICTURE:
        caveats.append(PICTURES_LEFT_OUT)
    if any(_has_uncomputed_formulas(package.read(path)) for _, path in package.visible_sheets()):
        caveats.append(Phrase("some formulas have no stored result, and show as empty cells"))
    text = "\n\n".join([text.strip(), *dict.fromkeys(_headers_footers_and_comments(package)), *_cell_notes(package)])
    return Reading(text.strip(), caveats=tuple(caveats), is_sheet=is_sheet)


def _with_links_last(line: str) -> str:
    """Move a line's link addresses to its end, so that its sentences read as they do on the page."""
    links = [f"[link: {label} → {url}]" for label, url in _LINK.findall(line) if label != url]
    return " ".join([_LINK.sub(r"\1", line), *links])


def _headers_footers_and_comments(package: Package) -> Iterator[str]:
    """Yield a document's headers, footers and comments, which anydoc leaves out."""
    for label, pattern in _BESIDE_THE_BODY.items():
        for path in filter(re.compile(pattern).fullmatch, package.paths):
            root = package.xml(path)
            for item in root if label == "Comment" else [root]:
                author = next((f" by {value}" for key, value in item.items() if key.endswith("}author")), "")
                if words := _words_in(item):
                    yield f"[{label}{author}: {words}]"


def _cell_notes(package: Package) -> Iterator[str]:
    for name, path in package.visible_sheets():
        for kind, target in package.relations(path).values():
            if kind == "comments":
                for note in package.xml(target).iterfind(".//{*}comment"):
                    yield f"[Note on {name}!{note.get('ref')}: {_words_in(note)}]"


def _has_uncomputed_formulas(sheet: bytes) -> bool:
    # A formula whose result is the empty text looks the same, but for its type.
    cells = (sheet[sheet.rfind(b"<c ", 0, found.start()) : found.start()] for found in _NEVER_COMPUTED.finditer(sheet))
    return any(b't="str"' not in cell for cell in cells)


def _words_in(element: etree._Element) -> str:
    paragraphs = element.findall(".//{*}p") or [element]
    runs = (paragraph.iter("{*}t", "{*}text") for paragraph in paragraphs)
    return " ".join("".join(run.text or "" for run in paragraph) for paragraph in runs).strip()
