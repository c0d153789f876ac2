"""Finds invites to Discord servers in a text, and breaks them so that they lead nowhere."""

import re
import unicodedata
from collections.abc import Collection
from urllib.parse import unquote

import regex

_WORD_WITH_A_SLASH = re.compile(r"(?<!\S)[^\s/\\]*+[/\\]\S*")
_HOST = re.compile(r"discord(?:\.gg|(?:app)?\.com|://)", re.IGNORECASE)
_CODE = re.compile(r"(?:discord\.gg[.:\d]*+(?:/++invite)?|/invite)/[/.]*+([\w-]+)", re.IGNORECASE | re.ASCII)
_PATH_SLASH = re.compile(r"(?<=[^/\\])(?<!http:)(?<!https:)[/\\]", re.IGNORECASE)
_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")


def invite_codes(text: str) -> list[str]:
    """Returns the code of each invite in the text. An address that only redirects to an invite is not recognised."""
    words = _WORD_WITH_A_SLASH.findall(_as_a_browser_reads(text))
    return [code for word in words if _HOST.search(word) for code in _CODE.findall(word)]


def with_broken_invites(text: str, *, except_for: Collection[str] = ()) -> str:
    """Returns the text with a space before the path of each invite, except for the invites with the given codes.

    An invite in a code block is broken too, because Discord may show a Join button for it all the same.
    """

    def broken(word: re.Match[str]) -> str:
        codes = invite_codes(word[0])
        climbs = "./" in _as_a_browser_reads(word[0])  # `allowed/../other` leads to the other
        is_harmless = not codes or (not climbs and all(code in except_for for code in codes))
        return word[0] if is_harmless else _PATH_SLASH.sub(r" \g<0>", word[0])

    return _WORD_WITH_A_SLASH.sub(broken, text) if "discord" in _as_a_browser_reads(text).lower() else text


def _as_a_browser_reads(text: str) -> str:
    text = unquote(text).replace("\\", "/")
    if text.isascii():
        return text
    return _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).replace("。", ".")
