"""Writes into each numbered paragraph of a Word file the list and the level by which Word counts it.

anydoc ignores the level that a style states, and counts each use of a list apart, so "1.2" would become "3".
"""

import re

from lxml import etree

from .packages import Package

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_BODY = "word/document.xml"
_DEEPEST_INHERITANCE = 20
_DEEPEST_LEVEL = 8
_FILLER = "\ufdd0"  # a code point that is reserved for a program's own use
_FILLER_LINE = re.compile(f"^#.*{_FILLER}$\n*", re.MULTILINE)


def with_stated_numbers(package: Package) -> dict[str, bytes]:
    """Return the parts of the file that have to be replaced, by their paths."""
    numbering = package.xml("word/numbering.xml")
    if not (lists := _lists_counted_together(numbering)):
        return {}
    styles = _styles_with_their_levels(package.xml("word/styles.xml"), numbering)
    body = package.xml(_BODY)
    last_levels: dict[str, int] = {}
    for paragraph in list(body.iter(f"{_W}p")):
        if not (list_id := lists.get(_inherited(paragraph, styles, "numPr", "numId"))):
            continue
        stated = _inherited(paragraph, styles, "numPr", "ilvl")
        level = min(int(stated), _DEEPEST_LEVEL) if stated.isdecimal() else 0
        _number(paragraph, list_id, level)
        if _inherited(paragraph, styles, "outlineLvl") and next(paragraph.iterancestors()).tag == f"{_W}body":
            for skipped in range(last_levels.get(list_id, -1) + 1, level):
                paragraph.addprevious(_filler(list_id, skipped))
        last_levels[list_id] = level
    return {_BODY: etree.tostring(body)} if last_levels else {}


def without_fillers(markdown: str) -> str:
    """Remove the headings that `with_stated_numbers` has put in only to be counted."""
    return _FILLER_LINE.sub("", markdown)


def _filler(list_id: str, level: int) -> etree._Element:
    """Make a heading for a level that is skipped. Word counts it, so the heading after "2" and "2.1.1" is "2.2"."""
    paragraph = etree.Element(f"{_W}p")
    _number(paragraph, list_id, level)
    _child(_child(paragraph, "pPr"), "outlineLvl").set(f"{_W}val", str(level))
    _child(_child(paragraph, "r"), "t").text = _FILLER
    return paragraph


def _lists_counted_together(numbering: etree._Element) -> dict[str, str]:
    """Return for each list's id that of the first list with the same definition, unless it overrides something."""
    first_with: dict[str, str] = {}
    lists = {}
    for instance in numbering.iter(f"{_W}num"):
        own = instance.get(f"{_W}numId", "")
        overrides = instance.find(f"{_W}lvlOverride") is not None
        lists[own] = own if overrides else first_with.setdefault(_value(instance, "abstractNumId"), own)
    return lists


def _styles_with_their_levels(root: etree._Element, numbering: etree._Element) -> dict[str, etree._Element]:
    """Return the styles by their ids. Where a style's list ties it to a level, that wins over the one it states."""
    styles = {style.get(f"{_W}styleId", ""): style for style in root.iter(f"{_W}style")}
    definitions = {own.get(f"{_W}numId"): _value(own, "abstractNumId") for own in numbering.iter(f"{_W}num")}
    for definition in numbering.iter(f"{_W}abstractNum"):
        for level in definition.iter(f"{_W}lvl"):
            if (style := styles.get(_value(level, "pStyle"))) is None:
                continue
            if definitions.get(_inherited(style, styles, "numPr", "numId")) == definition.get(f"{_W}abstractNumId"):
                _child(_child(_child(style, "pPr"), "numPr"), "ilvl").set(f"{_W}val", level.get(f"{_W}ilvl", ""))
    return styles


def _inherited(paragraph: etree._Element, styles: dict[str, etree._Element], *path: str) -> str:
    """Return a property of a paragraph or a style: its own, or that of the nearest of its styles that has one."""
    holder, style_id = paragraph, _value(paragraph, "pPr", "pStyle") or _value(paragraph, "basedOn")
    for _ in range(_DEEPEST_INHERITANCE):
        if (value := _value(holder, "pPr", *path)) or style_id not in styles:
            return value
        holder = styles[style_id]
        style_id = _value(holder, "basedOn")
    return ""


def _number(paragraph: etree._Element, list_id: str, level: int) -> None:
    numbering = _child(_child(paragraph, "pPr"), "numPr")
    _child(numbering, "ilvl").set(f"{_W}val", str(level))
    _child(numbering, "numId").set(f"{_W}val", list_id)


def _child(parent: etree._Element, name: str) -> etree._Element:
    found = parent.find(_W + name)
    return etree.SubElement(parent, _W + name) if found is None else found


def _value(element: etree._Element, *path: str) -> str:
    found = element.find("/".join(_W + name for name in path))
    return "" if found is None else found.get(f"{_W}val", "")
