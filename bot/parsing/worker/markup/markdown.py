"""Rewrites the extensions of Markdown and MDX as the words that a published page shows in their place.

Those are tags and components, admonitions, tabs and scripts. Code is left as it is.
"""

import re
from collections.abc import Callable
from functools import partial

from ..blocks import fenced, heading_line, outside_code, table, unmerged

_HTML_TAG = re.compile(
    "a|abbr|b|big|blockquote|br|button|center|code|dd|del|details|dfn|div|dl|dt|em|figcaption|figure|font|hr|i|iframe"
    "|img|ins|kbd|li|mark|ol|p|picture|s|section|small|source|span|strong|sub|summary|sup|table|tbody|td|th|thead|tr"
    "|tt|u|ul|video"
)
_WITHOUT_END = {"br", "hr", "img"}
_STANDS_FOR = {"br": " ", "code": "`", "kbd": "`", "td": " ", "th": " "}
_NOT_SHOWN = re.compile(  # the properties of a component that a reader does not see
    r"(?i)(?:class|classname|colou?r|groupid|height|href|icon|id|key|lang|language|querystring|size|slot|src|style"
    r"|synckey|target|to|type|variant|width|data-.*)"
)
_QUESTION_LEVEL = 4

_BRACES = r"\{(?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+\}"
_PROPERTY = rf"""(?P<key>[\w:-]++)(?:=(?:"(?P<double>[^"]*+)"|'(?P<single>[^']*+)'|{_BRACES}|[^\s<>]++))?"""
_TAG = rf"(?<!\\)<(?P<end>/)?(?P<tag>[A-Za-z][\w.]*+)(?P<properties>(?:\s++{_PROPERTY})*+)\s*+(?P<empty>/)?>"
_INDENTED_CODE = r"(?P<indented>(?<=[\w.:]\n\n)(?:(?: {4}|\t).*\n*)++)"
_UNSEEN = r"<(?P<unseen>script|style|svg)\b(?s:(?!<(?P=unseen)\b).)*?</(?P=unseen)>|\{/\*(?! *#)(?s:(?!\{/\*).)*?\*/\}"
_EXPORT = r"^export +(?:(?:const|let) +\w+ *=|default +\w+[ ;(]|(?:async +)?function\b).*(?:\n+[ \t)\]}].*)*"
_HTML_BLOCK = (
    r"<(?P<block>table|pre|h[1-6])\b(?P<opening>[^<>]*)>(?P<inside>(?s:(?!<(?P=block)\b|```).)*?)</(?P=block)>"
)
_LINK = r"""<a\s[^<>]*?href=["'](?P<address>https?:[^"'\s]+)["'][^<>]*>(?P<words>[^<>]+)</a>"""
_BOX = (  # the line that opens or closes an admonition or a tab
    r"^(?P<indent>[ \t]*+)(?:(?::{3,}|/{3,}|!!!|\?\?\?\+?) *\{?(?P<kind>[\w-]+\b(?!\.))\}?"
    r"|(?:===[!+]?|!!!|\?\?\?\+?)(?= +\"))(?P<title>.*)$|^[ \t]*+(?::{3,}|/{3,})[ \t]*$"
)
_MDX_BLOCK = re.compile(r"^(?P<fence>`{3,})mdx-code-block\n(?P<inside>(?s:.*?))(?:^(?P=fence)$|\Z)", re.MULTILINE)


def unwrapped(text: str) -> str:
    """Remove the fences in which Docusaurus hides MDX from formatters."""
    return _MDX_BLOCK.sub(r"\g<inside>", text)


def simplified(text: str, *, is_mdx: bool) -> str:
    """Return plain Markdown. Outside MDX, what is indented under a paragraph is code too."""

    def rewritten(pattern: str, rewrite: Callable[[re.Match[str]], str], text: str) -> str:
        if is_mdx:
            return outside_code(pattern, rewrite, text)
        return outside_code(f"{_INDENTED_CODE}|{pattern}", lambda found: found["indented"] or rewrite(found), text)

    closed = set(re.findall(r"</([\w.]+)>", text))
    text = rewritten(f"{_EXPORT}|{_UNSEEN}", lambda found: "", text)
    text = rewritten(_HTML_BLOCK, _html_block, text)
    text = rewritten(_LINK, lambda found: f"[{found['words']}]({found['address']})", text)
    text = rewritten(_TAG, partial(_tag, closed), text)
    return outside_code(_BOX, _box, text)


def _html_block(found: re.Match[str]) -> str:
    if found["block"].startswith("h"):
        anchor = re.search(r"""\bid=["']([^"']+)""", found["opening"])
        return f"\n{heading_line(int(found['block'][1]), found['inside'], anchor[1] if anchor else '')}\n"
    from lxml import html

    element = html.fromstring(re.sub(r"<br */?>|</(?:p|li)>", "\n", found[0]))
    if found["block"] == "pre":
        return f"\n\n{fenced(element.text_content())}\n\n"
    rows = unmerged(
        [(cell.text_content(), _span(cell.get("colspan")), _span(cell.get("rowspan"))) for cell in row.findall("*")]
        for row in element.xpath(".//*[td or th]")
    )
    caption = "".join(own.text_content() for own in element.findall("caption"))
    return f"\n\n{caption}\n\n{table(rows)}\n\n" if rows else found[0]


def _span(written: str | None) -> int:
    """Read how many columns or rows a cell spans, which MDX writes as `{2}`."""
    number = re.search(r"[1-9]\d{0,3}", written or "")
    return int(number[0]) if number else 1


def _tag(closed: set[str], found: re.Match[str]) -> str:
    """Return what a tag shows. One that nothing closes, such as `<version>`, is a placeholder, and stays."""
    name = found["tag"]
    if not (name in closed or found["empty"] or name in _WITHOUT_END):
        return found[0]
    written = re.finditer(_PROPERTY, found["properties"])
    properties = {own["key"]: own["double"] or own["single"] or "" for own in written}
    if name.islower():
        return _STANDS_FOR.get(name, properties.get("alt", "")) if _HTML_TAG.fullmatch(name) else found[0]
    if question := properties.get("question"):
        return f"\n{heading_line(_QUESTION_LEVEL, question, properties.get('id', ''))}\n"
    if found.string.startswith("#", found.string.rfind("\n", 0, found.start()) + 1):  # a badge is not in the anchor
        return ""
    if "label" in properties:
        properties.pop("value", None)
    shown = ", ".join(value for key, value in properties.items() if value and not _NOT_SHOWN.fullmatch(key))
    return f"{shown}: " if shown and not found["empty"] else shown


def _box(found: re.Match[str]) -> str:
    """Return the label of an admonition or a tab, such as "Warning: Hot surface"."""
    title = (found["title"] or "").strip(' \t|[]":')
    if found["kind"] in (None, "tab", "details"):
        return f"{found['indent']}{title}:" if title else ""
    return f"{found['indent']}{found['kind'].capitalize()}: {title}".rstrip()
