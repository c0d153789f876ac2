"""Reads a PDF's text, form fields and comments, and renders its scanned pages as pictures."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pypdfium2
from pypdfium2 import raw

from bot.domain.phrases import Phrase

from . import ENCRYPTED, Unreadable
from .reading import LONGEST_SIDE, MAX_SCANS, Reading

_FULL_PAGE = 1500  # characters, which no watermark or stamp comes to
_FEW_WORDS = 80  # characters
_OUTLINED_TEXT = 100  # shapes on a page
_LABEL_WORDS = 8  # beside a field, whose own name may say nothing
_WIDEST = 14_400  # points
_DYNAMIC_FORM = Phrase("it is a form of a kind that only Adobe Reader shows, so its fields may be missing")


@dataclass(frozen=True)
class _Page:
    """Holds one page's text and notes, and the measures that tell whether the page is a scan."""

    lines: list[str]
    notes: list[str]
    covered: float  # the share of it that pictures take
    shapes: int
    has_text_layer: bool  # the unseen words that OCR lays over a scan


def read_pdf(data: bytes) -> Reading:
    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise Unreadable(ENCRYPTED) from None
        raise
    caveats = [_DYNAMIC_FORM] if document.get_formtype() == raw.FORMTYPE_XFA_FULL else []
    annotations = _Annotations(data)
    pages = [_read_page(document[index], index, annotations) for index in range(len(document))]
    if annotations.failed:
        caveats.append(Phrase("its fields, comments and links are damaged"))

    scanned = _scanned(pages)
    if later := scanned[MAX_SCANS:]:
        caveats.append(
            Phrase(
                "it has more than {limit} scanned pages, and those from page {page} on were not read",
                {"limit": MAX_SCANS, "page": later[0]},
            )
        )
    texts = []
    for number, page in enumerate(pages, 1):
        heading = []
        if number in scanned:
            heading.append(f"[page {number} is a picture, such as a scan: any text in that is not here]")
        texts.append("\n".join([*heading, *page.lines, *page.notes]))
    scans = {number: _render(document[number - 1]) for number in scanned[:MAX_SCANS]}
    return Reading("\n\n".join(texts).strip(), scans, tuple(caveats))


def _read_page(page: Any, index: int, annotations: "_Annotations") -> _Page:
    text = page.get_textpage()
    words = text.get_text_bounded().replace("\x02", "")  # its mark for a hyphen at the end of a line
    notes = annotations.of(index, text) if raw.FPDFPage_GetAnnotCount(page) else []
    area = 0.0
    shapes = 0
    has_text_layer = False
    for item in page.get_objects():
        if item.type == raw.FPDF_PAGEOBJ_IMAGE:
            area += _area_of(item)
        elif item.type == raw.FPDF_PAGEOBJ_TEXT:
            has_text_layer |= raw.FPDFTextObj_GetTextRenderMode(item) == raw.FPDF_TEXTRENDERMODE_INVISIBLE
        shapes += item.type == raw.FPDF_PAGEOBJ_PATH
    width, height = page.get_size()
    page.close()
    return _Page(words.splitlines(), notes, area / max(1, width * height), shapes, has_text_layer)


def _area_of(item: Any) -> float:
    """Return a picture's area. A picture is a unit square, stretched by its own matrix and those of its groups."""
    matrix = item.get_matrix()
    stretch: float = abs(matrix.a * matrix.d - matrix.b * matrix.c)
    return stretch * _area_of(item.container) if item.container else stretch


def _scanned(pages: Sequence[_Page]) -> list[int]:
    """Return the numbers of the pages whose text does not account for what they show."""
    pages_with = Counter(line.strip() for page in pages for line in set(page.lines))
    found = []
    for number, page in enumerate(pages, 1):
        # A watermark repeats itself, on its page or on others.
        own = {word for line in page.lines if pages_with[line.strip()] <= 2 for word in line.split()}
        characters = sum(map(len, own))
        if page.covered >= 0.5 and not page.has_text_layer:
            is_scan = characters < _FULL_PAGE
        else:
            is_scan = characters < _FEW_WORDS and (page.covered >= 0.1 or page.shapes >= _OUTLINED_TEXT)
        if is_scan:
            found.append(number)
    return found


def _render(page: Any) -> bytes:
    out = io.BytesIO()
    page.render(scale=(LONGEST_SIDE - 1) / max(page.get_size())).to_pil().convert("RGB").save(out, "JPEG", quality=85)
    return out.getvalue()


class _Annotations:
    """Reads a PDF's form fields, comments and links. This takes pypdf, as PDFium has only a C interface for them."""

    def __init__(self, data: bytes) -> None:
        self.failed = False
        self._data = data
        self._reader: Any = None

    def of(self, index: int, text: Any) -> list[str]:
        from pypdf import PdfReader

        try:
            self._reader = self._reader or PdfReader(io.BytesIO(self._data))
            found = [annotation.get_object() for annotation in self._reader.pages[index].annotations or ()]
            return list(dict.fromkeys(note for annotation in found for note in _described(annotation, text)))
        except Exception:  # a damaged file can make pypdf raise anything, and the text is still worth having
            self.failed = True
            return []


def _described(annotation: Any, text: Any) -> Iterator[str]:
    if not annotation or "/Rect" not in annotation:
        return
    x0, y0, x1, y1 = map(float, annotation["/Rect"])
    left, right = sorted((x0, x1))
    bottom, top = sorted((y0, y1))

    def words_within(start: float, end: float) -> str:
        return " ".join(text.get_text_bounded(start, bottom, end, top).replace("\x02", "").split())

    kind = annotation.get("/Subtype")
    if kind == "/Widget":
        is_box = annotation.get_inherited("/FT") == "/Btn"
        if is_box:
            beside = words_within(right, _WIDEST).split()[:_LABEL_WORDS]
        else:
            beside = words_within(0, left).split()[-_LABEL_WORDS:]
        yield from _field(annotation, " ".join(beside), is_box=is_box)
    elif kind == "/Link":
        if "/A" in annotation and "/URI" in annotation["/A"]:
            yield f"[link: {words_within(left, right)} → {annotation['/A']['/URI']}]"
    elif kind != "/Popup" and (said := str(annotation["/Contents"]).strip() if "/Contents" in annotation else ""):
        author = f" by {annotation['/T']}" if annotation.get("/T") else ""
        marked = words_within(left, right)[:200] if "/QuadPoints" in annotation else ""
        subject = marked and f' on "{marked}"'
        yield f"[comment{author}{subject}: {said}]"


def _field(widget: Any, beside: str, *, is_box: bool) -> Iterator[str]:
    name = widget.get_inherited("/TU") or widget.get_inherited("/T") or ""
    value = widget.get_inherited("/V")
    if is_box:
        state = widget.get("/AS", value)
        if state is None:  # a button to press
            return
        shown = "not ticked" if state == "/Off" else f"ticked ({str(state).removeprefix('/')})"
    elif widget.get_inherited("/FT") == "/Sig":
        shown = "signed" if value else "not signed"
    else:
        options = [option.get_object() for option in widget.get_inherited("/Opt") or ()]
        labels = {option[0]: option[1] for option in options if isinstance(option, list)}
        chosen = value if isinstance(value, list) else [value or ""]
        shown = ", ".join(str(labels.get(item, item)) for item in chosen) or "(empty)"
    label = f' beside "{beside}"' if beside and beside != name else ""
    yield f'[field "{name}"{label}: {shown}]'
