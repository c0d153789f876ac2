"""Tells when a reader has kept little of a page's text, so that the loss does not pass for success."""

import re

NOT_KEPT = "much of its text was not kept"

_LEAST_SHARE = 0.5
_LEAST_LOSS = 500  # letters and digits, since a short page may be mostly a menu


def caveats(offered: str, kept: str) -> list[str]:
    """Compare the text that a page shows with what was read of it, and return a caveat if much is missing."""
    whole, part = _letters(offered), _letters(kept)
    if whole - part < _LEAST_LOSS or part >= whole * _LEAST_SHARE:
        return []
    return [f"{NOT_KEPT} (about {part / whole:.0%} was)"]


def _letters(text: str) -> int:
    return len(re.sub(r"[\W_]+", "", text))
