"""Turns a passage into the words under which it is indexed, and a question into the words to search for."""

import re
import unicodedata

import regex

MAX_TERMS = 64

# Scripts that put no spaces between words, and Korean, which joins its particles to them.
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]+")
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*")
_LINK_TARGET = re.compile(r"(?<=\])\([^()\s]*\)")
_UNSEEN_MARKS = re.compile(r"[\u00ad\u0591-\u05c7\u0640\u064b-\u065f\ufe0f]")  # and vowel signs that few people type
_COMMON = """a about am an and any are as at be been but by can could did do does for from had has have he her his how i
    if in into is it its m me my of on or our please s she should so t that the their them then there these they this
    to was we were what when where which who why will with would you your"""
_STOP_WORDS = frozenset(_COMMON.split())


def without_link_targets(text: str) -> str:
    return _LINK_TARGET.sub("", text)


def indexed(text: str) -> str:
    """Return the text to index.

    In scripts without spaces, each pair of characters becomes a word, and so does a run's last character, for a search
    of one alone.
    """
    return _UNSPACED.sub(lambda run: f" {' '.join(_pairs(run[0]))} {run[0][-1]} ", _plain(text))


def search_terms(text: str) -> list[str]:
    """Return the distinct terms to search for. A term that ends in `*` is the beginning of a word."""
    paired = _UNSPACED.sub(lambda run: f" {' '.join(_pairs(run[0])) or run[0]} ", _plain(text))
    terms: dict[str, None] = {}
    for word in _WORD.findall(paired):
        is_acronym = len(word) > 1 and word.isupper() and not text.isupper()  # WHO, IT
        if is_acronym or word.lower() not in _STOP_WORDS:
            terms[f"{word}*" if len(word) == 1 and _UNSPACED.match(word) else word.lower()] = None
    return list(terms)[:MAX_TERMS]


def _plain(text: str) -> str:
    text = without_link_targets(text)
    return text if text.isascii() else _UNSEEN_MARKS.sub("", unicodedata.normalize("NFKC", text))


def _pairs(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(len(run) - 1)]
