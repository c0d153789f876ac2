"""Looks up the Unicode characters for LaTeX's symbols, scripts, accents and alphabets."""

import unicodedata
from contextlib import suppress
from functools import lru_cache

SUPERSCRIPTS = dict(
    zip("0123456789+−=()abcdefghijklmnoprstuvwxyzT", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻᵀ", strict=True)
)
SUBSCRIPTS = dict(zip("0123456789+−=()aehijklmnoprstuvx", "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ", strict=True))
ACCENTS = {"vec": "\u20d7", "hat": "\u0302", "bar": "\u0304", "dot": "\u0307", "ddot": "\u0308", "tilde": "\u0303"}
ALPHABETS = {"mathbb": "DOUBLE-STRUCK", "mathcal": "SCRIPT", "mathbf": "BOLD", "boldsymbol": "BOLD"}
FUNCTIONS = frozenset(
    [
        "sin",
        "cos",
        "tan",
        "cot",
        "sec",
        "csc",
        "arcsin",
        "arccos",
        "arctan",
        "sinh",
        "cosh",
        "tanh",
        "log",
        "ln",
        "lg",
        "exp",
        "lim",
        "max",
        "min",
        "sup",
        "inf",
        "det",
        "dim",
        "ker",
        "deg",
        "arg",
        "gcd",
        "mod",
        "Pr",
    ]
)
_OUR_OWN = {  # what pylatexenc lacks, or writes in ASCII
    **dict.fromkeys([",", ";", ":", " ", "\n", "quad", "qquad"], " "),
    **dict.fromkeys(["!", "displaystyle", "textstyle", "limits", "nolimits", "nonumber"], ""),
    **dict.fromkeys(["vert", "lvert", "rvert", "mid"], "|"),
    **dict.fromkeys(["|", "Vert", "lVert", "rVert"], "‖"),
    **{character: character for character in "%$&#_{}"},
    **{"to": "→", "gets": "←", "implies": "⇒", "impliedby": "⇐", "iff": "⇔", "ne": "≠", "le": "≤", "ge": "≥"},
    **{"lt": "<", "gt": ">", "land": "∧", "lor": "∨", "neg": "¬", "lnot": "¬", "bmod": " mod ", "colon": ":"},
    **{"prime": "′", "degree": "°", "cdot": "·", "dots": "…", "ldots": "…", "setminus": "∖", "ast": "∗"},
    **{"triangle": "△", "checkmark": "✓"},
}


@lru_cache(maxsize=1024)
def symbol(command: str) -> str | None:
    if command in _OUR_OWN or not command.isalpha():
        return _OUR_OWN.get(command)
    from pylatexenc.latex2text import get_default_latex_context_db

    # pylatexenc's table is good, but its converter drops what it does not know, and brackets no fraction.
    known = get_default_latex_context_db().get_macro_spec(command)
    text = known.simplify_repl if known else None
    return text if isinstance(text, str) and len(text) == 1 and not text.isascii() else None


def in_alphabet(character: str, alphabet: str) -> str | None:
    if not character.isalnum():
        return character
    name = unicodedata.name(character, "").removeprefix("LATIN ").removeprefix("GREEK ").replace("LETTER ", "")
    for prefix in ("MATHEMATICAL ", ""):  # the best known, such as ℝ, are older than the rest
        with suppress(KeyError):
            return unicodedata.lookup(f"{prefix}{alphabet} {name}")
    return None
