"""Holds what search knows about languages: their word stems, their stop words, and whether a text is English."""

from collections import Counter
from collections.abc import Callable
from functools import cache

import regex

_WITH_A_STEMMER = """ar ca cs da de el eo es et eu fa fi fr ga hi hu hy id it lt ne nl no pl pt ro ru sr st sv ta tr
    yi"""
STEMMED = frozenset(_WITH_A_STEMMER.split())
# The index itself stems English, and Snowball has no stemmer for Discord's other languages.
KNOWN = STEMMED | {"en", "bg", "hr", "ja", "ko", "nb", "th", "uk", "vi", "zh"}
_CLOSE_RELATIVES = {"hr": "sr", "nb": "no"}

_COMMON = """a about am an and any are as at be been but by can could did do does for from had has have he her his how i
    if in into is it its m me my of on or our please s she should so t that the their them then there these they this
    to was we were what when where which who why will with would you your"""
ENGLISH_STOP_WORDS = frozenset(_COMMON.split())

_IN_LATIN_LETTERS = "ca cs da de es fi fr hu id it nl no pl pt ro sk sv tr"
_LETTERS = regex.compile(r"\p{L}{2,}")
_FEWEST_SIGNS = 3  # of another language, since a name or a word in code may look like one
_MOST_OTHER_LETTERS = 0.1  # as a share of an English text's letters


def stemming_language(locale: str) -> str:
    """Return the language in which to stem the texts of a locale such as `pt-BR`, or "" if they need no stemming."""
    code = code_of(locale)
    code = _CLOSE_RELATIVES.get(code, code)
    return code if code in STEMMED else ""


def code_of(locale: str) -> str:
    return locale.lower().replace("_", "-").partition("-")[0]


def stemmer(language: str) -> Callable[[str], str]:
    """Return a function that gives a word's stem in lower case. It must not be shared between threads."""
    if not language:
        return str.lower
    from Stemmer import Stemmer

    stem = Stemmer(language).stemWord
    # Turkish pairs İ with i, and I with ı, which `lower` does not know.
    return lambda word: (stem(word.replace("İ", "i").lower()) or word.lower()).replace("ı", "i")


@cache
def stop_words(language: str) -> frozenset[str]:
    """Return a language's commonest words. For "", and for a language that the library lacks, there are none."""
    if not language:
        return frozenset()
    from stop_words import safe_get_stop_words

    return frozenset(safe_get_stop_words("nb" if language == "no" else language))


def may_be_english(text: str) -> bool:
    """Tell whether a text shows no clear sign of another language. So code and tables pass for English."""
    words = _LETTERS.findall(text.lower())
    letters = "".join(words)
    if len(letters) - len(letters.encode("ascii", "ignore")) > _MOST_OTHER_LETTERS * len(letters):
        return False
    distinct = set(words)
    signs = Counter({language: len(distinct & own) for language, own in _telltale_words().items()})
    ((likeliest, count),) = signs.most_common(1)
    count += sum(not word.isascii() for word in distinct)
    return count < _FEWEST_SIGNS or count <= len((distinct & ENGLISH_STOP_WORDS) - stop_words(likeliest))


@cache
def _telltale_words() -> dict[str, frozenset[str]]:
    return {language: stop_words(language) - stop_words("en") for language in _IN_LATIN_LETTERS.split()}
