"""Cuts Markdown into passages: at its headings, and within a long section at paragraphs, lines and sentences."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

LONGEST = 1000  # characters
SEPARATOR = " › "

_BLOCKS = MarkdownIt("commonmark").disable("inline")
_FRONT_MATTER = re.compile(r"\A---\n((?:[\w-]+:.*\n)(?:.*\n){0,60}?)---\n")
_TITLE = re.compile(r"^title: *[\"']?(.*?)[\"']? *$", re.MULTILINE)
_CODE_OR_CLUTTER = re.compile(
    r"(?P<code>^```.*?^```|`[^`\n]+`)|<!--.*?-->|<a (?:name|id)=[^<>]*></a>"
    r"|!\[(?P<alt>[^\[\]]*)\]\([^()]*\)|\[(?P<label>[^\[\]]+)\]\((?!https?:)[^()\s]*\)",
    re.DOTALL | re.MULTILINE,
)
_GAPS = [re.compile(gap) for gap in (r"(?<=\n\n)", r"(?<=\n)", r"(?<=[.!?] )|(?<=[。！？])", r"(?<= )")]


def cut(text: str, name: str, title: str = "") -> tuple[str, list[tuple[str, str]]]:
    """Return the page's title, and each passage under the path of its headings, which begins with that title."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if front := _FRONT_MATTER.match(text):
        title = title or next(iter(_TITLE.findall(front[1])), "")
        text = text[front.end() :]
    sections = list(_sections(_CODE_OR_CLUTTER.sub(_what_it_says, text)))
    opening = next(("".join(path[:1]) for path, body in sections if path or body), "")
    title = _label(title or opening or name)
    chunks = []
    for number, (path, body) in enumerate(sections):
        heading = SEPARATOR.join(dict.fromkeys([title, *path]))
        leads_on = number + 1 < len(sections) and len(sections[number + 1][0]) > len(path)
        if body or (path and not leads_on):  # a heading may be all that there is to say
            chunks += [(heading, piece.strip("\n").rstrip()) for piece in _pieces(body or path[-1]) if piece.strip()]
    return title, chunks


def _what_it_says(found: re.Match[str]) -> str:
    return found["code"] or found["alt"] or found["label"] or ""


def _sections(text: str) -> Iterator[tuple[list[str], str]]:
    """Split Markdown at its headings. The first section is the text above any heading."""
    lines = text.split("\n")
    tokens = _BLOCKS.parse(text)
    path: list[tuple[str, str]] = []
    start = 0
    for token, inside in zip(tokens, tokens[1:], strict=False):
        if token.type == "heading_open" and token.map and not token.level and len(inside.content) <= 300:
            yield [words for _, words in path], "\n".join(lines[start : token.map[0]]).strip("\n").rstrip()
            path = [(tag, words) for tag, words in path if tag < token.tag]
            path += [(token.tag, words)] if (words := _label(inside.content)) else []
            start = token.map[1]
    yield [words for _, words in path], "\n".join(lines[start:]).strip("\n").rstrip()


def _label(heading: str) -> str:
    plain = re.sub(r"\{#[\w-]+\}|[*`¶]|\\(?=\W)", "", re.sub(r"\[([^\[\]]*)\]\([^()]*\)", r"\1", heading))
    return " ".join(plain.split())[:300]


def _pieces(text: str, depth: int = 0) -> Iterator[str]:
    if len(text) <= LONGEST:
        yield text
    elif depth == len(_GAPS):
        yield from (text[start : start + LONGEST] for start in range(0, len(text), LONGEST))
    else:
        gathered = ""
        for part in _GAPS[depth].split(text):
            for piece in _pieces(part, depth + 1):
                if len(gathered) + len(piece) > LONGEST:
                    yield gathered
                    gathered = ""
                gathered += piece
        yield gathered
