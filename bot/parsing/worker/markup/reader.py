"""Reads a source file of documentation as a document in plain Markdown, by the ending of its name."""

import csv
import io
import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from bot.domain.phrases import Phrase

from .. import Unreadable, losses
from ..blocks import Heading, blocks_in, table
from . import AnchorStyle, front_matter, markdown, markdown_includes
from .includes import Includes

MAX_TEXT = 5_000_000  # characters of one file
GENERATED = Phrase("its API reference is made when the site is built, so give the site's address to have that read")

_MKDOCSTRINGS = re.compile(r"^::: +\w+(?:\.\w+)+$", re.MULTILINE)
_NO_TEXT = re.compile(  # comments, scripts, tags, addresses, and the lines of imports, directives and their options
    r"<!--(?s:(?!<!--).)*?-->|\{/\*(?s:(?!\{/\*).)*?\*/\}|<(script|style|svg)\b(?s:(?!<\1).)*?</\1>|</?[a-z][^<>]*>"
    r"|\]\([^()]*\)|(?m:^[ \t]*+(?:import |\.\. |:[\w-]+:(?!`)).*)|(?:https?|data):\S+"
)


@dataclass(frozen=True)
class Document:
    """Holds a source file's Markdown, with its title if it has one, and its front matter."""

    title: str
    text: str
    caveats: list[Phrase]
    fields: dict[str, str] = field(default_factory=dict)


def read(text: str, path: str, includes: Includes | None = None, anchors: AnchorStyle = "github") -> Document:
    """Read a file whose name has one of the ENDINGS. Raises Unreadable."""
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    text, is_cut = text[:MAX_TEXT], len(text) > MAX_TEXT
    caveats = [Phrase("only its first {limit} characters were read", {"limit": MAX_TEXT})] if is_cut else []
    ending = PurePosixPath(path).suffix.lower()
    if ending in (".csv", ".tsv"):
        return Document("", _as_table(text), caveats)
    includes = includes or Includes()
    fields: dict[str, str] = {}
    try:
        if ending == ".rst":
            from .rst import as_markdown

            shown, has_generated_parts = as_markdown(text, path, includes, with_anchors=anchors == "sphinx")
        else:
            fields, body = front_matter.split(text)
            body = markdown_includes.expanded(markdown.unwrapped(body), (path,), includes)
            has_generated_parts = bool(_MKDOCSTRINGS.search(body))
            shown = markdown.simplified(body, is_mdx=ending == ".mdx")
    except RecursionError:
        raise Unreadable(Phrase("its parts are nested too deeply")) from None
    caveats += [GENERATED] if has_generated_parts else []
    caveats += [*includes.caveats(), *losses.caveats(_NO_TEXT.sub("", text), shown)]
    title = fields.get("title") or _main_heading(shown) or fields.get("sidebar_label", "")
    return Document(title, shown, caveats, fields)


def _main_heading(text: str) -> str:
    """Return the first heading, if it is of the top level and either opens the page or is the only such one."""
    blocks = list(blocks_in(text))
    headings = [block for block in blocks if isinstance(block, Heading)]
    if not headings or headings[0].level > 1:
        return ""
    is_alone = all(other.level > 1 for other in headings[1:])
    return headings[0].words if is_alone or blocks[0] is headings[0] else ""


def _as_table(text: str) -> str:
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    try:
        return table([row for row in csv.reader(io.StringIO(text), delimiter=delimiter) if row])
    except csv.Error as error:
        raise Unreadable(Phrase("it is no valid CSV file: {error}", {"error": str(error)})) from None
