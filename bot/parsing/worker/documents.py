"""Reads the text of any file that is not a picture. A file's kind is told from its bytes, not its name."""

import re

from . import UNSUPPORTED, Unreadable
from .reading import Reading

_CONTAINERS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"{\\rtf")
_TERMINAL_CODES = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")  # the colours in a log, which nobody sees as text


def read(data: bytes) -> Reading:
    if data[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"%PDF-"):
        from .pdfs import read_pdf

        return read_pdf(data)
    if data.startswith(_CONTAINERS):
        from .office import read_office

        return read_office(data)
    return Reading(_plain(_TERMINAL_CODES.sub(b"", data)))


def _plain(data: bytes) -> str:
    import chardet

    found = chardet.detect(
        data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(data) + 1, prefer_superset=True
    )
    if found["encoding"] is None:
        raise Unreadable(UNSUPPORTED)
    return data.decode(found["encoding"], errors="replace").replace("\0", "")
