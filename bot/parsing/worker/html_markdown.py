"""Writes the content of a web page as Markdown for a model and for the splitter.

It keeps what has a meaning, such as headings, code, lists and tables, and drops emphasis. A general converter takes
several times as long, which is too slow for a large API reference.
"""

import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from lxml.html import HtmlElement

from .blocks import fenced, heading_line
from .html_headings import mark_sections
from .html_tables import head_and_body
from .main_content import HEADINGS, classes_of, words_of

_LABELS = ("label", "summary", "caption")
_BLOCKS = {
    *HEADINGS,
    *_LABELS,
    *("p", "div", "pre", "blockquote", "hr", "ul", "ol", "li", "dl", "dt", "dd", "table", "tr", "td", "th", "button"),
    *("section", "article", "aside", "header", "footer", "figure", "figcaption", "details", "address", "center"),
}
_AROUND = {"del": ("~~", "~~"), "s": ("~~", "~~"), "q": ("“", "”"), "sup": ("^", "")}
_LANGUAGE = re.compile(r"\b(?:language|lang|highlight-source|highlight)-(?!default|none|text)([\w+#-]+)")
_LIKE_MARKUP = re.compile(r"^(?=#{1,6} |```|~~~|=+$|--+$)|(?<=<)(?<!`<)(?=!--)", re.MULTILINE)
_SPACE = re.compile(r"\s+")


def markdown_of(content: HtmlElement, host: str, *, with_anchors: bool) -> str:
    """Convert an element, which is changed on the way. Only links that leave the `host` keep their addresses."""
    mark_sections(content)
    return "\n\n".join(_Writer(content, host, with_anchors).blocks_in(content))


def escaped(words: str) -> str:
    """Write plain words so that they are not taken for Markdown in a heading."""
    return re.sub(r"[*`\\\[]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)", r"\\\g<0>", words)


class _Writer:
    """Turns elements into blocks of Markdown, between which a blank line belongs."""

    def __init__(self, content: HtmlElement, host: str, with_anchors: bool) -> None:
        self._host = host
        self._with_anchors = with_anchors
        self._around_blocks = _ancestors_of(content.iter(*_BLOCKS))
        self._around_headings = _ancestors_of(content.iter(*HEADINGS))
        self._layouts = _ancestors_of(content.iter("pre", "table", *HEADINGS))  # which no row of Markdown can hold

    def blocks_in(self, element: HtmlElement) -> list[str]:
        blocks: list[str] = []
        line = [_text(element.text)]
        for child in element:
            if child.tag in _BLOCKS or child in self._around_blocks:
                blocks += [*_paragraph(line), *self._blocks_of(child)]
                line = []
            else:
                line.append(self._inline(child))
            line.append(_text(child.tail))
        return blocks + _paragraph(line)

    def _blocks_of(self, element: HtmlElement) -> list[str]:
        if element.tag in HEADINGS:
            return self._heading(element)
        if element.tag == "pre":
            return _code_block(element)
        if element.tag == "table":
            return self._table(element)
        if element.tag == "dt" and "sig" in classes_of(element):
            return [_code(words_of(element))]
        if element in self._around_headings:  # which the splitter finds only at the start of a line
            return self.blocks_in(element)
        if element.tag in ("ul", "ol"):
            return self._list(element)
        blocks = self.blocks_in(element)
        if element.tag == "blockquote" and blocks:
            return [re.sub(r"(?m)^", "> ", "\n\n".join(blocks))]
        return [f"**{blocks[0]}**"] if element.tag in _LABELS and len(blocks) == 1 else blocks

    def _heading(self, heading: HtmlElement) -> list[str]:
        words = words_of(heading)
        words = _code(words) if any(words_of(code) == words for code in heading.iter("code")) else escaped(words)
        anchor = heading.get("id", "") if self._with_anchors else ""
        return [heading_line(int(str(heading.tag)[1]), words, anchor)] if words else []

    def _list(self, element: HtmlElement) -> list[str]:
        start = element.get("start", "")
        number = int(start[:9]) if start.isdecimal() else 1
        items = _paragraph([_text(element.text)])
        for child in element:
            mark = "  " if child.tag != "li" else f"{number}. " if element.tag == "ol" else "- "
            number += child.tag == "li"
            blocks = self._blocks_of(child)
            if text := ("\n" if child.find("p") is None else "\n\n").join(blocks):
                items.append(mark + re.sub(r"\n(?=.)", "\n" + " " * len(mark), text))
            items += _paragraph([_text(child.tail)])
        return ["\n".join(items)] if items else []

    def _table(self, table: HtmlElement) -> list[str]:
        """Write a table's rows. If its cells hold code, headings or tables, each follows its column's name instead."""
        names, body = head_and_body(table)
        if not body or (table in self._layouts and not any(names)):
            return self.blocks_in(table)
        blocks = [block for caption in table.iterchildren("caption") for block in self._blocks_of(caption)]
        if table in self._layouts:
            for row in body:
                for name, cell in zip(names, row, strict=False):
                    own = self.blocks_in(cell)
                    blocks += [f"**{name}**", *own] if name and own else own
            return blocks
        rows = [names, ["---" for _ in names], *([" ".join(self.blocks_in(cell)) for cell in row] for row in body)]
        lines = (" | ".join(_text(cell).replace("|", "\\|") for cell in row) for row in rows)
        return [*blocks, "\n".join(f"| {line} |" for line in lines)]

    def _inline(self, element: HtmlElement) -> str:
        if element.tag in ("code", "kbd", "samp", "tt"):
            return _code(_text(element.text_content()))
        if element.tag == "br":
            return "\n"
        if element.tag == "img":
            return _text(element.get("alt"))
        if element.tag == "math":
            return f"${_text(element.get('alttext') or element.findtext('.//annotation') or element.text_content())}$"
        if element.tag == "sup" and element.find("a") is not None:
            return ""  # a footnote's number, which a model would take for a citation
        text = _text(element.text) + "".join(self._inline(child) + _text(child.tail) for child in element)
        if element.tag == "a" and text.strip() and self._leads_away(element):
            return text if text == element.get("href") else f"[{text}]({element.get('href', '').strip()})"
        before, after = _AROUND.get(str(element.tag), ("", ""))
        return f"{before}{text}{after}" if text.strip() else text

    def _leads_away(self, link: HtmlElement) -> bool:
        """Tell whether a link's address is worth its room. That of a type's name in an API reference is not."""
        try:
            address = urlsplit(link.get("href", ""))
        except ValueError:
            return False
        return address.scheme in ("http", "https") and address.hostname != self._host and link.find("code") is None


def _ancestors_of(elements: Iterable[HtmlElement]) -> set[HtmlElement]:
    found = set()
    for element in elements:
        for ancestor in element.iterancestors():
            if ancestor in found:
                break
            found.add(ancestor)
    return found


def _text(text: str | None) -> str:
    return _SPACE.sub(" ", text).replace("\u200b", "") if text else ""


def _paragraph(pieces: list[str]) -> list[str]:
    lines = (" ".join(line.split()) for line in "".join(pieces).split("\n"))
    text = "\n".join(filter(None, lines))
    return [_LIKE_MARKUP.sub(r"\\", text)] if text else []


def _code(text: str) -> str:
    """Put text in backticks, and leave the spaces at its ends outside."""
    code = text.strip()
    return text.replace(code, f"`` {code} ``" if "`" in code else f"`{code}`") if code else text


def _code_block(block: HtmlElement) -> list[str]:
    """Fence a code block. A highlighter ends each line with a line break, with `<br>` or with an element of its own."""
    for element in reversed(list(block.iterdescendants("br", "div", "p", "li"))):
        is_ended = element.text_content().endswith("\n") or (element.tail or "").startswith("\n")
        if element.tag == "br" or not is_ended:
            element.tail = f"\n{element.tail or ''}"
    marked = [*block.iterchildren("code"), block, *list(block.iterancestors())[:2]]
    marks = " ".join(f"{own.get('class', '')} language-{own.get('data-language', '')}" for own in marked)
    code = block.text_content().replace("\xa0", " ").strip("\r\n")
    return [fenced(code, next(iter(_LANGUAGE.findall(marks)), ""))] if code.strip() else []
