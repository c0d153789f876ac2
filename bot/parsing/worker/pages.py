"""Turns a file, a web page, a sitemap or a message into passages and links for the knowledge base."""

import gzip
import io
import re
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from bot.domain.phrases import Phrase, together

from . import EMPTY, NO_TEXT, Unreadable, chunks, documents, logins
from .markup import ENDINGS, reader
from .reading import SCANS_NOT_READ

MAX_TEXT = 5_000_000  # characters of one page
_MAX_SITEMAP = 50_000_000  # bytes, as its protocol says
_MAX_LINKS = 20_000
_SITEMAP = re.compile(rb"<(?:\w+:)?(?:urlset|sitemapindex)[\s>]")
_TEXT_SITEMAP = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s*+https?://\S++)++\s*")
_MARKDOWN_LINK = re.compile(r"\]\(<?([^()\s<>]+)")


def answer(data: bytes, kind: str, name: str, url: str) -> dict[str, Any]:
    """Return the fields of a ChunkedPage. Only a page from the web has a `url`."""
    if url and data.startswith(b"\x1f\x8b"):
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(_MAX_SITEMAP)
    if url and (listed := _listed(data)) is not None:
        return {"title": "", "chunks": [], "links": _absolute(url, listed), "is_listing": True}
    if kind == "html":
        return _web_page(data, name, url)
    text, caveats = (data.decode(), []) if kind == "message" else _document(data)
    links = _absolute(url, _MARKDOWN_LINK.findall(text)) if url else []
    title = name if kind == "message" else ""
    if kind == "file" and name.lower().endswith(ENDINGS):
        document = reader.read(text, name)
        title, text, caveats = document.title, document.text, [*caveats, *document.caveats]
    return _page(text, name, title, caveats, url) | {"links": links}


def _page(text: str, name: str, title: str, caveats: list[Phrase], url: str) -> dict[str, Any]:
    if len(text) > MAX_TEXT:
        caveats = [*caveats, Phrase("only its first {limit} characters were read", {"limit": MAX_TEXT})]
    title, pieces = chunks.cut(text[:MAX_TEXT], name, title)
    return {
        "title": title,
        "chunks": pieces,
        "problem": together(*caveats) or (None if pieces else NO_TEXT),
        "fingerprint": logins.fingerprint(text) if url else "",
    }


def _document(data: bytes) -> tuple[str, list[Phrase]]:
    if not data.strip():
        raise Unreadable(EMPTY)
    reading = documents.read(data)
    text = re.sub(r"(?m)^\[page \d+ is a picture.*\]$", "", reading.text)
    return text, [*reading.caveats, *([SCANS_NOT_READ] if reading.scans else [])]


def _listed(data: bytes) -> list[str] | None:
    """Return the addresses in a sitemap, which is XML or has one on each line. Anything else gives None."""
    if _TEXT_SITEMAP.fullmatch(data):
        return data.decode("utf-8-sig", "replace").split()
    if not _SITEMAP.search(data[:2000]):
        return None
    from lxml import etree

    root = etree.fromstring(data.strip(), etree.XMLParser(resolve_entities=False, recover=True))
    return [location.text or "" for location in root.iterfind("./*/{*}loc")]


def _web_page(data: bytes, name: str, url: str) -> dict[str, Any]:
    from . import web_pages  # slow to import, and many sources have no HTML

    page = web_pages.read(data, url)
    return _page(page.text, name, page.title, page.caveats, url) | {
        "links": _absolute(page.base, page.links),
        "canonical": "".join(_absolute(page.base, [page.canonical])) if page.canonical else "",
        "redirect": page.redirect,
        "wishes": page.wishes,
        "is_login": page.is_login,
        "is_overview": page.is_overview,
    }


def _absolute(base: str, links: list[str]) -> list[str]:
    found: dict[str, None] = {}
    for link in links:
        with suppress(ValueError):
            found[urljoin(base, link.strip()).partition("#")[0]] = None
    return list(found)[:_MAX_LINKS]
