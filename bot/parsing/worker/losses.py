"""Tells when a reader has kept little of a page's text, so that the loss does not pass for success."""

import re

from bot.domain.phrases import Phrase, parts_of

_NOT_KEPT = Phrase("much of its text was not kept (about {share} was)")
_LEAST_SHARE = 0.5
_LEAST_LOSS = 500  # letters and digits, since a short page may be mostly a menu


def caveats(offered: str, kept: str) -> list[Phrase]:
    """Compare the text that a page shows with what was read of it, and return a caveat if much is missing."""
    whole, part = _letters(offered), _letters(kept)
    if whole - part < _LEAST_LOSS or part >= whole * _LEAST_SHARE:
        return []
    return [_NOT_KEPT.with_values(share=f"{part / whole:.0%}")]


def is_thin(problem: Phrase) -> bool:
    """Tell whether a page's problem includes the caveat that much of its text is missing."""
    return any(reason.text == _NOT_KEPT.text for reason in parts_of(problem))


def _letters(text: str) -> int:
    return len(re.sub(r"[\W_]+", "", text))
