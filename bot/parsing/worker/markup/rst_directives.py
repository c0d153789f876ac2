"""Teaches docutils the directives and roles of Sphinx and its extensions, as far as their words go.

Docutils refuses what it does not know, so every name in a text is given the one directive or the one role here.
"""

import re
import textwrap
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from docutils import nodes, utils
from docutils.parsers.rst import Directive, directives, roles
from docutils.statemachine import StringList, string2lines

from .includes import Includes, lines_of

_DIRECTIVES_LEFT_TO_DOCUTILS = {"replace", "unicode", "table", "list-table", "csv-table"}
_CODE = {"code", "code-block", "sourcecode", "doctest", "testcode", "testoutput", "ipython", "math", "prompt"}
_UNSEEN = {
    "contents",
    "default-role",
    "highlight",
    "image",
    "index",
    "meta",
    "raw",
    "role",
    "testsetup",
    "toctree",
    "todo",
}
_UNLABELLED = {"cssclass", "container", "figure", "grid", "only", "rst-class"}  # whose argument is no text either
_ADMONITIONS = ("attention", "caution", "danger", "error", "hint", "important", "note", "tip", "warning")
_LABELS = {
    **{name: f"{name.capitalize()}:" for name in _ADMONITIONS},
    "seealso": "See also:",
    "versionadded": "New in version",
    "versionchanged": "Changed in version",
    "versionremoved": "Removed in version",
    "deprecated": "Deprecated since version",
}
_CLASSES = {"class", "exception"}
_PYTHON_OBJECTS = _CLASSES | {"attribute", "classmethod", "data", "decorator", "function", "method", "property"}
_OTHER_OBJECTS = {"confval", "envvar", "option"}
_ROLES_IN_PROSE = {"abbr", "doc", "download", "guilabel", "menuselection", "ref", "term"}
_ROLES_WITHOUT_TARGET = {"command", "file", "kbd", "regexp", "samp"}
_ROLES_LEFT_TO_DOCUTILS = {"code", "emphasis", "literal", "math", "pep", "rfc", "strong", "sub", "sup"}
_DIRECTIVE = re.compile(r"\.\. +(?:\|[^|\n]+\| +)?([\w:.+-]+?) ?::")
_OPTION = re.compile(r":([\w -]+):(?: +(.*))?$")


class Entry(nodes.Element):
    """Holds the description of a function, a class or an option, with the attributes `signature` and `anchor`."""


@dataclass
class PageState:
    """Holds what the directives of one page share."""

    includes: Includes
    module: str = ""
    owner: str = ""  # the full name of the class that is being described
    has_generated_parts: bool = False


def register_names_in(text: str) -> None:
    for name in set(_DIRECTIVE.findall(text.lower())) - _DIRECTIVES_LEFT_TO_DOCUTILS:
        directives.register_directive(name, AnyDirective)
    for name in set(re.findall(r":([\w:.+-]{1,60}):`", text)) - _ROLES_LEFT_TO_DOCUTILS:
        roles.register_local_role(name, _any_role)


def _any_role(name: str, raw: str, text: str, *context: Any, **options: Any) -> tuple[list[Any], list[Any]]:
    """Show a reference as Sphinx does: `~a.b` as `b`, and `words <target>` as its words."""
    words = utils.unescape(text)
    if name not in _ROLES_WITHOUT_TARGET:
        words = re.sub(r"(?<=\S)\s*<[^<>]*>$", "", words).removeprefix("!")
    if words.startswith("~") and "/" not in words:
        words = words[1:].rpartition(".")[2]
    return [nodes.Text(words) if name in _ROLES_IN_PROSE else nodes.literal(raw, words)], []


class AnyDirective(Directive):
    """Reads any directive. One that is not known here gives its argument as a label, and its content as text."""

    has_content = True  # and no arguments or options, so that docutils leaves all lines in `content`

    def run(self) -> list[nodes.Node]:
        page: PageState = self.state.document.settings.page
        name = self.name.lower().removeprefix("py:")
        argument, options, body = self._parts()
        if name in ("module", "currentmodule", "automodule"):
            page.module = "" if argument == "None" else argument
        if name.startswith(("auto", "doxygen")):
            page.has_generated_parts = True
            if not body:
                return []
        if name in ("include", "literalinclude"):
            as_code = name != "include" or "code" in options or "literal" in options
            return self._include(page, argument, options, as_code=as_code)
        if name in _CODE:
            caption = self._paragraph(options.get("caption", ""))
            return [*caption, nodes.literal_block("", "\n".join(body) or argument, language=argument if body else "")]
        if name.removeprefix("auto") in _PYTHON_OBJECTS | _OTHER_OBJECTS or (":" in name and argument):
            return [self._entry(page, name.removeprefix("auto"), argument, options, body)]
        if name in _UNSEEN or not (body or name in _LABELS or name == "rubric"):
            return []
        label = "" if name in _UNLABELLED else f"{_LABELS.get(name, '')} {argument}".strip()
        return [*self._paragraph(label), self._parsed(body, nodes.container())]

    def _parts(self) -> tuple[str, dict[str, str], StringList]:
        """Return the argument, the options and the body."""
        first, second, *_ = (*self.block_text.split("\n", 2), "")
        has_argument = bool(first.partition("::")[2].strip())
        head = list(takewhile(str.strip, self.content)) if has_argument or second.strip() else []
        argument = list(takewhile(lambda line: not _OPTION.match(line), head)) if has_argument else []
        if self.name in _CODE:
            argument = argument[:1]
        has_options = len(head) > len(argument) and _OPTION.match(head[len(argument)])
        options = {found[1]: found[2] or "" for found in map(_OPTION.match, head) if found and has_options}
        return " ".join(map(str.strip, argument)), options, self.content[len(head if has_options else argument) :]

    def _paragraph(self, text: str) -> list[nodes.Node]:
        return [nodes.paragraph("", "", *self.state.inline_text(text, self.lineno)[0])] if text else []

    def _parsed(self, body: StringList, into: nodes.Element) -> nodes.Element:
        self.state.nested_parse(body, self.content_offset, into)
        return into

    def _entry(
        self, page: PageState, kind: str, signature: str, options: dict[str, str], body: StringList
    ) -> nodes.Element:
        name = re.split(r"[(\s]", signature)[0]
        within = page.owner or options.get("module", page.module)
        own_name = name.removeprefix(f"{within}.").removeprefix(f"{within.rpartition('.')[2]}.")
        full_name = f"{within}.{own_name}" if within else name
        anchor = full_name if kind in _PYTHON_OBJECTS else f"{kind}-{name}" if kind in ("confval", "envvar") else ""
        outer, page.owner = page.owner, full_name if kind in _CLASSES else page.owner
        entry = self._parsed(body, Entry(signature=signature.replace("\\", ""), anchor=anchor))
        page.owner = outer
        return entry

    def _include(self, page: PageState, target: str, options: dict[str, str], *, as_code: bool) -> list[nodes.Node]:
        source, _ = self.state_machine.get_source_and_line(self.lineno)
        is_standard = target.startswith("<")  # docutils' own lists of characters
        file = None if is_standard else page.includes.read(target, tuple(str(source).split("\0")))
        if file is None:
            return []
        text = _chosen(file.text, options)
        if as_code:
            return [nodes.literal_block("", textwrap.dedent(text), language=options.get("language", ""))]
        register_names_in(text)
        self.state_machine.insert_input(string2lines(text, convert_whitespace=True), "\0".join(file.chain))
        return []


def _chosen(text: str, options: dict[str, str]) -> str:
    """Return the part of an included file that the options choose."""
    start, end = (options.get(name, "") for name in ("start-line", "end-line"))
    text = "\n".join(text.split("\n")[int(start) if start.isdecimal() else 0 : int(end) if end.isdecimal() else None])
    if mark := options.get("start-after"):
        text = text.partition(mark)[2].partition("\n")[2]
    if mark := options.get("start-at"):
        text = "".join(text.partition(mark)[1:])
    if (mark := options.get("end-before")) and mark in text:
        text = text.partition(mark)[0].rpartition("\n")[0]
    if mark := options.get("end-at"):
        text = "".join(text.partition(mark)[:2])
    if name := options.get("pyobject", "").rpartition(".")[2]:
        found = re.search(rf"(?m)^( *)(?:class|(?:async )?def) {re.escape(name)}\b.*(?:\n+\1[ )].*)*", text)
        text = found[0] if found else ""
    return lines_of(text, options["lines"]) if options.get("lines") else text
