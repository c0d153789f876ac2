"""Implements the calculator's basic operations, which are exact wherever their operands allow."""

import math
from fractions import Fraction

from bot.domain.errors import ToolError
from bot.tools.calculator.estimates import ORDINARY_DIGITS, UNSURE, Estimate, Real, best, bounded, estimate, stepped
from bot.tools.calculator.limits import MAX_DIGITS, MAX_ZEROS, TOO_LARGE, TOO_SMALL

ZERO = Fraction(0)
ONE = Fraction(1)
HALF = Fraction(1, 2)
_MAX_EXACT_ROOT = 64


def negate(number: Real) -> Real:
    if isinstance(number, Estimate):
        return Estimate(-number.coarse, -number.fine, number.is_extreme)
    return -number


def absolute(number: Real) -> Real:
    return negate(number) if best(number) < 0 else number


def add(left: Real, right: Real) -> Real:
    if isinstance(left, Fraction) and isinstance(right, Fraction):
        return bounded(left + right)
    return estimate("fadd", left, right)


def subtract(left: Real, right: Real) -> Real:
    return add(left, negate(right))


def multiply(left: Real, right: Real) -> Real:
    if isinstance(left, Fraction) and isinstance(right, Fraction):
        return bounded(left * right)
    if ZERO in (left, right):
        return ZERO
    return estimate("fmul", left, right)


def divide(left: Real, right: Real) -> Real:
    if right == ZERO:
        raise ToolError("division by zero.")
    if isinstance(right, Fraction):
        return multiply(left, 1 / right)
    if left == ZERO:
        return ZERO
    return estimate("fdiv", left, right)


def floor_divide(left: Real, right: Real) -> Real:
    if isinstance(left, Fraction) and isinstance(right, Fraction) and right:
        return bounded(Fraction(left // right))
    return stepped(math.floor, divide(left, right))


def remainder(left: Real, right: Real) -> Real:
    return subtract(left, multiply(right, floor_divide(left, right)))


def power(base: Real, exponent: Real) -> Real:
    if exponent == ZERO or base == ONE:
        return ONE
    if base == ZERO:
        return ZERO if best(exponent) > 0 else divide(ONE, ZERO)
    if best(base) < 0:
        return _power_of_negative(base, exponent)
    digits = best(exponent) * Fraction(log10(best(base)))
    if digits > MAX_DIGITS + 1:
        raise ToolError(TOO_LARGE)
    if digits < -MAX_ZEROS - 1:
        raise ToolError(TOO_SMALL)
    if abs(best(exponent)) > 10**ORDINARY_DIGITS:
        raise ToolError(UNSURE)
    if isinstance(base, Fraction) and isinstance(exponent, Fraction) and (exact := _exact_power(base, exponent)):
        return bounded(exact)
    return estimate("power", base, exponent, is_extreme=abs(digits) > ORDINARY_DIGITS)


def log10(number: Fraction) -> float:
    """Return the rough decimal logarithm of a positive number of any size."""
    if HALF < number < 2:
        return math.log1p(number - 1) / math.log(10)
    return math.log10(number.numerator) - math.log10(number.denominator)


def _power_of_negative(base: Real, exponent: Real) -> Real:
    if not isinstance(exponent, Fraction) or exponent.denominator != 1:
        raise ToolError("a root or a fractional power of a negative number is not real. For a cube root, use cbrt.")
    size = power(negate(base), exponent)
    return negate(size) if exponent % 2 else size


def _exact_power(base: Fraction, exponent: Fraction) -> Fraction | None:
    """Return the power as a fraction, or None if the power is irrational or too long."""
    degree = exponent.denominator
    length = abs(exponent) * Fraction(math.log10(max(base.numerator, base.denominator)))
    if degree > _MAX_EXACT_ROOT or length > MAX_DIGITS + 1:
        return None
    root = Fraction(_whole_root(base.numerator, degree), _whole_root(base.denominator, degree))
    return root**exponent.numerator if root**degree == base else None


def _whole_root(number: int, degree: int) -> int:
    """Return the root rounded down, found by Newton's method from above."""
    root = 1 << (number.bit_length() // degree + 1)
    while root**degree > number:
        root = ((degree - 1) * root + number // root ** (degree - 1)) // degree
    return root
