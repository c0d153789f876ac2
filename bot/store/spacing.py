"""Lets a word index find text in scripts that put no spaces between words: each character counts as a word."""

import re

# Thai, Lao, Burmese, Khmer, Japanese and Chinese.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


def spaced(text: str) -> str:
    """Return the text with spaces around each such character, or "" if it has none."""
    apart, count = _UNSPACED.subn(r" \g<0> ", text)
    return " ".join(apart.split()) if count else ""
