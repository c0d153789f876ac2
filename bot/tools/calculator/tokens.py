"""Cuts an expression into numerals, names and symbols."""

import re
from dataclasses import dataclass
from enum import Enum

from bot.domain.errors import ToolError

_SPELLINGS = str.maketrans(
    dict.fromkeys("×·⋅∙∗", "*")
    | dict.fromkeys("÷∕", "/")
    | dict.fromkeys("−–", "-")
    | dict.fromkeys("\u00a0\u2007\u2009\u202f", " ")  # spaces that group digits
    | dict.fromkeys("$€£¥₹`", "\t")  # a gap that groups no digits, or 5€500 would be one number
    | {"’": "'", "º": "°"}
)
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-")
_SYNONYMS = {"**": "^", "π": "pi", "deg": "°"}
_BASED = r"0(?:x[0-9a-f]|b[01]|o[0-7])"
_TOKEN = re.compile(
    rf"""
    (?P<numeral>
        {_BASED}\w*
        | (?=\.?\d) \d* (?: [.'_]\d+ | ,(?!{_BASED})\d+ | [ ]\d{{3}}(?!\d) )* \.? (?:e[-+]?\d+)?
    )
    | (?P<superscript> [⁺⁻]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+ )
    | (?P<symbol>
        \*\* | // | [-+*/^%!°√()\[\],;]
        | (?:mod|of|deg)(?![a-z])
        | x(?=\s*[\d(.√π]|\s+[a-z]) | (?<=\s)x(?=\s*-\S)  # but 2x - 3 is algebra
    )
    | (?P<name> π | [a-z][a-z\d]* )
    | (?P<stray> \S )
    """,
    re.VERBOSE | re.ASCII,
)


class Kind(Enum):
    """Lists the kinds of token. Each value names the group of the pattern that finds that kind."""

    NUMERAL = "numeral"
    SUPERSCRIPT = "superscript"
    SYMBOL = "symbol"
    NAME = "name"
    END = "end"


@dataclass(frozen=True)
class Token:
    """Holds one numeral, name or symbol of an expression."""

    kind: Kind
    text: str
    after_space: bool = False  # tells `10 % -3` from `10% - 3`, and `1, 5` from `1,5`


END = Token(Kind.END, "")


def tokenize(expression: str) -> list[Token]:
    text = re.sub(r"math\.(?=[a-z])", "", expression.lower().translate(_SPELLINGS))
    text = re.sub(r"[^\S ]", "\t", text).strip("\t =?")
    return [_token(found) for found in _TOKEN.finditer(text)]


def _token(found: re.Match[str]) -> Token:
    if found.lastgroup == "stray":
        raise ToolError(f"`{found[0]}` is not arithmetic. Use numbers, + - * / % ^ !, brackets and functions.")
    kind = Kind(found.lastgroup)
    text = _SYNONYMS.get(found[0], found[0]).translate(_SUPERSCRIPTS)
    if kind is Kind.SYMBOL and text == "x":
        text = "*"
    after_space = found.string[: found.start()][-1:].isspace()
    return Token(kind, text, after_space)
