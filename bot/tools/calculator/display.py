"""Formats a result: in full if it is a finite decimal, and otherwise so that it cannot pass for exact."""

from decimal import ROUND_HALF_UP, Context, Decimal, Inexact
from fractions import Fraction

from bot.tools.calculator.estimates import best
from bot.tools.calculator.limits import MAX_DIGITS
from bot.tools.calculator.quantities import Quantity, Unit

_FEWEST_DIGITS = 15
_MOST_DIGITS = 30
_LARGEST_WITH_DECIMALS = 10**12  # beyond it, too few decimals are left to show that more follow


def display(result: Quantity, notes: list[str]) -> str:
    value = best(result.value)
    exact = _exactly(value) if isinstance(result.value, Fraction) else None
    if exact is not None:
        text = _written(exact, is_scientific=exact.adjusted() < -4)
    else:
        rounded = _rounded(value)
        text = _written(rounded, is_scientific=not -4 <= rounded.adjusted() < _FEWEST_DIGITS - 1)
        if _ends_in_zero(rounded) or abs(value) >= _LARGEST_WITH_DECIMALS:
            notes = ["rounded", *notes]
    if result.unit is Unit.DEGREES:
        text += "°"
    return f"{text} ({'; '.join(dict.fromkeys(notes))})" if notes else text


def _exactly(value: Fraction) -> Decimal | None:
    context = Context(prec=MAX_DIGITS + 1)
    decimal = context.divide(value.numerator, value.denominator)
    return None if context.flags[Inexact] else decimal


def _rounded(value: Fraction) -> Decimal:
    """Round a value for display. Zeros at the end would look exact, so digits are added until another digit comes."""
    long = Context(prec=2 * _MOST_DIGITS).divide(value.numerator, value.denominator)
    candidates = [_to_digits(long, digits) for digits in range(_FEWEST_DIGITS, _MOST_DIGITS + 1)]
    return next((each for each in candidates if not _ends_in_zero(each)), candidates[0])


def _to_digits(number: Decimal, digits: int) -> Decimal:
    context = Context(prec=digits + 1, rounding=ROUND_HALF_UP)
    last_place = context.scaleb(1, number.adjusted() - digits + 1)
    return context.quantize(number, last_place)


def _ends_in_zero(number: Decimal) -> bool:
    return number.as_tuple().digits[-1] == 0


def _written(number: Decimal, *, is_scientific: bool) -> str:
    return f"{number:e}" if is_scientific else f"{number:f}"
