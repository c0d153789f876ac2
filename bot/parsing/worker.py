"""Run as a script: `worker.py KIND LIMIT` turns the bytes on its input into text or a smaller image.

It imports nothing of the bot, so that it starts fast. A refusal exits with REFUSED, and prints the reason.
"""

import io
import sys
from contextlib import suppress

REFUSED = 3
MAX_PIXELS = 60_000_000
_MEMORY = 1_500_000_000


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
    from PIL import Image, ImageOps

    Image.MAX_IMAGE_PIXELS = None  # checked here, for a clearer reason
    original = Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF"))
    if original.width * original.height > MAX_PIXELS:
        raise Unreadable(f"it has more than {MAX_PIXELS // 10**6} megapixels")
    picture = ImageOps.exif_transpose(original).convert("RGBA")
    picture.thumbnail((longest_side, longest_side))
    flat = Image.new("RGB", picture.size, "white")
    out = io.BytesIO()
    flat.paste(picture, mask=picture)
    if original.format != "JPEG":
        flat.save(out, "PNG")
    if not 0 < out.tell() < 500_000:
        out = io.BytesIO()
        flat.save(out, "JPEG", quality=85)
    return out.getvalue()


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


if __name__ == "__main__":
    main()
