"""A model's text as people read it: with numbered sources, and without links that only the provider can open."""

import re
from collections.abc import Callable, Iterable
from posixpath import basename
from urllib.parse import unquote

from bot.domain.history import Source, Text, Turn
from bot.domain.markdown import CODE, without_code

Paginate = Callable[[Text], list[str]]  # how a front end spreads a text over its posts
_MARK = re.compile(r"\[\^?(\d{1,3}(?: ?[,–-] ?\d{1,3})*)\]")
_TILDE_BLOCK = re.compile(r"^ *~~~.*?(?:^ *~~~|\Z)", re.MULTILINE | re.DOTALL)
_RANGE = re.compile(r"(\d+)(?: ?[–-] ?(\d+))?")
_LINK_IN_PARENTHESES = re.compile(r"\(\[[^\[\]\n]{0,200}\]\((\S{1,2000}?)\)\)(?!\))")
# A link at the end of the text may still be arriving.
_SANDBOX_LINK = re.compile(
    r"!?\[(?P<label>[^\[\]\n]{0,300})\]\(<?sandbox:(?P<target>(?:[^()<>\n]|\([^()\n]*\)){0,500})>?(?:\)|\Z)"
    r"|<?sandbox:(?P<bare>/mnt/data/[^\s<>`*)]{0,500}(?<![.,;:!?])|/[mnt/da]{0,8}\Z)>?"
)


def readable(part: Text) -> str:
    text = _with_marks(part) if part.citations else part.text
    return _SANDBOX_LINK.sub(_file_in_words, text) if "sandbox:" in text else text


def on_one_page(part: Text) -> list[str]:
    return [readable(part)]


def readable_answer(turn: Turn) -> str:
    return "\n\n".join(readable(part) for part in turn.texts if part.text.strip())


def sources_of(turn: Turn) -> list[Source]:
    cited = dict.fromkeys(citation.source for part in turn.texts for citation in part.citations)
    return sorted(cited, key=lambda source: source.number)


def cites_a_passage(turn: Turn) -> bool:
    given = {number for lookup in turn.lookups for number in lookup.numbered}
    return any(source.number in given for source in sources_of(turn))


def cited_by_number(text: str, offered: Iterable[Source]) -> list[Source]:
    """The sources to which the text refers as [1], [1, 2] or [1-3], outside of code."""
    numbers: set[int] = set()
    for mark in _MARK.findall(without_code(_TILDE_BLOCK.sub("", text))):
        for first, last in _RANGE.findall(mark):
            numbers.update(range(int(first), int(last or first) + 1))
    return [source for source in offered if source.number in numbers]


def linked_files(text: str) -> list[str]:
    """The names of the files in the provider's sandbox to which the text links."""
    return list(filter(None, map(_file_name, _SANDBOX_LINK.finditer(text))))


def _with_marks(part: Text) -> str:
    text = part.text
    code = [found.span() for found in CODE.finditer(text)]
    marks = {
        (len(text[: citation.position].rstrip()), citation.source.number)
        for citation in part.citations
        if citation.position is not None
    }
    for position, number in sorted(marks, reverse=True):
        in_code = any(start < position < end for start, end in code)
        if not in_code and not text.endswith("```", 0, position):
            text = f"{text[:position]} [{number}]{text[position:]}"

    numbers = {citation.source.url: citation.source.number for citation in part.citations}

    def mark_for(link: re.Match[str]) -> str:
        return f"[{numbers[link[1]]}]" if link[1] in numbers else link[0]

    return _LINK_IN_PARENTHESES.sub(mark_for, text)


def _file_name(link: re.Match[str]) -> str:
    return basename(unquote(link["target"] or link["bare"] or ""))


def _file_in_words(link: re.Match[str]) -> str:
    name = _file_name(link)
    label = link["label"]
    if not label or "sandbox:" in label:
        return name
    return label if name in label else f"{label} ({name})"
