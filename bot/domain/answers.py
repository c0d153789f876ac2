"""Prepares a model's text for people: numbers its citations, and removes links that only the provider can open."""

import re
from collections.abc import Callable, Collection, Iterable
from posixpath import basename
from urllib.parse import unquote

from bot.domain.markdown import CODE, outside_code, prose_of
from bot.domain.turns import Source, Text, Turn, passages_by_number

Paginate = Callable[[Text], list[str]]  # how a front end spreads a text over its posts
_NUMBERS = r"\^?\d{1,5}(?: ?[,，、–-] ?\d{1,5}){0,50}"
# Some models use wide brackets, and may name lines after a dagger, as in 【1†L4-L9】.
_CITATION_MARKERS = re.compile(rf"(?:\[{_NUMBERS}\])+|[【［〔〖]{_NUMBERS}(?=[】］〕〗†])")
_WIDEST_RANGE = 9  # of citations, since [1-10] is a scale
# "degrees[1]" is a citation, so it takes a plain sign of code, before or after the brackets, to make them an index.
_INDEXED = re.compile(
    r"(?:(?<![\w'’/°-])(?:argv|args|arr|buf|lst|nums|vec|[axy])|[a-z]\([a-z_.]+|\$[a-z_]+|\[[ijk]\])\Z"
)
_SNAKE_CASE = re.compile(r"[a-z]_[a-z]+\Z")
_USED = re.compile(r" ?[-+*/!]?=|\.[a-z_]+\(|\(\)|\[[ijk]\]")
_GOES_ON = re.compile(r" [a-z]")
_LONGEST_NAME = 40
_WITH_AN_INDEX = re.compile(r"(?<!\w)(\w{1,40})\[(?![^\[\]\n]{0,200}\]\(<?https?:)", re.ASCII)  # and not a link
_LAST_NAME = re.compile(r"\w+\Z", re.ASCII)
_LINKED_MARKER = re.compile(
    rf"\[(?P<inner>\[)?(?P<numbers>{_NUMBERS})(?(inner)\])\]"
    r"\( ?<?(?P<url>(?i:https?)://(?:[^\s()<>]|\([^\s()]*\)){1,2000})>?(?: \"[^\"\n]{0,300}\")? ?\)"
)
_RANGE = re.compile(r"(\d+)(?: ?[–-] ?(\d+))?")
_LINK_IN_PARENTHESES = re.compile(r"\(\[[^\[\]\n]{0,200}\]\((\S{1,2000}?)\)\)(?!\))")
# A link at the end of the text may still be arriving.
_SANDBOX_LINK = re.compile(
    r"!?\[(?P<label>[^\[\]\n]{0,300})\]\(<?sandbox:(?P<target>(?:[^()<>\n]|\([^()\n]*\)){0,500})>?(?:\)|\Z)"
    r"|<?sandbox:(?P<bare>/mnt/data/[^\s<>`*)]{0,500}(?<![.,;:!?])|/[mnt/da]{0,8}\Z)>?"
)


def readable(part: Text) -> str:
    text = _with_citation_markers(part) if part.citations else part.text
    if _LINKED_MARKER.search(text):
        text = _with_unlinked_markers(text, {citation.source for citation in part.citations})
    return _SANDBOX_LINK.sub(_file_in_words, text) if "sandbox:" in text else text


def on_one_page(part: Text) -> list[str]:
    return [readable(part)]


def readable_answer(turn: Turn) -> str:
    return "\n\n".join(readable(part) for part in turn.texts if part.text.strip())


def sources_of(turn: Turn) -> list[Source]:
    cited = dict.fromkeys(citation.source for part in turn.texts for citation in part.citations)
    return sorted(cited, key=lambda source: source.number)


def cites_a_passage(turn: Turn) -> bool:
    """Tell whether a turn cites a passage that was looked up for it, or for an earlier turn of its thread."""
    given = passages_by_number(turn.lookups)
    first_number = turn.lookups[0].first_number if turn.lookups else 0
    return any(source.number in given or source.number < first_number for source in sources_of(turn))


def array_names_in(texts: Iterable[str]) -> frozenset[str]:
    """Return the names that these texts have with an index, such as `items` for `items[i]`."""
    return frozenset(name for text in texts if "[" in text for name in _WITH_AN_INDEX.findall(text))


def cited_by_number(text: str, offered: Collection[Source], array_names: Collection[str] = ()) -> list[Source]:
    """Return the sources to which the text refers as [1], [1, 2], [1-3] or 【1】, but not in code or as an index."""
    if not (offered and _CITATION_MARKERS.search(text)):
        return []
    highest = max(source.number for source in offered)
    numbers: set[int] = set()
    for markers in _CITATION_MARKERS.finditer(prose_of(text)):
        ranges = [(int(first), int(last or first)) for first, last in _RANGE.findall(markers[0])]
        if all(first for first, _ in ranges) and not _is_an_index(markers, array_names):  # nothing is numbered 0
            for first, last in ranges:
                if last <= highest + 1 and last - first < _WIDEST_RANGE:  # a model may miscount by one
                    numbers.update(range(first, last + 1))
    return [source for source in offered if source.number in numbers]


def linked_files(text: str) -> list[str]:
    """Returns the names of the files in the provider's sandbox to which the text links."""
    links = _SANDBOX_LINK.finditer(text) if "sandbox:" in text else ()
    return list(filter(None, map(_file_name, links)))


def _is_an_index(markers: re.Match[str], array_names: Collection[str]) -> bool:
    text = markers.string
    start, end = markers.span()
    before = text[max(0, start - _LONGEST_NAME) : start]
    if not (before[-1:].strip() and text[start] == "["):
        return False
    if (name := _LAST_NAME.search(before)) and name[0] in array_names:
        return True
    is_a_variable = _SNAKE_CASE.search(before) and _GOES_ON.match(text, end)
    return bool(is_a_variable or _INDEXED.search(before) or _USED.match(text, end))


def _with_unlinked_markers(text: str, cited: Collection[Source]) -> str:
    """Unlinks each citation marker, such as `[1](url)`, whose URL is not that of a cited source.

    If its number is cited, the URL is dropped. Otherwise the URL is written out after it.
    """
    urls = {source.url for source in cited}
    numbers = {source.number for source in cited}

    def plain(link: re.Match[str]) -> str:
        if link["url"] in urls:
            return link[0]
        is_cited = any(int(first) in numbers for first, _ in _RANGE.findall(link["numbers"]))
        return f"[{link['numbers']}]" + ("" if is_cited else f" (<{link['url']}>)")

    return outside_code(text, lambda prose: _LINKED_MARKER.sub(plain, prose))


def _with_citation_markers(part: Text) -> str:
    text = part.text
    code = [found.span() for found in CODE.finditer(text)]
    markers = {
        (len(text[: citation.position].rstrip()), citation.source.number)
        for citation in part.citations
        if citation.position is not None
    }
    for position, number in sorted(markers, reverse=True):
        in_code = any(start < position < end for start, end in code)
        if not in_code and not text.endswith("```", 0, position):
            text = f"{text[:position]} [{number}]{text[position:]}"

    numbers = {citation.source.url: citation.source.number for citation in part.citations}

    def marker_for(link: re.Match[str]) -> str:
        return f"[{numbers[link[1]]}]" if link[1] in numbers else link[0]

    return _LINK_IN_PARENTHESES.sub(marker_for, text)


def _file_name(link: re.Match[str]) -> str:
    return basename(unquote(link["target"] or link["bare"] or ""))


def _file_in_words(link: re.Match[str]) -> str:
    name = _file_name(link)
    label = link["label"]
    if not label or "sandbox:" in label:
        return name
    return label if name in label else f"{label} ({name})"
