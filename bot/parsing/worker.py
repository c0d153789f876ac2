"""Run as a script: `worker.py KIND LIMIT` turns the bytes on its input into text or a smaller image.

It imports nothing of the bot, so that it starts fast. A refusal exits with REFUSED, and prints the reason.
"""

import io
import math
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image

REFUSED = 3
MAX_PIXELS = 60_000_000
_MEMORY = 1_500_000_000
_PNG_BYTES = 500_000  # past this, a picture goes as a JPEG
_STRIP = 16  # rows that are scaled at a time


class Unreadable(Exception):
    """A file cannot be read. The text says why."""


def plain(data: bytes, characters: int) -> bytes:
    from charset_normalizer import from_bytes

    text = str(from_bytes(data).best() or "\0") if data else ""
    if "\0" in text:
        raise Unreadable("only text, PDFs and images are supported")
    return text[: characters + 1].encode()


def pdf(data: bytes, characters: int) -> bytes:
    from pypdf import PdfReader

    reader = PdfReader(io.BytesIO(data))
    text = ""
    if reader.is_encrypted and not reader.decrypt(""):
        raise Unreadable("it is protected by a password")
    for page in reader.pages:
        text += page.extract_text() + "\n\n"
        if len(text) > characters:
            break
    if not text.strip():
        raise Unreadable("it holds no text, so it may be a scan")
    return text.strip().encode(errors="replace")


def image(data: bytes, longest_side: int) -> bytes:
    """A PNG or a JPEG, without the original's metadata."""
    from PIL import ExifTags, Image, ImageOps

    Image.MAX_IMAGE_PIXELS = None  # checked here, for a clearer reason
    original = Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF"))
    if original.width * original.height > MAX_PIXELS:
        raise Unreadable(f"it has more than {MAX_PIXELS // 10**6} megapixels")
    picture = _scaled(original, longest_side)
    picture.getexif()[ExifTags.Base.Orientation] = original.getexif().get(ExifTags.Base.Orientation, 1)
    ImageOps.exif_transpose(picture, in_place=True)
    picture.info.clear()
    out = io.BytesIO()
    picture.save(out, "JPEG", quality=85)
    if original.format in ("JPEG", "MPO") or out.tell() > _PNG_BYTES:
        return out.getvalue()
    lossless = io.BytesIO()
    picture.save(lossless, "PNG", compress_level=1)
    return (lossless if lossless.tell() < _PNG_BYTES else out).getvalue()


def _scaled(original: "Image", longest_side: int) -> "Image":
    """In RGB, on white. No second copy of the whole original is ever made."""
    from PIL import Image

    scale = min(1, longest_side / max(original.size))
    size = (max(1, round(original.width * scale)), max(1, round(original.height * scale)))
    original.draft("RGB", size)  # a JPEG can be decoded at a fraction of its size
    factor = max(1, max(original.size) // longest_side)
    if original.mode in ("RGB", "L") and not original.has_transparency_data:
        reduced = original.reduce(factor) if factor > 1 else original
    else:
        reduced = _reduced_on_white(original, factor)
    return reduced.resize(size, Image.Resampling.HAMMING).convert("RGB")


def _reduced_on_white(original: "Image", factor: int) -> "Image":
    """Strip by strip, since each conversion makes a copy."""
    from PIL import Image

    reduced = Image.new("RGB", (math.ceil(original.width / factor), math.ceil(original.height / factor)), "white")
    for top in range(0, reduced.height, _STRIP):
        box = (0, top * factor, original.width, min(original.height, (top + _STRIP) * factor))
        strip = original.crop(box).convert("RGBA")
        flat = Image.new("RGB", strip.size, "white")
        flat.paste(strip, mask=strip)
        reduced.paste(flat.reduce(factor), (0, top))
    return reduced


def html(data: bytes, characters: int) -> bytes:
    import trafilatura

    text = trafilatura.extract(data, output_format="markdown", include_comments=False) or trafilatura.html2txt(data)
    return text[:characters].encode(errors="replace")


def main() -> None:
    if sys.platform != "win32":
        import resource

        with suppress(ValueError, OSError):  # macOS refuses this limit
            resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
    parse = {"text": plain, "pdf": pdf, "image": image, "html": html}[sys.argv[1]]
    try:
        sys.stdout.buffer.write(parse(sys.stdin.buffer.read(), int(sys.argv[2])))
    except Unreadable as reason:
        print(reason)
        sys.exit(REFUSED)
    except MemoryError:
        print("reading it takes more memory than the bot has")
        sys.exit(REFUSED)


if __name__ == "__main__":
    main()
