"""Turns a passage into the words under which it is indexed, and a question into the words to search for."""

import re
import unicodedata

import regex

from bot.store.knowledge.languages import ENGLISH_STOP_WORDS, stemmer, stop_words

MAX_TERMS = 64
MAX_PHRASES = 12

# Scripts that put no spaces between words, and Korean, which joins its particles to them.
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]+")
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*")
_IDENTIFIER = re.compile(r"\b[a-z][a-z\d]{0,30}(?:[-_.][a-z\d]{1,30}){1,6}\b", re.IGNORECASE)
_LINK_TARGET = re.compile(r"(?<=\])\([^()\s]*\)")
_UNSEEN_MARKS = re.compile(r"[\u00ad\u0591-\u05c7\u0640\u064b-\u065f\ufe0f]")  # and vowel signs that few people type


def without_link_targets(text: str) -> str:
    return _LINK_TARGET.sub("", text)


def indexed(text: str, language: str = "") -> str:
    """Return the text to index, with each word as its stem if a language is given.

    In scripts without spaces, each pair of characters becomes a word, and so does a run's last character, for a search
    of one alone.
    """
    paired = _UNSPACED.sub(lambda run: f" {' '.join(_pairs(run[0]))} {run[0][-1]} ", _plain(text))
    return " ".join(map(stemmer(language), _WORD.findall(paired))) if language else paired


def search_terms(text: str, language: str = "") -> list[str]:
    """Return the distinct terms to search for. A term that ends in `*` is the beginning of a word."""
    paired = _UNSPACED.sub(lambda run: f" {' '.join(_pairs(run[0])) or run[0]} ", _plain(text))
    is_shouted = text.isupper()

    def without(unwanted: frozenset[str], words: list[str]) -> list[str]:
        """An acronym, such as WHO or IT, is no stop word."""
        return [w for w in words if w.lower() not in unwanted or (len(w) > 1 and w.isupper() and not is_shouted)]

    words = without(ENGLISH_STOP_WORDS, _WORD.findall(paired))
    words = without(stop_words(language), words) or words  # some languages' lists hold nouns too
    stem = stemmer(language)
    terms = (f"{word}*" if len(word) == 1 and _UNSPACED.match(word) else stem(word) for word in words)
    return list(dict.fromkeys(terms))[:MAX_TERMS]


def words_in(text: str) -> list[str]:
    """Return all of a text's words in their order and in lower case, as the index divides them."""
    return _WORD.findall(indexed(text.replace("](", "] (")).casefold())  # the index would skip a link's target


def identifiers(text: str) -> list[str]:
    """Return the distinct names with several parts, such as `max_tokens`, `dry-run` or `kiln.toml`."""
    return list(dict.fromkeys(_IDENTIFIER.findall(_plain(text))))[:MAX_PHRASES]


def phrases(text: str, language: str = "") -> list[str]:
    """Return a term for each identifier, which matches only where its parts stand together."""
    stem = stemmer(language)
    return list(dict.fromkeys(" ".join(map(stem, _WORD.findall(name))) for name in identifiers(text)))


def _plain(text: str) -> str:
    text = without_link_targets(text)
    return text if text.isascii() else _UNSEEN_MARKS.sub("", unicodedata.normalize("NFKC", text))


def _pairs(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(len(run) - 1)]
