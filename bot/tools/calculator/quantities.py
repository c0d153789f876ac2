"""Applies the calculator's operators and functions to numbers that may be degrees or percentages."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from fractions import Fraction

from bot.domain.errors import ToolError
from bot.tools.calculator import arithmetic, functions
from bot.tools.calculator.arithmetic import ONE, ZERO
from bot.tools.calculator.estimates import Estimate, Real, best
from bot.tools.calculator.functions import FUNCTIONS

_TAKES_AN_ANGLE = ("sin", "cos", "tan")
_ROUNDS = ("floor", "ceil", "trunc", "round")
_COMPARES = ("abs", "min", "max", "sum", "mean")
_FULL_TURN = Fraction(63, 10)  # in radians, with a little to spare


class Unit(Enum):
    """Says what a number stands for, such as an angle or a percentage, where that changes how operators treat it."""

    PLAIN = auto()
    DEGREES = auto()  # 30°
    BARE_DEGREES = auto()  # degrees(x), which is plain except beside an angle
    PERCENT = auto()  # 5%, held as 0.05
    FACTOR = auto()  # 1 + 5%, to which further percentages simply add
    SCALED_PERCENT = auto()  # 2 * 5%, which may be a rate or an amount


@dataclass(frozen=True)
class Quantity:
    """Holds a number and its unit, with a note if the operation that gave it had to choose a convention."""

    value: Real
    unit: Unit = Unit.PLAIN
    note: str = ""


def percent(number: Quantity) -> Quantity:
    return Quantity(arithmetic.divide(number.value, Fraction(100)), Unit.PERCENT)


def angle(number: Quantity) -> Quantity:
    return Quantity(number.value, Unit.DEGREES)


def negate(number: Quantity) -> Quantity:
    return Quantity(arithmetic.negate(number.value), number.unit)


def add(left: Quantity, right: Quantity) -> Quantity:
    if right.unit is Unit.PERCENT:
        return _add_percentage(left, right.value)
    if Unit.DEGREES in (left.unit, right.unit):
        left = _as_angle(left)
        right = _as_angle(right)
        return Quantity(arithmetic.add(left.value, right.value), Unit.DEGREES, left.note or right.note)
    return Quantity(arithmetic.add(left.value, right.value))


def subtract(left: Quantity, right: Quantity) -> Quantity:
    return add(left, negate(right))


def multiply(left: Quantity, right: Quantity) -> Quantity:
    units = {left.unit, right.unit}
    if units == {Unit.DEGREES}:
        return _noting_radians(Quantity(arithmetic.multiply(_plain(left), _plain(right))), left)
    product = arithmetic.multiply(left.value, right.value)
    if Unit.DEGREES in units:
        return Quantity(product, Unit.DEGREES)
    if units == {Unit.PERCENT}:
        return Quantity(product, Unit.PERCENT)
    return Quantity(product, Unit.SCALED_PERCENT if Unit.PERCENT in units else Unit.PLAIN)


def share_of(rate: Quantity, whole: Quantity) -> Quantity:
    return Quantity(arithmetic.multiply(rate.value, whole.value), whole.unit)


def divide(left: Quantity, right: Quantity) -> Quantity:
    if right.unit is Unit.DEGREES and left.unit is not Unit.DEGREES:
        return _noting_radians(Quantity(arithmetic.divide(left.value, _plain(right))), right)
    unit = Unit.PLAIN if left.unit is right.unit else left.unit
    return Quantity(arithmetic.divide(left.value, right.value), unit)


def floor_divide(left: Quantity, right: Quantity) -> Quantity:
    quotient = divide(left, right)
    result = replace(quotient, value=arithmetic.floor_divide(quotient.value, ONE))
    if best(quotient.value) < 0 and result.value != quotient.value:
        return replace(result, note="// rounds down, not towards zero")
    return result


def remainder(left: Quantity, right: Quantity) -> Quantity:
    unit = Unit.PLAIN
    if Unit.DEGREES in (left.unit, right.unit):
        unit = Unit.DEGREES
        left = _as_angle(left)
        if isinstance(right.value, Estimate):  # in 370° mod 360, the exact divisor can only be degrees
            right = _as_angle(right)
    value = arithmetic.remainder(left.value, right.value)
    if value != ZERO and min(best(left.value), best(right.value)) < 0:
        return Quantity(value, unit, "a remainder takes the sign of the divisor")
    return Quantity(value, unit)


def power(base: Quantity, exponent: Quantity) -> Quantity:
    return call("pow", base, exponent)


def call(name: str, *arguments: Quantity) -> Quantity:
    apply = FUNCTIONS[name].apply
    first = arguments[0]
    if name in _ROUNDS and first.unit is Unit.DEGREES:
        return Quantity(apply(*(each.value for each in arguments)), Unit.DEGREES)
    if name in _COMPARES and any(each.unit is Unit.DEGREES for each in arguments):
        angles = [_as_angle(each) for each in arguments]
        return Quantity(apply(*(each.value for each in angles)), Unit.DEGREES, max(each.note for each in angles))
    if name == "radians" and first.unit is Unit.DEGREES:
        return Quantity(_plain(first))
    value = apply(*map(_plain, arguments))
    if name in _COMPARES and all(each.unit is Unit.PERCENT for each in arguments):
        return Quantity(value, Unit.PERCENT)
    if name == "degrees":
        return Quantity(value, Unit.BARE_DEGREES)
    if name in _TAKES_AN_ANGLE and _looks_like_degrees(first):
        return Quantity(value, note="the angle is read as radians; for degrees, write °")
    if name in _TAKES_AN_ANGLE:
        return Quantity(value)
    if name == "log" and len(arguments) == 1:
        return Quantity(value, note="log is the natural logarithm; for base ten, write log10")
    return _noting_radians(Quantity(value), *arguments)


def check_converted_once(number: Quantity) -> None:
    """Refuse an angle that is converted twice: 30° * pi/180 means radians, but would be half a degree."""
    if number.unit is not Unit.DEGREES or isinstance(number.value, Fraction):
        return
    if isinstance(functions.degrees(number.value), Fraction):
        raise ToolError("an angle with ° times pi is ambiguous. To convert it, write radians(x); or leave out the °.")


def _add_percentage(left: Quantity, rate: Real) -> Quantity:
    if left.unit is Unit.SCALED_PERCENT:
        raise ToolError("a percentage added to a product with one is ambiguous. Write a * (1 + b%), or use decimals.")
    if left.unit in (Unit.PERCENT, Unit.FACTOR):
        return Quantity(arithmetic.add(left.value, rate), left.unit)
    factor = arithmetic.add(ONE, rate)
    if left.unit is Unit.PLAIN and left.value == ONE:
        return Quantity(factor, Unit.FACTOR)
    return Quantity(arithmetic.multiply(left.value, factor), left.unit)


def _as_angle(number: Quantity) -> Quantity:
    """Read a number that stands beside degrees as an angle. pi/2 and asin(0.5) are radians, but 45 could be either."""
    if number.unit in (Unit.DEGREES, Unit.BARE_DEGREES) or number.value == ZERO:
        return angle(number)
    if isinstance(number.value, Fraction) or abs(best(number.value)) > _FULL_TURN:
        raise ToolError("a number without ° beside one with it is ambiguous. Write x°, or degrees(x)° for radians.")
    return Quantity(functions.degrees(number.value), Unit.DEGREES, "a number without ° is read as radians")


def _plain(number: Quantity) -> Real:
    check_converted_once(number)
    return functions.radians(number.value) if number.unit is Unit.DEGREES else number.value


def _noting_radians(result: Quantity, *operands: Quantity) -> Quantity:
    if any(each.unit is Unit.DEGREES for each in operands):
        return replace(result, note="degrees were converted to radians")
    return result


def _looks_like_degrees(number: Quantity) -> bool:
    """Tell whether an angle is exact and more than a full turn, and so was probably meant in degrees."""
    return number.unit is not Unit.DEGREES and isinstance(number.value, Fraction) and abs(number.value) > _FULL_TURN
