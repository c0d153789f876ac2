"""Converts one LaTeX formula to a line of Unicode, and adds the brackets that it then needs.

Nothing unknown is guessed.
"""

import re
import unicodedata
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bot.parsing.latex import symbols

Tokens = deque[str]
_TOKEN = re.compile(r"\\[A-Za-z]+|\\.|\s+|.", re.DOTALL)
_SCRIPTS = "".join([*symbols.SUPERSCRIPTS.values(), *symbols.SUBSCRIPTS.values()])
_ATOM = re.compile(rf"(?:\d+(?:\.\d+)?|[^\s+−±∓][\u0300-\u036f\u20d7]?|\([^()]*\))[{_SCRIPTS}′]*")
_LOOSE = "+−±∓=<>≤≥≈≠≡→⇒⇔,;\n"  # what binds less tightly than a fraction's line
_GAP = "\0"  # around a function's name, where a space goes if a letter or digit is next to it
_NEEDED_GAP = re.compile(rf"(?<=[^\W_]){_GAP}+(?=[^\W_{_SCRIPTS}])")
_FRACTIONS = ("frac", "dfrac", "tfrac", "cfrac")
_WORDS = ("text", "textrm", "textbf", "textit", "mbox")
_UPRIGHT = ("mathrm", "mathit", "operatorname")
_SIZES = re.compile(r"left|right|[bB]igg?[lr]?")
_ROWS = re.compile(r"(?:align|aligned|equation|gather|gathered|split)\*?")


class Unconvertible(Exception):
    """Signals that a formula has something which a line of text cannot show without ambiguity."""


@dataclass(frozen=True)
class _Piece:
    """Holds a converted part of a formula, and the form that it takes where its neighbours would change its meaning."""

    text: str
    guarded: str = ""  # how it is written beside something that would otherwise join it
    is_sum: bool = False  # the piece is or may be a sum, so even a minus before it needs brackets


def in_unicode(source: str) -> str:
    tokens = deque([*_TOKEN.findall(source), "}"])
    text = _joined(_pieces(tokens, until="}"))
    if tokens or not text:
        raise Unconvertible
    return "\n".join(" ".join(line.split()) for line in text.split("\n") if line.strip())


def _pieces(tokens: Tokens, *, until: str) -> list[_Piece]:
    pieces: list[_Piece] = []
    while (token := _next(tokens)) != until:
        if token in ("^", "_"):
            while pieces and not pieces[-1].text.strip():
                pieces.pop()
            pieces.append(_script(token, tokens))
        elif token == "{":
            group = _joined(_pieces(tokens, until="}"))
            if tokens and tokens[0] in ("^", "_") and not _is_plain_base(group):
                raise Unconvertible
            pieces.append(_Piece(group, "" if _ATOM.fullmatch(group) or "/" not in group else f"({group})"))
        else:
            pieces.append(_piece(token, tokens))
    return pieces


def _is_plain_base(text: str) -> bool:
    return not text or (bool(_ATOM.fullmatch(text)) and text[-1] not in _SCRIPTS)


def _next(tokens: Tokens) -> str:
    if not tokens:
        raise Unconvertible
    return tokens.popleft()


def _argument(tokens: Tokens) -> str:
    while (token := _next(tokens)).isspace():
        pass
    return _joined(_pieces(tokens, until="}")) if token == "{" else _joined([_piece(token, tokens)])


def _piece(token: str, tokens: Tokens) -> _Piece:
    if token in ("}", "^", "_", "#"):
        raise Unconvertible
    if token == "\\\\":
        if tokens and tokens[0] == "[":  # a height
            _pieces(tokens, until="]")
        return _Piece("\n")
    if token.startswith("\\"):
        return _command(token[1:], tokens)
    return _Piece(" " if token.isspace() else {"-": "−", "~": " ", "&": " ", "'": "′"}.get(token, token))


def _command(name: str, tokens: Tokens) -> _Piece:
    if name in _FRACTIONS:
        fraction = f"{_bracketed(_argument(tokens))}/{_bracketed(_argument(tokens))}"
        return _Piece(fraction, f"({fraction})")
    if name == "sqrt":
        return _root(tokens)
    if name == "boxed":
        answer = _argument(tokens)
        return _Piece(answer, _bracketed(answer), is_sum=not _ATOM.fullmatch(answer))
    return _Piece(_plain_command(name, tokens))


def _plain_command(name: str, tokens: Tokens) -> str:
    if name in _WORDS:
        return _words(tokens)
    if name in _UPRIGHT:
        return _argument(tokens)
    if name in symbols.FUNCTIONS:
        return f"{_GAP}{name}{_GAP}"
    if name in symbols.ALPHABETS:
        return "".join(_known(symbols.in_alphabet(c, symbols.ALPHABETS[name])) for c in _argument(tokens))
    if name in symbols.ACCENTS or name == "not":
        return _accented(_argument(tokens), symbols.ACCENTS.get(name, "\u0338"))
    if name == "overline":
        return _overlined(_argument(tokens))
    if name in ("binom", "dbinom"):
        return f" C({_argument(tokens)}, {_argument(tokens)})"
    if name == "pmod":
        return f" (mod {_argument(tokens)})"
    if name in ("begin", "end") and _ROWS.fullmatch(_words(tokens)):
        return ""
    if _SIZES.fullmatch(name):
        return _argument(tokens).replace(".", "")
    return _known(symbols.symbol(name))


def _known(text: str | None) -> str:
    if text is None:
        raise Unconvertible
    return text


def _words(tokens: Tokens) -> str:
    if _next(tokens) != "{":
        raise Unconvertible
    words = []
    while (token := _next(tokens)) != "}":
        if token in ("{", "$"):
            raise Unconvertible
        words.append(_known(symbols.symbol(token[1:])) if token.startswith("\\") else token)
    return "".join(words).replace("\n", " ")


def _accented(text: str, accent: str) -> str:
    if len(text) != 1:
        raise Unconvertible
    return unicodedata.normalize("NFC", text + accent)


def _overlined(text: str) -> str:
    if not (text.isdecimal() or len(text) == 1):  # a line over AB could not be told from one over each
        raise Unconvertible
    return "".join(f"{character}\u0305" for character in text)


def _root(tokens: Tokens) -> _Piece:
    index = ""
    if tokens and tokens[0] == "[":
        tokens.popleft()
        index = _joined(_pieces(tokens, until="]"))
    sign = {"": "√", "2": "√", "3": "∛", "4": "∜"}.get(index) or f"{_known(_small(index, symbols.SUPERSCRIPTS))}√"
    radicand = _argument(tokens)
    root = sign + (f"({radicand})" if radicand[-1:] in _SCRIPTS else _bracketed(radicand))
    return _Piece(root, f"({root})")


def _script(kind: str, tokens: Tokens) -> _Piece:
    if len(tokens) > 1 and tokens[0].isdigit() and tokens[1].isdigit():  # x^10 is set as x¹0, and meant as x¹⁰
        raise Unconvertible
    text = _argument(tokens)
    if kind == "^" and text in ("∘", "′", "′′"):
        return _Piece(text.replace("∘", "°"))
    small = _small(text, symbols.SUPERSCRIPTS if kind == "^" else symbols.SUBSCRIPTS)
    return _Piece(small or f"{kind}({text})")


def _small(text: str, table: Mapping[str, str]) -> str | None:
    characters = text.replace(" ", "")
    return "".join(map(table.__getitem__, characters)) if set(characters) <= table.keys() else None


def _bracketed(text: str) -> str:
    if not text or "\n" in text:
        raise Unconvertible
    return text if _ATOM.fullmatch(text) else f"({text})"


def _joined(pieces: Sequence[_Piece]) -> str:
    line = ""
    for at, piece in enumerate(pieces):
        after = "".join(later.text for later in pieces[at + 1 : at + 6]).lstrip(" ") if piece.guarded else ""
        line += _in_context(piece, line.rstrip(" "), after) if piece.guarded else piece.text
    return _NEEDED_GAP.sub(" ", line).replace(_GAP, "").strip()


def _in_context(piece: _Piece, before: str, after: str) -> str:
    if piece.is_sum:
        return piece.text if before[-1:] in "=≈\n" and after in ("", ".") else piece.guarded
    is_free_after = after[:1] in _LOOSE + ")]}" or after == "."
    if before[-1:].isdecimal() and re.fullmatch(r"\d+/\d+", piece.text):  # 2½ is a sum, and 2(1/2) a product
        if not is_free_after or before.rstrip("0123456789 ")[-1:] not in _LOOSE.replace("−", "") + "(":
            raise Unconvertible
        return f" {piece.text}"
    is_free_before = before[-1:] in _LOOSE + "([{" or piece.text[0] in "√∛∜"
    return piece.text if is_free_before and is_free_after else piece.guarded
