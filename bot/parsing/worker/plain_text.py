"""Turns the bytes of a text file into its words, without the noise that logs and editors leave in it."""

import re

import chardet

from . import UNSUPPORTED, Unreadable

_COLOURS = r"\x1b\[[0-9;?]*[A-Za-z]"
_PADDING_OR_COLOURS = re.compile(rb"\0{8,}|" + _COLOURS.encode())
_CONTROLS = bytes([*range(9), *range(14, 27), *range(28, 32)])
_ASCII = bytes(range(128))
_STRAY_SHARE = 0.05  # of control bytes. Binary data has twice as many, and UTF-16 far more
_EMBEDDED_FILE = re.compile(
    r"(data:[\w.+-]+/[\w.+-]+(?:;[\w-]+=[\w-]+)*;base64,)[\w+/=]{40,}+"
    r"(?:\r?\n[\w+/=]{60,}+)*+(?:\r?\n[\w+/=]++(?=[)\"'>]))?",  # some editors wrap the lines
    re.ASCII,
)


def decode(data: bytes) -> str:
    """Return a text file's text. A byte that does not belong in it costs only one character."""
    sample = _without_stray_bytes(data)
    found = chardet.detect(
        sample, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(sample) + 1, prefer_superset=True
    )
    if found["encoding"] is None:
        raise Unreadable(UNSUPPORTED)
    return without_colours(data.decode(found["encoding"], errors="replace")).replace("\0", "")


def without_colours(text: str) -> str:
    """Remove a terminal's escape codes, which nobody sees as text."""
    return re.sub(_COLOURS, "", text)


def without_embedded_files(text: str) -> str:
    """Shorten each `data:` address, such as that of a picture pasted into Markdown, to the kind of file it holds."""
    return _EMBEDDED_FILE.sub(r"\1…", text)


def _without_stray_bytes(data: bytes) -> bytes:
    """Drop bytes that are too few to say anything about the encoding. To chardet, one of them rules UTF-8 out."""
    content = _PADDING_OR_COLOURS.sub(b"", data)
    printable = content.translate(None, _CONTROLS)
    if len(content) - len(printable) > _STRAY_SHARE * len(content):
        return data
    valid = printable.decode(errors="ignore").encode()
    special_characters = len(valid.translate(None, _ASCII).decode())
    return valid if len(printable) - len(valid) <= special_characters else printable
