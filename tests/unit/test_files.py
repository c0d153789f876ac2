import io

import pytest
from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from bot.parsing import parser
from bot.parsing.files import LONGEST_SIDE, MAX_TEXT, read_file


def pdf(text, password=None):
    writer, content, out = PdfWriter(), StreamObject(), io.BytesIO()
    page = writer.add_blank_page(200, 200)
    font = DictionaryObject(
        {NameObject("/Subtype"): NameObject("/Type1"), NameObject("/BaseFont"): NameObject("/Courier")}
    )
    page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): DictionaryObject({NameObject("/F"): font})})
    content.set_data(f"BT /F 12 Tf ({text}) Tj ET".encode())
    page.replace_contents(content)
    if password:
        writer.encrypt(password)
    writer.write(out)
    return out.getvalue()


async def read(data):
    return await read_file(parser.Parser(), 1, "file.bin", data)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_text_is_read_as_people_save_it(encoding):
    assert (await read("café\r\nnaïve 日本語".encode(encoding))).text == "café\r\nnaïve 日本語"


async def test_a_pdf_gives_its_text():
    assert (await read(pdf("High tide at six"))).text == "High tide at six"


async def test_a_large_image_is_scaled_down_and_typed_by_its_bytes():
    out = io.BytesIO()
    Image.new("RGB", (4000, 1000), "teal").save(out, "WEBP")
    image = (await read(out.getvalue())).image
    scaled = Image.open(io.BytesIO(image.data))
    assert (image.media_type, scaled.format, scaled.width) == ("image/png", "PNG", LONGEST_SIDE)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"\0\0\0\x18ftypmp42" + bytes(99), "only text, PDFs and images"),
        (b"%PDF-1.7 broken", "damaged"),
        (b"\x89PNG broken", "damaged"),
        (pdf(""), "no text"),
        (pdf("secret", "password"), "password"),
        (b"word " * MAX_TEXT, "more than 120,000 characters"),
        (b"", "empty"),
    ],
    ids=range(7),
)
async def test_a_file_that_cannot_be_read_says_why(data, reason):
    assert reason in (await read(data)).problem


async def test_parsing_has_a_time_limit(monkeypatch):
    monkeypatch.setattr(parser, "SECONDS", 0.001)
    assert "took more than" in (await read(pdf("slow"))).problem
