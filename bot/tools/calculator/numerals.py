"""Reads one written number, in any base and with any country's separators."""

import re
from fractions import Fraction

from bot.domain.errors import ToolError
from bot.tools.calculator.limits import MAX_ZEROS, TOO_LARGE, TOO_SMALL

PLAIN_FORM = "Write numbers with a decimal point and no thousands separators, as in 1234.5."


def _grouped(separator: str) -> str:
    western = rf"[1-9]\d{{0,2}}(?:{separator}\d{{3}})+"
    indian = rf"[1-9]\d?(?:{separator}\d\d)+{separator}\d{{3}}"
    return f"(?:{western}|{indian})"


_NEUTRALLY_GROUPED = "|".join([_grouped(" "), _grouped("'"), r"\d+(?:_\d+)*"])
_WITH_POINT = re.compile(rf"({_NEUTRALLY_GROUPED}|{_grouped(',')}|)(?:\.([\d_]*))?")
_WITH_COMMA = re.compile(rf"({_NEUTRALLY_GROUPED}|{_grouped('[.]')})(?:,(\d+))?")


def value_of(numeral: str) -> Fraction:
    """Return a numeral's exact value.

    Where both notations fit, as in 1,234 and 1.234, the point is the decimal mark.
    """
    if _has_base(numeral):
        return _in_base(numeral)
    value = _read(numeral, _WITH_POINT)
    if value is None:
        value = _read(numeral, _WITH_COMMA)
    if value is None:
        raise ToolError(f"the separators in `{numeral}` make no number. {PLAIN_FORM}")
    return value * _scale(numeral)


def is_number(numeral: str) -> bool:
    return _read(numeral, _WITH_POINT) is not None or _read(numeral, _WITH_COMMA) is not None


def needs_decimal_comma(numeral: str) -> bool:
    return _read(numeral, _WITH_POINT) is None and _read(numeral, _WITH_COMMA) is not None


def needs_decimal_point(numeral: str) -> bool:
    return _read(numeral, _WITH_COMMA) is None and _read(numeral, _WITH_POINT) is not None


def has_two_readings(numeral: str) -> bool:
    readings = {_read(numeral, _WITH_POINT), _read(numeral, _WITH_COMMA)}
    return len(readings - {None}) == 2


def _has_base(numeral: str) -> bool:
    return numeral.startswith(("0x", "0b", "0o"))


def _in_base(numeral: str) -> Fraction:
    try:
        return Fraction(int(numeral, 0))
    except ValueError:
        raise ToolError(f"`{numeral}` has a digit that its base lacks. For a product, write *.") from None


def _read(numeral: str, notation: re.Pattern[str]) -> Fraction | None:
    """Return the value before any exponent, or None if the numeral is not in this notation."""
    found = notation.fullmatch(numeral.partition("e")[0])
    if found is None:
        return None
    whole, decimals = (re.sub(r"\D", "", part) for part in found.groups(""))
    return Fraction(int(whole + decimals), 10 ** len(decimals))


def _scale(numeral: str) -> Fraction:
    exponent = int(numeral.partition("e")[2] or 0)
    if abs(exponent) > MAX_ZEROS:
        raise ToolError(TOO_LARGE if exponent > 0 else TOO_SMALL)
    return Fraction(10) ** exponent
