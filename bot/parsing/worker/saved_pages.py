"""Reads the words of a web page that somebody has saved, as HTML or as a browser's single MHTML file."""

import email
import re

from bot.domain.phrases import Phrase

from . import plain_text
from .reading import Reading

_SHORT = 20_000  # bytes, within which markup crowds nothing out
_SAVED_BY_A_BROWSER = re.compile(rb"<!--\s*(?:saved from url=|Page saved with SingleFile)")
_NO_MARKUP = Phrase("only its words were read. To have its markup and scripts read, send it as a .txt file")


def read_saved_page(data: bytes, name: str) -> Reading | None:
    """Return None for any other file, and for short HTML, whose markup is likely to be what the question is about."""
    if name.lower().endswith((".mht", ".mhtml")):
        parts = (part for part in email.message_from_bytes(data).walk() if part.get_content_type() == "text/html")
        page = next((part.get_payload(decode=True) for part in parts), None)
        return Reading(_words(page)) if isinstance(page, bytes) else None
    is_saved = bool(_SAVED_BY_A_BROWSER.search(data[:2000]))
    if not name.lower().endswith((".html", ".htm", ".xhtml")) or (len(data) <= _SHORT and not is_saved):
        return None
    if not (words := _words(data)).strip():  # it is a program rather than a page
        return None
    return Reading(words, caveats=() if is_saved else (_NO_MARKUP,), whole={"": plain_text.decode(data)})


def _words(page: bytes) -> str:
    from .web_pages import html_text  # slow to import, and most files are no web pages

    return html_text(page)
