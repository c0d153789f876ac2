"""Turns a file, a web page, a sitemap or a message into passages and links for the knowledge base."""

import gzip
import io
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urljoin

from . import Unreadable, chunks, documents, logins

MAX_TEXT = 5_000_000  # characters of one page
_MAX_SITEMAP = 50_000_000  # bytes, as its protocol says
_MAX_LINKS = 20_000
_SITEMAP = re.compile(rb"<(?:\w+:)?(?:urlset|sitemapindex)[\s>]")
_MARKDOWN_LINK = re.compile(r"\]\(<?([^()\s<>]+)")


@dataclass(frozen=True)
class _Content:
    """Holds a page's text and links before the text is cut up. With `noindex`, only the links may be used."""

    title: str
    text: str
    links: list[str]
    is_login: bool = False
    noindex: bool = False


def answer(data: bytes, kind: str, name: str, url: str) -> dict[str, Any]:
    if url and data.startswith(b"\x1f\x8b"):
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(_MAX_SITEMAP)
    if url and _SITEMAP.search(data[:2000]):
        no_page = {"title": "", "chunks": [], "problem": "", "is_login": False, "fingerprint": ""}
        return no_page | {"links": _absolute(url, _listed(data)), "is_listing": True}
    caveats: list[str] = []
    if kind == "html":
        content = _web_page(data, url)
    else:
        text, caveats = (data.decode(), []) if kind == "message" else _document(data)
        links = _absolute(url, _MARKDOWN_LINK.findall(text)) if url else []
        content = _Content(name if kind == "message" else "", text, links)
    text = "" if content.noindex else content.text
    if len(text) > MAX_TEXT:
        caveats.append(f"only its first {MAX_TEXT:,} characters were read")
    title, pieces = chunks.cut(text[:MAX_TEXT], name, content.title)
    return {
        "title": title,
        "chunks": pieces,
        "links": content.links,
        "problem": "; ".join(caveats) or ("" if pieces else "it holds no text"),
        "is_listing": False,
        "is_login": content.is_login,
        "fingerprint": logins.fingerprint(content.text) if url else "",
    }


def _document(data: bytes) -> tuple[str, list[str]]:
    if not data.strip():
        raise Unreadable("it is empty")
    reading = documents.read(data)
    text = re.sub(r"(?m)^\[page \d+ is a picture.*\]$", "", reading.text)
    return text, [*reading.caveats, *(["its scanned pages were not read"] if reading.scans else [])]


def _listed(sitemap: bytes) -> list[str]:
    from lxml import etree

    root = etree.fromstring(sitemap.strip(), etree.XMLParser(resolve_entities=False, recover=True))
    return [location.text or "" for location in root.iterfind("./*/{*}loc")]


def _web_page(data: bytes, url: str) -> _Content:
    import trafilatura

    tree = trafilatura.load_html(data)
    if tree is None:
        raise Unreadable("it is no web page")
    wishes = " ".join(meta.get("content", "") for meta in tree.iter("meta") if meta.get("name") == "robots").lower()
    base = next((urljoin(url, own.get("href", "")) for own in tree.iter("base")), url)
    links = [] if "nofollow" in wishes else _absolute(base, [anchor.get("href", "") for anchor in tree.iter("a")])
    headings = [element.text_content() for tag in ("h1", "title") for element in tree.iter(tag)]
    title = next(filter(str.strip, headings), "")
    return _Content(title, html_text(data), links, logins.is_a_login(tree, title), "noindex" in wishes)


def html_text(data: bytes) -> str:
    """Return a web page's main content as Markdown, or all its text if no main content is found."""
    import trafilatura

    text = trafilatura.extract(data, output_format="markdown", include_comments=False, favor_recall=True)
    return text or trafilatura.html2txt(data)


def _absolute(base: str, links: list[str]) -> list[str]:
    found: dict[str, None] = {}
    for link in links:
        with suppress(ValueError):
            found[urljoin(base, link.strip()).partition("#")[0]] = None
    return list(found)[:_MAX_LINKS]
