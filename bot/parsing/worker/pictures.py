"""Converts any picture to a format and a size that providers accept."""

import io
import math
from importlib.util import find_spec
from typing import cast

from PIL import ExifTags, Image, ImageOps
from PIL.WebPImagePlugin import WebPImageFile

from bot.domain.phrases import Phrase

from . import Unreadable

MAX_PIXELS = 60_000_000
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF")
_PNG_BYTES = 500_000  # past this, a picture goes as a JPEG
_STRIP = 16  # rows that are scaled at a time
_LARGE_WEBP = 20_000_000  # pixels. Pillow takes 16 bytes for each, so past this the `webp` extra is worth its import


def image(data: bytes, longest_side: int) -> bytes:
    """Return the picture as a PNG or a JPEG, without the original's metadata."""
    Image.MAX_IMAGE_PIXELS = None  # checked here, for a clearer reason
    original = _open(data)
    if original.width * original.height > MAX_PIXELS:
        raise Unreadable(Phrase("it has more than {size} megapixels", {"size": MAX_PIXELS // 10**6}))
    if _is_large_still_webp(original) and find_spec("webp"):
        metadata = original.info
        del original  # its decoder has already reserved two copies
        original = _webp_in_one_copy(data)
        original.info = metadata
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


def _open(data: bytes) -> Image.Image:
    if data[4:8] != b"ftyp":
        return Image.open(io.BytesIO(data), formats=_FORMATS)
    from pi_heif import register_heif_opener

    register_heif_opener(thumbnails=False)
    return Image.open(io.BytesIO(data), formats=("AVIF", "HEIF"))


def _is_large_still_webp(picture: Image.Image) -> bool:
    is_large = picture.width * picture.height > _LARGE_WEBP
    return is_large and isinstance(picture, WebPImageFile) and not picture.is_animated


def _webp_in_one_copy(data: bytes) -> Image.Image:
    from webp import WebPData

    return Image.fromarray(WebPData.from_buffer(data).decode())


def _scaled(original: Image.Image, longest_side: int) -> Image.Image:
    """Scale a picture down, in RGB on white. No second copy of the whole original is ever made."""
    scale = min(1, longest_side / max(original.size))
    size = (max(1, round(original.width * scale)), max(1, round(original.height * scale)))
    original.draft("RGB", size)  # a JPEG can be decoded at a fraction of its size
    factor = max(1, max(original.size) // longest_side)
    if original.mode.startswith(("I", "F")):
        original = _in_eight_bits(original)
    if original.mode in ("RGB", "L") and not original.has_transparency_data:
        reduced = original.reduce(factor) if factor > 1 else original
    else:
        reduced = _reduced_on_white(original, factor)
    return reduced.resize(size, Image.Resampling.HAMMING).convert("RGB")


def _in_eight_bits(grey: Image.Image) -> Image.Image:
    """Scale deep greys to eight bits. A plain conversion would make every shade past 255 white."""
    darkest = 0.0
    lightest = 65535.0
    if not grey.mode.startswith("I;16"):  # these have no fixed range
        darkest, lightest = cast(tuple[float, float], grey.getextrema())
    step = 255 / ((lightest - darkest) or 1)
    wide = grey if grey.mode in ("I;16", "I", "F") else grey.convert("I")
    result = wide.point(lambda shade: shade * step - darkest * step).convert("L")
    result.info.clear()
    return result


def _reduced_on_white(original: Image.Image, factor: int) -> Image.Image:
    """Shrink a picture onto white, strip by strip, since each conversion makes a copy."""
    reduced = Image.new("RGB", (math.ceil(original.width / factor), math.ceil(original.height / factor)), "white")
    for top in range(0, reduced.height, _STRIP):
        box = (0, top * factor, original.width, min(original.height, (top + _STRIP) * factor))
        strip = original.crop(box).convert("RGBA")
        flat = Image.new("RGB", strip.size, "white")
        flat.paste(strip, mask=strip)
        reduced.paste(flat.reduce(factor), (0, top))
    return reduced
