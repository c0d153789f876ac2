"""Reads the text of one document that is not a picture. Its kind is told from its bytes, not its name."""

from . import notebooks, plain_text
from .office import read_office
from .pdfs import read_pdf
from .reading import Reading

_CONTAINERS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"{\\rtf")


def read(data: bytes) -> Reading:
    if data[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"%PDF-"):
        return read_pdf(data)
    if data.startswith(_CONTAINERS):
        return read_office(data)
    source = plain_text.decode(data)
    if notebook := notebooks.read_notebook(source):
        return notebook
    text = plain_text.without_embedded_files(source)
    return Reading(text, whole={} if text == source else {"": source})
