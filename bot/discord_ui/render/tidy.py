"""Rewrites the Markdown that Discord does not render, such as tables and rules, as the text arrives.

Output is never taken back: text is held only while its meaning is still open. In the result, three backticks appear
only as a line of their own that opens or closes a code block.
"""

import re
from itertools import chain, repeat

from bot.discord_ui.render.posts import defuse
from bot.domain.text import clip

_RULE = re.compile(r" {0,3}([-*_=])(?: ?\1){2,}\s*")
_SEPARATOR = re.compile(r"(?=.*\|)\s*+\|?\s*+:?-++:?\s*+(?:\|\s*+:?-++:?\s*+)*\|?\s*+")
_ROW = re.compile(r"\s*\|(?!\|)")
_OPENER = re.compile(r"\s*+(`{3,}+|~{3,}+)\s*+([\w+#.-]{0,30}+)[^`~]*+")
_LATE_OPENER = re.compile(r"([^`]*+(?:`{1,2}[^`]++)*+)```([\w+#.-]{0,30})\s*")
_LATE_CLOSER = re.compile(r"([^`]*+)```(\|\|[^`]*+)?")  # it may end a spoiler too
_UNDECIDED = re.compile(r"[\s\-*_=:|#~]*+$|\s*(?:~~~|\|(?!\|))")
_DEEP_HEADING = re.compile(r"^#{4,6} ")
_QUOTE = re.compile(r"^(?:> ?)*")
_LONGEST_LABEL = 60  # every row repeats its labels, so without a limit a small table could fill any number of pages


class MarkdownFilter:
    """Converts one streamed text to the Markdown that Discord renders. The text is fed to it in pieces."""

    def __init__(self) -> None:
        self._line = ""  # not yet ended
        self._emitted = 0  # how much of its result has been returned
        self._fence = ""
        self._previous = ""
        self._held = False  # the previous line may be a table's header
        self._labels: list[str] = []  # of the columns of the table that the text is in
        self._bare_header = ""  # to be shown if that table turns out to have no rows

    def feed(self, text: str, *, final: bool = False) -> str:
        *lines, self._line = (self._line + text.replace("\r", "")).split("\n")
        if final and self._line:
            lines = [*lines, self._line]
            self._line = ""
        out = []
        for line in lines:
            out.append(self._whole(line)[self._emitted :])
            self._emitted = 0
        start = self._release() if final else self._start(self._line)
        out.append(start[self._emitted :])
        self._emitted = max(self._emitted, len(start))
        return "".join(out)

    def _start(self, line: str) -> str:
        """Returns as much of an unfinished line's output as is already certain."""
        certain = line.partition("```")[0].rstrip("`")
        if self._fence:
            return certain if certain.strip(" \t~") else ""
        quote, body = _unquote(certain)
        if self._held or self._labels or _UNDECIDED.match(body):
            return ""
        return quote + _DEEP_HEADING.sub("### ", body)

    def _whole(self, line: str) -> str:
        if self._fence:
            return self._code(line)
        quote, body = _unquote(line)
        if self._labels and "|" in line:
            self._bare_header = ""
            return quote + _row(self._labels, _cells(line))
        self._labels = []
        if "|" in self._previous and _SEPARATOR.fullmatch(body):
            return self._begin_table(quote)
        before = self._release()
        self._previous = line
        if _ROW.match(body):
            self._held = True
            return before
        return before + self._prose(line)

    def _begin_table(self, quote: str) -> str:
        """Takes the previous line as a table's header, and returns it only if the rows' labels cannot stand for it."""
        names = [_unbold(cell) for cell in _cells(self._previous)]
        self._labels = [clip(name, _LONGEST_LABEL) for name in names]
        header = _inline(f"{quote}**{' · '.join(filter(None, names))}**\n") if self._held and any(names) else ""
        self._previous = ""
        self._held = False
        if self._labels != names:
            return header
        self._bare_header = header
        return ""

    def _release(self) -> str:
        """Returns the line that was held back as a table's header, now that no row can follow it."""
        line = _inline(self._previous) + "\n" if self._held else self._bare_header
        self._held = False
        self._bare_header = ""
        return line

    def _prose(self, line: str) -> str:
        if opener := _OPENER.fullmatch(line):
            self._fence = opener[1]
            self._previous = ""
            # Discord would show the rest of the line as code, so it is not lost here either.
            rest = line[opener.end(2) :].strip()
            return f"```{opener[2]}\n" + (f"{rest}\n" if rest else "")
        quote, body = _unquote(line)
        line = quote + _DEEP_HEADING.sub("### ", body)
        if "```" in line and (opener := _LATE_OPENER.fullmatch(line)):
            self._fence = "```"
            self._previous = ""
            return f"{opener[1]}\n```{opener[2]}\n"
        return (quote + "─" * 12 if _RULE.fullmatch(body) else _inline(line)) + "\n"

    def _code(self, line: str) -> str:
        bare = line.strip()
        if bare.startswith(self._fence) and not bare.strip(self._fence[0]):
            self._fence = ""
            return "```\n"
        if self._fence == "```" and (closer := _LATE_CLOSER.fullmatch(line)):
            self._fence = ""
            return "".join(f"{part}\n" for part in (closer[1], "```", closer[2]) if part)
        return defuse(line) + "\n"


def _unquote(line: str) -> tuple[str, str]:
    """Splits a line into its leading `>` quote markers and the rest."""
    body = _QUOTE.sub("", line)
    return line.removesuffix(body), body


def _inline(line: str) -> str:
    return defuse(re.sub(r"```([^`]+)```", r"``\1``", line)) if "```" in line else line


def _cells(line: str) -> list[str]:
    inner = re.sub(r"^\||(?<!\\)\|$", "", _unquote(line)[1].strip())
    cells = re.findall(r"((?:\\.|`[^`]*`|(?<= )\|\|[^|\s][^|]*\|\||[^|])*)\|", inner + " |")
    return [re.sub(r"<br ?/?>", "; ", cell).replace("\\|", "|").strip() for cell in cells]


def _unbold(cell: str) -> str:
    return cell[2:-2] if re.fullmatch(r"\*\*[^*]+\*\*", cell) else cell


def _row(labels: list[str], cells: list[str]) -> str:
    """Renders a table's row as a list item, which reads well at any screen width and needs no later row for layout."""
    first = _unbold(cells[0])
    values = [f"**{first}**" if first and "**" not in first else first, *cells[1:]]
    labelled = zip(chain(labels, repeat("")), values, strict=False)
    shown = [f"{label}: {value}" if label else value for label, value in labelled if value]
    return _inline("- " + " · ".join(shown)) + "\n"
