"""Finds the part of a web page that is its own, and removes the navigation and the controls from it.

It goes by what the page says of its parts, and by links. Text that is in doubt stays, since a loss is worse than noise.
"""

import re
from collections.abc import Iterable, Iterator

from lxml.html import HtmlElement

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")

# The content of MediaWiki, DokuWiki, GitHub's wikis and Confluence, and then the standard marks.
_CONTENT = (
    "//*[@id='mw-content-text']",
    "//*[@id='dokuwiki__content']",
    "//*[@id='wiki-body']",
    "//*[@id='main-content'][contains(@class, 'wiki-content')]",
    "//*[@role='main']",
    "//main",
)
_UNSEEN = ("head", "script", "style", "noscript", "template", "svg", "iframe", "object", "canvas", "audio", "video")
_CONTROLS = ("nav", "dialog", "input", "select", "textarea")
_CONTROL_ROLES = {"navigation", "search", "banner", "contentinfo", "menu", "menubar", "dialog", "toolbar"}
_CLUTTER = {
    *("sr-only", "visually-hidden", "screen-reader-text", "katex-html"),  # which repeat what is shown
    *("linenos", "lineno", "linenodiv", "lnt", "line-numbers-wrapper", "rouge-gutter"),
    *("viewcode-link", "py-attribute-table", "rst-footer-buttons", "prev-next-area", "related-pages"),  # Sphinx
    *("md-source-file", "md-feedback", "md-content__button"),  # MkDocs
    *("theme-doc-toc-mobile", "theme-doc-version-badge"),  # Docusaurus
    *("mw-editsection", "navbox", "printfooter", "catlinks", "mw-cite-backlink", "noprint"),  # MediaWiki
    *("navheader", "navfooter"),  # DocBook
    *("pageId", "docInfo", "secedit"),  # DokuWiki
}
# Sections are named after their headings, so such a name counts only on a part that is mostly links.
_NAMED_AS_NAVIGATION = re.compile(
    r"(?:\b|_)(?:nav|navbar|navigation|menu|sidebar|sphinxsidebar|breadcrumbs?|toc|toctree|pagination|related)(?:\b|_)",
    re.IGNORECASE,
)
_NAMED_AS_FRAME = re.compile(r"(?:site-|page-)?(?:header|footer)|cookie-?(?:banner|consent|notice)", re.IGNORECASE)
_BLOCKS = ("div", "aside", "section", "header", "ul", "ol", "td", "p")
_MOST = 0.8  # of a page's text, which an article must hold to count as the whole content
_MENU_LINKS = 5


def remove_controls(page: HtmlElement) -> None:
    """Remove what no reader takes for a page's text, wherever it stands: scripts, menus, buttons and line numbers."""
    _drop(list(page.iter(*_UNSEEN)))
    _drop([element for element in page.iter() if _is_control(element) and element.find(".//main") is None])


def main_content(page: HtmlElement) -> HtmlElement:
    """Return the element that holds the page's own text, without the navigation inside it."""
    marked = next((found for path in _CONTENT if (found := [own for own in page.xpath(path) if words_of(own)])), [])
    content: HtmlElement = max(marked, key=_length, default=page)
    _drop([block for block in content.iterdescendants(*_BLOCKS) if _is_navigation(block)])
    if content is page:
        _drop([block for block in page.iterdescendants(*_BLOCKS) if _is_frame(block)])
    article = max(content.iterdescendants("article"), key=_length, default=None)
    return article if article is not None and _is_all_that_counts(article, content) else content


def words_of(element: HtmlElement) -> str:
    return " ".join(element.text_content().replace("\u200b", "").split())


def classes_of(element: HtmlElement) -> set[str]:
    return set(element.get("class", "").split())


def _is_control(element: HtmlElement) -> bool:
    if element.tag in _CONTROLS or element.get("role") in _CONTROL_ROLES or _CLUTTER & classes_of(element):
        return element.tag not in ("html", "body") and element.find(".//h1") is None
    if element.tag == "footer":
        return next(element.iterancestors("blockquote"), None) is None
    if element.tag == "button":  # unless it is the question of a folded answer
        return element.get("aria-expanded") is None and next(element.iterancestors(*HEADINGS), None) is None
    return False


def _is_navigation(block: HtmlElement) -> bool:
    """Tell whether a block is a table of contents, or is mostly links and says that it is beside the content."""
    if block.tag in ("ul", "ol") and all(link.get("href", "").startswith("#") for link in _links(block)):
        return _share_of_links(block) > _MOST and next(block.iterancestors("li"), None) is None
    names = f"{block.get('id', '')} {block.get('class', '')}"
    is_beside = block.tag == "aside" or (block.tag != "section" and bool(_NAMED_AS_NAVIGATION.search(names)))
    return is_beside and _may_go(block) and _share_of_links(block) > 0.5


def _is_frame(block: HtmlElement) -> bool:
    """Tell whether a block is a head, a foot or a menu of a page that does not mark its content."""
    if next(block.iterancestors("article"), None) is not None:
        return False
    if block.tag == "header" or any(map(_NAMED_AS_FRAME.fullmatch, [block.get("id", ""), *classes_of(block)])):
        return next(block.iter("h1", "h2", "pre"), None) is None
    return len(list(_links(block))) >= _MENU_LINKS and _share_of_links(block) > _MOST and _may_go(block)


def _may_go(block: HtmlElement) -> bool:
    return next(block.iter("h1", "pre"), None) is None and not _has_prose(block)


def _has_prose(block: HtmlElement) -> bool:
    """Tell whether a block has a paragraph of its own, as the wrapper of both a long menu and a short text has."""
    return any(_length(paragraph) > 20 and _share_of_links(paragraph) < 0.5 for paragraph in block.iterdescendants("p"))


def _is_all_that_counts(article: HtmlElement, content: HtmlElement) -> bool:
    has_all_code = len(article.findall(".//pre")) == len(content.findall(".//pre"))
    return has_all_code and _length(article) >= _MOST * _length(content)


def _links(block: HtmlElement) -> Iterator[HtmlElement]:
    return (link for link in block.iter("a") if link.get("href"))


def _share_of_links(block: HtmlElement) -> float:
    return sum(map(_length, _links(block))) / max(_length(block), 1)


def _length(element: HtmlElement) -> int:
    return len("".join(element.text_content().split()))


def _drop(elements: Iterable[HtmlElement]) -> None:
    for element in elements:
        if element.getparent() is not None:
            element.drop_tree()
