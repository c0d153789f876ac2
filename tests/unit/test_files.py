import io
import subprocess
import sys

import pytest
from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from bot.parsing import parser, worker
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


def saved(picture, kind, **options):
    out = io.BytesIO()
    picture.save(out, kind, **options)
    return out.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
@pytest.mark.parametrize(("mode", "kind"), [("RGB", "JPEG"), ("RGBA", "PNG")])
def test_48_megapixels_are_read_within_512_mb(mode, kind):
    import resource

    done = subprocess.run(
        [sys.executable, "-P", worker.__file__, "image", str(LONGEST_SIDE)],
        input=saved(Image.new(mode, (8000, 6000), "teal"), kind, compress_level=1),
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
    result = worker.image(saved(photo, kind, exif=exif, comment="Camera"), 100)
    upright = Image.open(io.BytesIO(result)).convert("L")
    assert upright.size == (50, 100) and upright.getpixel((25, 10)) < 20 and b"Camera" not in result


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_what_is_transparent_becomes_white_to_the_last_row(mode):
    picture = Image.new("RGBA", (333, 1001), (0, 0, 0, 0))
    picture.paste((0, 0, 0, 255), (0, 0, 160, 1001))
    flat = Image.open(io.BytesIO(worker.image(saved(picture.convert(mode), "PNG"), 100))).convert("L")
    assert [flat.getpixel((x, y)) for y in (0, 99) for x in (2, 30)] == [0, 255, 0, 255]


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
