"""Decides whether a comma between digits belongs to a number or parts two arguments, and refuses to guess."""

import re
from dataclasses import dataclass, field

from bot.domain.errors import ToolError
from bot.tools.calculator import numerals
from bot.tools.calculator.functions import takes_several
from bot.tools.calculator.numerals import PLAIN_FORM
from bot.tools.calculator.tokens import END, Kind, Token

_COMMA = Token(Kind.SYMBOL, ",")


@dataclass(frozen=True)
class _Call:
    """Holds the tokens between a function's brackets, less any nested calls. The top level is a call with no name."""

    name: str
    tokens: list[Token] = field(default_factory=list)
    separators: set[str] = field(default_factory=set)  # of "," ", " and ";"

    @property
    def is_parted_by_commas(self) -> bool:
        return takes_several(self.name) and ";" not in self.separators


def settle_separators(tokens: list[Token]) -> list[Token]:
    """Return the tokens with each numeral standing for exactly one number."""
    placed = list(zip(tokens, _calls_around(tokens), strict=True))
    has_decimal_commas = any(
        token.kind is Kind.NUMERAL and not call.is_parted_by_commas and numerals.needs_decimal_comma(token.text)
        for token, call in placed
    )
    settled = []
    for token, call in placed:
        if token.kind is Kind.NUMERAL and call.is_parted_by_commas:
            _check_arguments(token.text, call, has_decimal_commas)
            settled += _as_arguments(token)
        else:
            settled.append(token)
    _check_one_notation(_numerals(settled))
    return settled


def notes_on_commas(tokens: list[Token]) -> list[str]:
    """Return notes on how ambiguous commas were read: 3,141 is a little over three in much of the world."""
    written = _numerals(tokens)
    if any(map(numerals.needs_decimal_point, written)):
        return []
    doubtful = (text for text in written if "," in text and numerals.has_two_readings(text))
    if all(text.endswith(",000") for text in doubtful):
        return []
    return ["a comma before three digits is read as a thousands separator"]


def _numerals(tokens: list[Token]) -> list[str]:
    return [token.text for token in tokens if token.kind is Kind.NUMERAL]


def _calls_around(tokens: list[Token]) -> list[_Call]:
    """Return the innermost call around each token."""
    open_calls = [_Call("")]
    calls = []
    for before, token, after in zip([END, *tokens], tokens, [*tokens[1:], END], strict=False):
        call = open_calls[-1]
        calls.append(call)
        if token.text == "(" and (before.kind is Kind.NAME or before.text == "mod"):
            open_calls.append(_Call(before.text))
        elif token.text in ("(", "["):
            open_calls.append(call)
        elif token.text in (")", "]") and len(open_calls) > 1:
            open_calls.pop()
        elif token.text == "," and after.after_space:
            call.separators.add(", ")
        elif token.text in (",", ";"):
            call.separators.add(token.text)
        else:
            call.tokens.append(token)
    return calls


def _check_arguments(numeral: str, call: _Call, has_decimal_commas: bool) -> None:
    is_alone = len(call.tokens) == 1
    is_spaced_list = is_alone and " " in numeral and " 0" not in numeral  # sum(100 200)
    has_padded_group = re.search(r",0\d", numeral)  # nobody writes an argument as 000
    is_idle_rounding = is_alone and call.name == "round" and "." not in numeral  # round(2,5)
    suggests_one_number = has_decimal_commas or is_idle_rounding or ", " in call.separators
    may_be_one_number = "," in numeral and numerals.is_number(numeral)
    if is_spaced_list or has_padded_group or (may_be_one_number and suggests_one_number):
        raise ToolError(
            f"`{numeral}` is ambiguous in {call.name}(): it may be one number or several. "
            f"{PLAIN_FORM} Put a comma and a space between arguments."
        )


def _as_arguments(numeral: Token) -> list[Token]:
    first, *others = numeral.text.split(",")
    tokens = [Token(Kind.NUMERAL, first, numeral.after_space)]
    for text in others:
        tokens += [_COMMA, Token(Kind.NUMERAL, text)]
    return tokens


def _check_one_notation(written: list[str]) -> None:
    example = next(filter(numerals.needs_decimal_comma, written), None)
    doubtful = next(filter(numerals.has_two_readings, written), None)
    if example and doubtful:
        raise ToolError(f"`{doubtful}` is ambiguous beside `{example}`: it may be thousands or decimals. {PLAIN_FORM}")
