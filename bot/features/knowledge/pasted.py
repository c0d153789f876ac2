"""Separates a member's own words from the logs and code that they paste, and finds the errors in those."""

import re
from collections.abc import Sequence

_MOST_ERRORS = 3
_LONGEST_LINE = 300  # characters

_FENCED = re.compile(r"```(?:[\w+-]{0,20}\n)?(.*?)(?:```|\Z)", re.DOTALL)
_ADDRESS_OR_MENTION = re.compile(r"\b[a-z]{2,10}://\S+|<(?:[@#][!&]?|a?:\w{1,40}:)\d+>")
_FRAME = re.compile(
    r"\s+at \S.*[)\d\]]\s*$|\s*(?:at [^\s.]+\.\S+\(|File \".*\", line \d|Traceback \(most|\.\.\. \d+ more"
    r"|#\d+ +(?:0x|/)|\S+\.\w{1,4}:\d+\S*$)"
)
_STAMPED = re.compile(r"\W{0,3}(?:\d{2,4}[-/.]\d\d[-/.]\d\d.)?\d\d:\d\d:\d\d|\W{0,3}(?:TRACE|DEBUG|INFO)\b")
_ROUTINE = re.compile(r"\b(?:TRACE|DEBUG|INFO)\b")
_ERROR = re.compile(
    r"\w(?:Error|Exception)\b|\b(?:ERROR|FATAL|SEVERE|CRITICAL|ERR)(?![A-Za-z])|\b(?i:error|exception|fatal|panic)[:\[]"
)
_TROUBLE = re.compile(
    r"\b(?:error|warn|fail|denied|refused|cannot|can't|could ?n[o']t|unable|not found|no such|invalid|missing|timed out"
    r"|unsupported|unknown|unexpected)",
    re.IGNORECASE,
)
_LABELS = re.compile(r"^(?:\[[^\[\]]*\][\s:]*)+")  # before a log's message, such as its thread and its level
_COUNTER = re.compile(r"\b(?:0x[\da-f]+|[\da-f]{12,}|\d+(?:[-:./,T]\d+)+Z?|\d{6,})\b")  # times, versions and hashes


def taken_apart(text: str) -> tuple[str, list[str]]:
    """Return what a member wrote in a message, and the lines that they pasted, whether in a fence or not."""
    own, pasted = [], []
    for number, piece in enumerate(_FENCED.split(_ADDRESS_OR_MENTION.sub(" ", text))):
        is_fenced = number % 2 == 1
        in_a_log = False
        for line in filter(str.strip, piece.splitlines()):
            goes_on = in_a_log and (line[0].isspace() or _ERROR.search(line))
            in_a_log = bool(goes_on or _FRAME.match(line) or _STAMPED.match(line))
            if is_fenced or in_a_log:
                pasted.append(line)
            else:
                own.append(line.strip())
    return "\n".join(own), [line for line in pasted if not _FRAME.match(line)]


def names_an_error(line: str) -> bool:
    return bool(_ERROR.search(line))


def gist_of_pasted(lines: Sequence[str]) -> list[str]:
    """Return the last lines that name an error or other trouble. A short paste is taken whole."""
    if len(lines) <= _MOST_ERRORS:
        return _last_distinct(lines)
    return list(dict.fromkeys([*_last_errors(lines), *_last_troubles(lines)]))[:_MOST_ERRORS]


def errors_in_file(text: str) -> list[str]:
    """Return the last errors of an attached log. A file that is no log has none, whatever its prose says of trouble."""
    lines = [line[:_LONGEST_LINE] for line in text.splitlines()]
    return _last_errors(lines) or _last_troubles([line for line in lines if _STAMPED.match(line)])


def _last_errors(lines: Sequence[str]) -> list[str]:
    return _last_distinct([line for line in lines if _ERROR.search(line) and not _FRAME.match(line)])


def _last_troubles(lines: Sequence[str]) -> list[str]:
    return _last_distinct([line for line in lines if _TROUBLE.search(line) and not _ROUTINE.search(line)])


def _last_distinct(lines: Sequence[str]) -> list[str]:
    """Return the last few lines that differ in more than their numbers, the very last first."""
    found: dict[str, str] = {}
    for line in reversed(lines):
        words = " ".join(_COUNTER.sub(" ", _ADDRESS_OR_MENTION.sub(" ", line[:_LONGEST_LINE])).split())
        words = _LABELS.sub("", words) or words
        found.setdefault(re.sub(r"\d+", "", words), words)
        if len(found) == _MOST_ERRORS:
            break
    return list(found.values())
