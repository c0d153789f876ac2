"""Reads a web page: its main content as Markdown, its links, and what it says about itself to a crawler."""

import re
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urljoin, urlsplit

from lxml import etree
from lxml.html import HtmlElement, HTMLParser, document_fromstring

from bot.domain.phrases import Phrase

from . import EMPTY, Unreadable, logins, losses, plain_text
from .blocks import heading_line
from .html_markdown import escaped, markdown_of
from .html_tabs import label_tabs
from .main_content import classes_of, main_content, remove_controls, words_of

_CRAWLERS = ("robots", "threadwise")
_REFRESH = re.compile(r"\s*[0-5]\s*[;,]\s*(?:url\s*=\s*)?['\"]?([^'\"]+)", re.IGNORECASE)
_LONGEST_REDIRECT = 500  # characters that a page may say as it sends its reader on
# lxml cannot edit a text with control characters, and unlike a browser it stops reading at the page's end tag.
_IGNORED = re.compile(
    r"[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|</(?:html|body)\s*>"
    r"|&#(?:0*(?:[0-8]|1[124-9]|2\d|3[01]|6553[45])(?!\d)|x0*(?:[0-8bcef]|1[\da-f]|fff[ef])(?![\da-f]));?",
    re.IGNORECASE,
)
# The classes of pages that only list or discuss others. MediaWiki numbers its users, files, messages and templates.
_OVERVIEWS = {
    *("blog-list-page", "blog-tags-post-list-page", "blog-authors-posts-page", "docs-tags-doc-list-page"),
    *("ns-special", "ns-talk", "ns-2", "ns-6", "ns-8", "ns-10"),
}


@dataclass(frozen=True)
class WebPage:
    """Holds what a web page says. Its addresses are as it writes them, and count from `base`."""

    title: str  # as Markdown
    text: str
    caveats: list[Phrase]
    base: str
    links: list[str]
    canonical: str
    redirect: str  # where it sends a browser at once
    wishes: str  # of its robots tags
    is_login: bool
    is_overview: bool  # whose links are of use, but not its text


def html_text(data: bytes) -> str:
    """Return a web page's main content as Markdown for a model to read. Raises Unreadable."""
    page = read(data, with_anchors=False)
    if page.redirect:
        return f"This page redirects to {page.redirect}"
    return "\n".join([*(f"[Read in part: {caveat}.]" for caveat in page.caveats), page.text])


def read(data: bytes, url: str = "", *, with_anchors: bool = True) -> WebPage:
    """Read a web page, or raise Unreadable. With anchors, each heading's id follows it for the splitter."""
    page, caveats = _parse(data)
    base = url
    with suppress(ValueError):
        base = urljoin(url, _first(page, "//base/@href"))
    links = [str(link) for link in page.xpath("//a/@href | //frame/@src")]
    canonical = _first(page, "//link[translate(@rel, 'CANOIL', 'canoil') = 'canonical']/@href")
    refresh = _REFRESH.match(" ".join(_meta(page, "http-equiv", ("refresh",))))
    wishes = ",".join(_meta(page, "name", _CRAWLERS))
    name = " ".join(_first(page, "//head/title").split())
    is_login = logins.is_a_login(page, next(filter(None, map(words_of, page.iter("h1"))), name))
    is_overview = any(not _OVERVIEWS.isdisjoint(classes_of(element)) for element in page.iter("html", "body"))

    label_tabs(page)
    remove_controls(page)
    offered = "".join(page.xpath("//text()[not(ancestor::a[@href] or ancestor::aside or ancestor::header)]"))
    headings = [heading for heading in page.iter("h1") if words_of(heading)]
    content = main_content(page)
    own = [heading for heading in headings if content in heading.iterancestors()]
    text = markdown_of(content, urlsplit(url).hostname or "", with_anchors=with_anchors)
    title = escaped(next(filter(None, map(words_of, own or _named_in(name, headings))), name))
    if text and title and not own:
        text = f"{heading_line(1, title)}\n\n{text}"
    redirect = refresh[1].strip() if refresh and len(offered.strip()) <= _LONGEST_REDIRECT else ""
    caveats += losses.caveats(offered, text)
    return WebPage(title, text, caveats, base, links, canonical, redirect, wishes, is_login, is_overview)


def _parse(data: bytes) -> tuple[HtmlElement, list[Phrase]]:
    """Return a page's tree, and a caveat if the parser gave up before the end."""
    text = _IGNORED.sub("", plain_text.decode(data))
    parser = HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True)
    try:
        page = document_fromstring(text.encode(errors="replace"), parser)
    except etree.ParserError:
        raise Unreadable(EMPTY) from None
    is_too_deep = any("depth" in error.message for error in parser.error_log)
    return page, [Phrase("its end is nested too deeply to be read")] if is_too_deep else []


def _first(page: HtmlElement, path: str) -> str:
    return str(page.xpath(f"string({path})")).strip()


def _meta(page: HtmlElement, attribute: str, names: tuple[str, ...]) -> list[str]:
    return [meta.get("content", "") for meta in page.iter("meta") if meta.get(attribute, "").lower() in names]


def _named_in(name: str, headings: list[HtmlElement]) -> list[HtmlElement]:
    """Return the headings above the content that can be the page's own, and not the site's. A wiki's stands there."""
    return [heading for heading in headings if name.startswith(words_of(heading)) or not name]
