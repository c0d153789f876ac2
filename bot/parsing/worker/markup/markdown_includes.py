"""Puts into a Markdown or MDX text the files that it includes, in the syntax of each generator."""

import re
import textwrap
from functools import partial
from pathlib import PurePosixPath

from ..blocks import fenced, outside_code
from . import front_matter
from .includes import Included, Includes, lines_of

_MARKDOWN = (".md", ".mdx", ".markdown")

# Each stands on a line of its own, and most also count inside a fence.
_AS_TEXT = [
    r"""-+8<-+ +["'](?P<path>[^"'\n:]+)(?::(?P<part>[^"'\n]*))?["']""",  # MkDocs' snippets
    r"\{!>? *(?P<path>[^\s!]+) *!(?:lines=(?P<part>[\d,-]+))?\}",  # markdown-include
    r"""\{%-? *include(?:-markdown|_relative)? +["']?(?P<path>[^\s"']+)(?P<part>)[^%]{0,500}%\}""",  # Jinja, Liquid
    r"\{\{ *#include +(?P<path>[^\s:}]+)(?::(?P<part>[^\s}]*))? *\}\}",  # mdBook
    r"<!-- *@include: *(?P<path>[^\s{#]+)(?P<part>) *-->",  # VitePress
    r"```\{include\} +(?P<path>\S+)(?P<part>)(?:\n[ \t]*:.*)*\s*```",  # MyST
]
_AS_CODE = [
    r"\{\* +(?P<path>\S+)(?: +ln\[(?P<part>[\d:,]+)\])?[^\n]*\*\}",  # FastAPI
    r"```\{literalinclude\} +(?P<path>\S+)(?P<part>)(?:\n[ \t]*:.*)*\s*```",
]
_SNIPPET_LIST = re.compile(r"^(?P<margin>[ \t]*)-+8<-+\n(?P<paths>(?:.*\n){1,100}?)[ \t]*-+8<-+$", re.MULTILINE)
_SECTION_MARK = re.compile(r"^.*(?:-8<-+ *\[(?:start|end):|\bANCHOR(?:_END)?: ).*\n?", re.MULTILINE)
_IMPORT = r"""^import +(?:(?:(?P<name>\w+)|[\w ,*]*(?:\{[^{}]*\})?) +from +)?["'](?P<path>[^"'\n]+)["'];?[ \t]*$"""
_RAW = re.compile(r"^!*raw-loader!|\?raw$")


def expanded(text: str, chain: tuple[str, ...], includes: Includes) -> str:
    """Return the text with what it includes, and without MDX's imports. `chain` ends with the text's own path."""

    def included(target: str, part: str = "", *, as_code: bool = False) -> str:
        file = includes.read(target, chain)
        if file is None:
            return ""
        words = _SECTION_MARK.sub("", _part_of(file.text, part)).strip("\n")
        return fenced(words, PurePosixPath(target).suffix[1:]) if as_code else _nested(words, file, includes)

    def on_its_line(as_code: bool, found: re.Match[str]) -> str:
        return textwrap.indent(included(found["path"], found["part"] or "", as_code=as_code), found["margin"])

    text = _SNIPPET_LIST.sub(_one_by_one, text)
    for syntax in (*_AS_TEXT, *_AS_CODE):
        text = re.sub(rf"(?m)^(?P<margin>[ \t]*+){syntax}[ \t]*$", partial(on_its_line, syntax in _AS_CODE), text)

    imported: dict[str, str] = {}

    def note_import(found: re.Match[str]) -> str:
        path = found["path"].replace("\\", "")
        if found["name"] and (path.endswith(_MARKDOWN) or _RAW.search(path)):
            imported[found["name"]] = path
        return ""

    def in_place_of_its_use(found: re.Match[str]) -> str:
        path = imported[found["component"] or found["child"] or found["value"]]
        return f"\n\n{included(_RAW.sub('', path), as_code=bool(_RAW.search(path)))}\n\n"

    text = outside_code(_IMPORT, note_import, text)
    if not imported:
        return text
    names = "|".join(imported)
    uses = (
        rf"<(?P<component>{names})\b[^<>]*>|(?<!=)\{{(?P<child>{names})\}}"
        rf"|<\w[^<>]*?=\{{(?P<value>{names})\}}[^<>]*>"
    )
    return outside_code(uses, in_place_of_its_use, text)


def _nested(text: str, file: Included, includes: Includes) -> str:
    if not file.chain[-1].endswith(_MARKDOWN):
        return text
    return expanded(front_matter.split(text)[1], file.chain, includes)


def _one_by_one(found: re.Match[str]) -> str:
    paths = filter(None, map(str.strip, found["paths"].split("\n")))
    return "\n".join(f'{found["margin"]}--8<-- "{path}"' for path in paths if not path.startswith(";"))


def _part_of(text: str, part: str) -> str:
    """Return some lines of a file, or one of its marked sections, or all of it if no part is named."""
    if re.fullmatch(r"[\d:,-]+", part):
        return lines_of(text, part)
    if not part:
        return text
    name = re.escape(part)
    after_start = re.split(rf"(?:\[start: *{name}\]|ANCHOR: {name}\b).*\n", text, maxsplit=1)[1:]
    return re.split(rf"(?m)^.*(?:\[end: *{name}\]|ANCHOR_END: {name}\b)", "".join(after_start), maxsplit=1)[0]
