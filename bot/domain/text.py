"""Provides small functions for cleaning, cutting and parsing text that comes from outside."""

import json
import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

Json = dict[str, Any]


def clean(text: str) -> str:
    """Remove what databases and encoders refuse: NUL, and surrogates that do not make a pair."""
    if not text.isascii():
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
    return text.replace("\0", "")


def clip(text: str, limit: int, mark: str = "…") -> str:
    return text if len(text) <= limit else text[: max(0, limit - len(mark))] + mark


def one_line(text: str, limit: int) -> str:
    return clip(" ".join(text.split()), limit)


def from_match(text: str, wanted: Iterable[str], within: int) -> str:
    """Returns the text from just before the first of the wanted phrases, or all of it if that is near the start."""
    patterns = [r"\s+".join(map(re.escape, words.split())) for words in wanted]
    found = re.search("|".join(patterns), text, re.IGNORECASE) if patterns else None
    if found is None or (found.end() <= within and text.count("\n", 0, found.end()) < 5):
        return text
    line_start = text.rfind("\n", 0, found.start()) + 1
    return "…" + text[max(line_start, found.start() - within // 3) :]


def folded(text: str) -> str:
    """Normalises a text for comparisons that ignore letter case, spacing and the width of letters."""
    lower = unicodedata.normalize("NFKC", text).casefold()
    with_one_i = lower.replace("i\u0307", "i").replace("ı", "i")  # Turkish pairs İ with i, and I with ı
    return " ".join(with_one_i.split())


def iso_time(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def spoken_time(moment: float) -> str:
    """Write a time as a model reads it, with the weekday, which models work out badly."""
    return datetime.fromtimestamp(moment, UTC).strftime("%a %Y-%m-%d %H:%M UTC")


def json_value(text: str) -> object:
    """Parses a text as JSON. Returns None if it is not JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def json_object(text: str) -> Json | None:
    """Parses a text as a JSON object. Returns None if it holds anything else."""
    value = json_value(text)
    return value if isinstance(value, dict) else None


def as_text(value: object) -> str:
    """Converts a value to text: a string stays as it is, None becomes "", and anything else becomes JSON."""
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def estimate_tokens(text: str) -> int:
    """Estimates a text's tokens, a little high for English.

    Counting bytes allows for scripts that take more tokens per character.
    """
    return (len(text.encode(errors="replace")) * 2 + 6) // 7
