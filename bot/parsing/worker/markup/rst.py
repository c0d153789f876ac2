"""Turns reStructuredText into Markdown. Docutils parses it, and is allowed to open no file and no address."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass

from docutils import frontend, nodes, utils
from docutils.parsers.rst import Parser

from ..blocks import fenced, heading_line, table, unmerged
from .includes import Includes
from .rst_directives import Entry, PageState, register_names_in

_ERROR = 3
_SILENT = 5  # above the level of every message of docutils


def as_markdown(text: str, path: str, includes: Includes, *, with_anchors: bool) -> tuple[str, bool]:
    """Return the Markdown, and whether the page has parts that only a build fills in. The anchors are Sphinx's."""
    settings = frontend.get_default_settings(Parser)
    settings.report_level = settings.halt_level = _SILENT
    settings.file_insertion_enabled = settings.raw_enabled = False
    settings.auto_id_prefix = "id"
    settings.line_length_limit = len(text) + 1_000_000
    settings.page = page = PageState(includes)
    document = utils.new_document(path, settings)
    register_names_in(text)
    Parser().parse(text, document)
    return _Writer(document, with_anchors).blocks(document.children, 1), page.has_generated_parts


@dataclass(frozen=True)
class _Writer:
    """Writes the nodes of one document as Markdown. `level` is that of the next heading."""

    document: nodes.document
    with_anchors: bool

    def blocks(self, children: Iterable[nodes.Node], level: int) -> str:
        return "\n\n".join(filter(str.strip, (self._block(child, level) for child in children)))

    def _block(self, node: nodes.Node, level: int) -> str:
        match node:
            case nodes.section():
                return self._section(self._inline(node[0]), node["ids"][0], node.children[1:], level)
            case Entry():
                return self._section(f"`{node['signature'][:200]}`", node["anchor"], node.children, max(level, 2))
            case nodes.comment() | nodes.target() | nodes.substitution_definition():
                return ""
            case nodes.system_message():  # an error quotes what could not be parsed, and a warning what was
                quotes = node.findall(nodes.literal_block) if node["level"] >= _ERROR else ()
                return "\n\n".join(quoted.astext() for quoted in quotes)
            case nodes.field_list() if node.parent is self.document:  # such as `:orphan:`
                return self.blocks((field for field in node.children if len(field.children[1].astext()) > 10), level)
            case nodes.literal_block() | nodes.doctest_block():
                return fenced(node.astext(), node.get("language", ""))
            case nodes.bullet_list() | nodes.enumerated_list():
                return "\n".join(self._item(node, number, level) for number in range(len(node)))
            case nodes.field() | nodes.definition_list_item() | nodes.option_list_item():
                name, body = self._inline(node[0]), self.blocks(node.children[1:], level)
                return f"{name}:\n{body}"
            case nodes.tgroup():
                rows = (row for part in node.children for row in part.children if isinstance(row, nodes.row))
                return table(unmerged(self._cells(row, level) for row in rows))
            case nodes.TextElement():
                return self._inline(node).replace("\n", " ")
            case _:
                return self.blocks(node.children, level)

    def _section(self, title: str, anchor: str, children: Iterable[nodes.Node], level: int) -> str:
        heading = heading_line(level, title, anchor if self.with_anchors else "")
        return f"{heading}\n\n{self.blocks(children, level + 1)}"

    def _item(self, items: nodes.Element, number: int, level: int) -> str:
        mark = f"{items.get('start', 1) + number}. " if isinstance(items, nodes.enumerated_list) else "- "
        return mark + textwrap.indent(self.blocks(items[number].children, level), " " * len(mark)).lstrip()

    def _cells(self, row: nodes.row, level: int) -> list[tuple[str, int, int]]:
        return [
            (self.blocks(cell.children, level), 1 + cell.get("morecols", 0), 1 + cell.get("morerows", 0))
            for cell in row.children
            if isinstance(cell, nodes.entry)
        ]

    def _inline(self, node: nodes.Node) -> str:
        match node:
            case nodes.Text() | nodes.option_group():
                return node.astext()
            case nodes.literal():
                return f"`{node.astext()}`"
            case nodes.reference() if node.get("refuri", node.astext()) != node.astext():
                return f"[{node.astext()}]({node['refuri']})"
            case nodes.substitution_reference():
                return self.document.substitution_defs.get(node["refname"], node).astext()
            case _:
                return "".join(map(self._inline, node.children))
