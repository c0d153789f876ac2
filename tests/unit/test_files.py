import io
import subprocess
import sys
from contextlib import aclosing
from datetime import date
from pathlib import Path

import docx
import openpyxl
import pptx
import pytest
from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import cidfonts, pdfmetrics
from reportlab.pdfgen.canvas import Canvas

from bot.parsing import parser, worker_process
from bot.parsing.files import MAX_TEXT, read_file
from bot.parsing.worker import documents, pictures
from bot.parsing.worker.reading import LONGEST_SIDE, MAX_SCANS


def pdf(*pages, password=None):
    """Each page is its text, or a function that draws it."""
    canvas = Canvas(io.BytesIO(), pagesize=(400, 400), encrypt=password)
    for page in pages:
        page(canvas) if callable(page) else canvas.drawString(20, 300, page)
        canvas.showPage()
    return canvas.getpdfdata()


def scan(canvas):
    canvas.drawImage(ImageReader(Image.effect_noise((40, 40), 50)), 0, 0, 400, 400)
    canvas.drawString(20, 20, "Scanned with a free app")


def written(document):
    out = io.BytesIO()
    document.save(out)
    return out.getvalue()


async def read_all(data):
    async with aclosing(parser.Parser()) as own:
        return await read_file(own, 1, "file.bin", data)


async def read(data):
    return (await read_all(data))[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_is_read_as_people_save_it(encoding):
    assert documents.read("café\r\nnaïve 日本語".encode(encoding)).text == "café\r\nnaïve 日本語"


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Artikel;Preis\nKäse;4,50 €\nCrème brûlée;6,00 €\nGrüße aus Köln;1,00 €"),
        ("cp1250", "Miasto;Ludność\nŁódź;670 tysięcy\nGdańsk;470 tysięcy\nCzęstochowa;210 tysięcy"),
        ("cp1251", "Город;Население\nМосква;тринадцать миллионов\nНовосибирск;полтора миллиона"),
        ("cp932", "名前,住所\n山田太郎,東京都新宿区です\n鈴木花子,大阪府のどこか"),
        ("utf-16-le", "No byte order mark, but Grüße all the same."),
        ("utf-8", "tests ✓ passed\n" + "plain line\n" * 30_000 + "├── end"),
    ],
    ids=lambda value: value[:9],
)
def test_a_code_page_is_recognised(encoding, text):
    assert documents.read(text.encode(encoding)).text == text


async def test_of_a_huge_text_both_ends_are_kept():
    kept = await read(b"first " + b"word " * (MAX_TEXT // 4) + b"last")
    assert kept.text.startswith("first") and kept.text.endswith("last") and kept.left_out == MAX_TEXT // 4 + 10


def test_a_word_file_gives_its_tables_and_headers():
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Draft only"
    document.add_paragraph("The fees:")
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, ("Adults", "12"), strict=True):
        cell.text = text
    text = documents.read(written(document)).text
    assert "The fees:" in text and "Adults | 12" in text and "[Header: Draft only]" in text


def test_a_workbook_gives_its_sheets_as_they_are_shown():
    book = openpyxl.Workbook()
    book.active.append(["Due", date(2026, 3, 4), 0.25, "=1+1"])
    book.active["C1"].number_format = "0%"
    book.active["A1"].comment = openpyxl.comments.Comment("Ask first", "")
    book.create_sheet("Costs").append(["Rent", 900])
    reading = documents.read(written(book))
    assert all(word in reading.text for word in ("2026-03-04", "25%", "Costs", "Rent | 900", "A1: Ask first"))
    assert "no stored result" in str(reading.caveats[0])


def test_slides_come_with_their_notes():
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[0])
    slide.shapes.title.text = "Tide "
    link = slide.shapes.title.text_frame.paragraphs[0].add_run()
    link.text, link.hyperlink.address = "tables", "https://example.org/t"
    slide.notes_slide.notes_text_frame.text = "Mention the moon"
    text = documents.read(written(deck)).text
    assert "Tide tables [link: tables → https://example.org/t]" in text and "Mention the moon" in text


def test_a_pdf_gives_its_fields_comments_links_and_japanese():
    def page(canvas):
        canvas.drawString(20, 300, "Surname")
        canvas.acroForm.textfield(name="f1", value="Okafor", x=100, y=295, height=20)
        canvas.acroForm.checkbox(name="member", checked=True, x=20, y=250)
        canvas.textAnnotation("Check this", Rect=(20, 200, 40, 220))
        canvas.linkURL("https://example.org/terms", (20, 150, 90, 170))
        pdfmetrics.registerFont(cidfonts.UnicodeCIDFont("HeiseiMin-W3"))
        canvas.setFont("HeiseiMin-W3", 12)
        canvas.drawString(20, 100, "休館のお知らせ")

    text = documents.read(pdf(page)).text
    assert '"Surname": Okafor]' in text and '"member": ticked' in text
    assert "Check this" in text and "https://example.org/terms" in text and "休館のお知らせ" in text


@pytest.mark.slow
async def test_scanned_pages_become_pictures_behind_a_typed_cover_and_under_a_watermark():
    text, *pages = await read_all(pdf("A typed cover", *[scan] * (MAX_SCANS + 1)))
    assert [page.page for page in pages] == list(range(2, MAX_SCANS + 2)) and all(page.image for page in pages)
    assert "A typed cover" in text.text and f"from page {MAX_SCANS + 2} on were not read" in str(text.caveat)


def test_a_16_bit_picture_keeps_its_shades():
    bands = Image.new("I;16", (3, 1))
    bands.putdata([0, 32_768, 65_535])
    shades = Image.open(io.BytesIO(pictures.image(saved(bands, "PNG"), 100))).convert("L")
    assert [shades.getpixel((x, 0)) for x in range(3)] == pytest.approx([0, 128, 255], abs=2)


async def test_a_pdf_gives_its_text():
    assert (await read(pdf("High tide at six"))).text == "High tide at six"


async def test_a_large_image_is_scaled_down_and_typed_by_its_bytes():
    out = io.BytesIO()
    Image.new("RGB", (4000, 1000), "teal").save(out, "WEBP")
    image = (await read(out.getvalue())).image
    scaled = Image.open(io.BytesIO(image.data))
    assert (image.media_type, scaled.format, scaled.width) == ("image/png", "PNG", LONGEST_SIDE)


def saved(picture, kind, **options):
    out = io.BytesIO()
    picture.save(out, kind, **options)
    return out.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [
        ("RGB", "JPEG", {}),
        ("RGBA", "PNG", {"compress_level": 1}),
        ("RGB", "WEBP", {"method": 0}),
        ("RGBA", "WEBP", {"method": 0, "lossless": True, "quality": 0}),
    ],
)
@pytest.mark.slow
def test_48_megapixels_are_read_within_512_mb(mode, kind, options):
    import resource

    job = f"import sys, worker.pictures as p; sys.stdout.buffer.write(p.image(sys.stdin.buffer.read(), {LONGEST_SIDE}))"
    done = subprocess.run(
        [sys.executable, "-c", job],
        cwd=Path(parser.__file__).parent,
        input=saved(Image.new(mode, (8000, 6000), "teal"), kind, **options),
        env=worker_process.worker_environment(),
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (512 << 20, 512 << 20)),
        check=True,
    )
    assert Image.open(io.BytesIO(done.stdout)).size == (1568, 1176)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_photo_is_turned_upright_and_loses_its_metadata(kind):
    photo, exif = Image.new("RGB", (400, 200), "white"), Image.Exif()
    photo.paste("black", (0, 0, 200, 200))
    exif.update({0x0112: 6, 0x010F: "Camera"})  # its left side is the top
    result = pictures.image(saved(photo, kind, exif=exif, comment="Camera"), 100)
    upright = Image.open(io.BytesIO(result)).convert("L")
    assert upright.size == (50, 100) and upright.getpixel((25, 10)) < 20 and b"Camera" not in result


def test_only_the_first_frame_of_a_gif_has_to_be_whole():
    first = Image.new("RGB", (60, 60), "teal")
    data = saved(first, "GIF", save_all=True, append_images=[Image.new("RGB", first.size, "red")])
    second_frame = data.rindex(b",\0\0\0\0")
    assert pictures.image(data[: second_frame + 3], 100) == pictures.image(data, 100)


@pytest.mark.parametrize("frames", [1, 2])
def test_a_large_webp_looks_the_same_as_a_small_one(frames, monkeypatch):
    photo = Image.new("RGBA", (400, 200), (0, 0, 0, 0))
    photo.paste("teal", (0, 0, 200, 200))
    exif = Image.Exif()
    exif[0x0112] = 6
    later = [Image.new("RGBA", photo.size, "red")] * (frames - 1)
    data = saved(photo, "WEBP", exif=exif, lossless=True, save_all=True, append_images=later)
    as_small = pictures.image(data, 100)
    monkeypatch.setattr(pictures, "_LARGE_WEBP", 1000)
    assert pictures.image(data, 100) == as_small
    assert Image.open(io.BytesIO(as_small)).size == (50, 100)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_what_is_transparent_becomes_white_to_the_last_row(mode):
    picture = Image.new("RGBA", (333, 1001), (0, 0, 0, 0))
    picture.paste((0, 0, 0, 255), (0, 0, 160, 1001))
    flat = Image.open(io.BytesIO(pictures.image(saved(picture.convert(mode), "PNG"), 100))).convert("L")
    assert [flat.getpixel((x, y)) for y in (0, 99) for x in (2, 30)] == [0, 255, 0, 255]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"\0\0\0\x18ftypmp42" + bytes(99), "only text, PDFs, Word"),
        (b"%PDF-1.7 broken", "damaged"),
        (b"\x89PNG broken", "damaged"),
        (pdf(""), "empty"),
        (pdf("secret", password="password"), "password"),
        (b"PK\x03\x04 broken", "damaged"),
        (b"", "empty"),
    ],
    ids=range(7),
)
@pytest.mark.slow
async def test_a_file_that_cannot_be_read_says_why(data, reason):
    assert reason in str((await read(data)).problem)


async def test_parsing_has_a_time_limit(monkeypatch):
    monkeypatch.setattr(parser, "SECONDS", 0.001)
    assert "took more than" in str((await read(pdf("slow"))).problem)
