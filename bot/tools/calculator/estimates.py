"""Computes with numbers that no fraction can hold, such as sqrt(2).

Each number is worked out at two precisions, and the digits in which the two differ are rounding noise.
"""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from bot.domain.errors import ToolError
from bot.tools.calculator.limits import MAX_DIGITS, MAX_ZEROS, TOO_LARGE, TOO_SMALL, check_clock

ORDINARY_DIGITS = 100
UNSURE = "that cannot be worked out reliably, as rounding would decide the result. Simplify the expression first."

_COARSE_DIGITS = 300
_FINE_DIGITS = 600
_AGREEMENT = Fraction(1, 10**40)  # more digits than are ever shown
_EXACT_PLACES = 2 * ORDINARY_DIGITS
_NOISE = Fraction(1, 10**450)  # above the fine rounding, and below what ordinary numbers can differ by
_NUDGE = 1 + Fraction(1, 2**930)  # a little more than the coarse rounding
_ORDINARY = 10**ORDINARY_DIGITS
_LARGEST = 10 ** (MAX_DIGITS + 1)
_SMALLEST = Fraction(1, 10**MAX_ZEROS)
_MPMATH_LOCK = threading.Lock()  # its precision and its caches are global


@dataclass(frozen=True)
class Estimate:
    """Holds an inexact number at a coarse and a fine precision. An estimate is never zero."""

    coarse: Fraction
    fine: Fraction
    is_extreme: bool  # made from numbers so long, large or small that a true difference may look like noise


Real = Fraction | Estimate


def estimate(function: str, *operands: Real, is_extreme: bool = False) -> Real:
    """Apply the mpmath function of this name. A result that only noise parts from a short decimal is that decimal."""
    estimates = [_as_estimate(operand) for operand in operands]
    fine = _call(function, [each.fine for each in estimates], _FINE_DIGITS)
    _check_limits(fine)
    is_extreme = is_extreme or abs(fine) > _ORDINARY or any(each.is_extreme for each in estimates)
    decimal = round(fine, _EXACT_PLACES)
    if not is_extreme and abs(fine - decimal) < _NOISE:
        return decimal
    coarse = _call(function, [each.coarse for each in estimates], _COARSE_DIGITS)
    if abs(fine - coarse) >= abs(fine) * _AGREEMENT:
        raise ToolError(UNSURE)
    if is_extreme or abs(fine) * _ORDINARY < 1:
        return _extreme(coarse, fine)
    return Estimate(coarse, fine, is_extreme=False)


def bounded(exact: Fraction) -> Real:
    """Return the fraction, or an estimate of it if it has too many digits to go on with."""
    _check_limits(exact)
    if max(abs(exact.numerator), exact.denominator) < _LARGEST:
        return exact
    return estimate("mpf", exact)


def best(number: Real) -> Fraction:
    return number.fine if isinstance(number, Estimate) else number


def stepped(step: Callable[[Fraction], Fraction | int], number: Real) -> Real:
    """Apply a function with jumps, such as floor, unless noise could put the number on either side of one."""
    if isinstance(number, Fraction):
        return bounded(Fraction(step(number)))
    noise = abs(number.fine - number.coarse)
    result = step(number.fine - noise)
    if result != step(number.fine + noise):
        raise ToolError(UNSURE)
    return bounded(Fraction(result))


def _as_estimate(number: Real) -> Estimate:
    if isinstance(number, Estimate):
        return number
    if max(abs(number.numerator), number.denominator) > _ORDINARY:
        return _extreme(number, number)
    return Estimate(number, number, is_extreme=False)


def _extreme(coarse: Fraction, fine: Fraction) -> Estimate:
    """Make the estimate of an extreme calculation, nudged so that its two precisions cannot agree by accident.

    Both may lose the same digits, as in 1 + 1e-900.
    """
    return Estimate(coarse * _NUDGE, fine, is_extreme=True)


def _check_limits(number: Fraction) -> None:
    """Check a new number against the calculator's limits. Every number that is made passes through here."""
    check_clock()
    if abs(number) >= _LARGEST:
        raise ToolError(TOO_LARGE)
    if 0 < abs(number) < _SMALLEST:
        raise ToolError(TOO_SMALL)


def _in_binary(number: Fraction, bits: int) -> tuple[int, int]:
    """Return a mantissa and an exponent, because mpmath is slow to take in a long denominator itself."""
    exponent = number.numerator.bit_length() - number.denominator.bit_length() - 2 * bits
    return round(number / Fraction(2) ** exponent), exponent


def _call(function: str, arguments: Sequence[Fraction], digits: int) -> Fraction:
    import mpmath

    with _MPMATH_LOCK, mpmath.workdps(digits):
        values = [mpmath.mpf(_in_binary(each, mpmath.mp.prec)) for each in arguments]
        result = +getattr(mpmath, function)(*values)
        # Callers check the domain and the size, so only rounding can have left them.
        if not isinstance(result, mpmath.mpf) or not mpmath.isfinite(result):
            raise ToolError(UNSURE)
        if result and abs(mpmath.mag(result)) > 8 * MAX_ZEROS:
            raise ToolError(UNSURE)
        mantissa, exponent = abs(result).man_exp
        size = int(mantissa) * Fraction(2) ** int(exponent)
        return -size if result < 0 else size
