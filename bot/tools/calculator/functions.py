"""Implements the functions and constants that an expression can name, for numbers without units."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial, reduce

from bot.domain.errors import ToolError
from bot.tools.calculator import arithmetic
from bot.tools.calculator.arithmetic import HALF, ONE, ZERO, absolute, add, divide, multiply, negate, power
from bot.tools.calculator.estimates import ORDINARY_DIGITS, Real, best, bounded, estimate, stepped
from bot.tools.calculator.limits import MAX_DIGITS, MAX_LENGTH, MAX_ZEROS, TOO_LARGE

_MANY = MAX_LENGTH
_MAX_FACTORIAL = 2000
_MAX_PRODUCT_DIGITS = 50_000  # of the product that a binomial coefficient is reduced from


@dataclass(frozen=True)
class Function:
    """Pairs one of the calculator's functions with the number of arguments that it takes."""

    apply: Callable[..., Real]
    fewest: int = 1
    most: int = 1


def takes_several(name: str) -> bool:
    """Tell whether a function takes several arguments. `ln` so seldom gets a base that ln(2,5) is one number."""
    return name in FUNCTIONS and name != "ln" and FUNCTIONS[name].most > 1


def pi() -> Real:
    return estimate("pi")


def radians(angle: Real) -> Real:
    return multiply(divide(angle, Fraction(180)), pi())


def degrees(angle: Real) -> Real:
    return divide(multiply(angle, Fraction(180)), pi())


def _whole(number: Real) -> int:
    if not isinstance(number, Fraction) or number.denominator != 1:
        raise ToolError("factorial, comb, perm, gcd, lcm and the places of round take whole numbers only.")
    return number.numerator


def _count(number: Real) -> int:
    if best(number) < 0:
        raise ToolError("factorial, comb and perm take no negative numbers.")
    return _whole(number)


def _factorial(number: Real) -> Real:
    if _count(number) > _MAX_FACTORIAL:
        raise ToolError(TOO_LARGE)
    return bounded(Fraction(math.factorial(_count(number))))


def _choices(count: Callable[[int, int], int], total: int, chosen: int) -> Real:
    if not 0 <= chosen <= total:
        return ZERO
    if total > 1 and chosen > _MAX_PRODUCT_DIGITS / math.log10(total):
        raise ToolError(TOO_LARGE)
    return bounded(Fraction(count(total, chosen)))


def _comb(total: Real, chosen: Real) -> Real:
    left_over = _count(total) - _count(chosen)
    return _choices(math.comb, _count(total), min(_count(chosen), left_over))


def _perm(total: Real, chosen: Real | None = None) -> Real:
    if chosen is None:
        return _factorial(total)
    return _choices(math.perm, _count(total), _count(chosen))


def _fold_whole(combine: Callable[[int, int], int], first: Real, *others: Real) -> Real:
    result = absolute(Fraction(_whole(first)))
    for number in others:
        result = bounded(Fraction(combine(_whole(result), _whole(number))))
    return result


def _round(number: Real, places: Real = ZERO) -> Real:
    """Round a number with halves going away from zero, as at school."""
    scale = Fraction(10) ** max(-MAX_DIGITS - 2, min(_whole(places), MAX_ZEROS + MAX_DIGITS))
    size = stepped(lambda value: math.floor(value * scale + HALF) / scale, absolute(number))
    return negate(size) if best(number) < 0 else size


def _sum(*numbers: Real) -> Real:
    return reduce(add, numbers)


def _cbrt(number: Real) -> Real:
    size = power(absolute(number), Fraction(1, 3))
    return negate(size) if best(number) < 0 else size


def _log(number: Real, base: Real | None = None) -> Real:
    if best(number) <= 0:
        raise ToolError("only a positive number has a logarithm.")
    if base is None:
        return estimate("ln", number)
    if best(base) <= 0 or base == ONE:
        raise ToolError("the base of a logarithm must be positive, and not 1.")
    result = divide(_log(number), _log(base))
    nearest = Fraction(round(best(result)))
    if isinstance(number, Fraction) and abs(best(result) - nearest) < 1e-40 and power(base, nearest) == number:
        return nearest
    return result


def _tan(angle: Real) -> Real:
    cosine = estimate("cos", angle)
    if cosine == ZERO:
        raise ToolError("the tangent has no value at 90°, or at any odd multiple of it.")
    return divide(estimate("sin", angle), cosine)


def _hyperbolic(name: str, number: Real) -> Real:
    if abs(best(number)) > 3 * MAX_DIGITS:
        raise ToolError(TOO_LARGE)
    return estimate(name, number)


def _tanh(number: Real) -> Real:
    """Return the hyperbolic tangent. For a large argument it is closer to ±1 than any noise, and yet not ±1."""
    return estimate("tanh", number, is_extreme=abs(best(number)) > ORDINARY_DIGITS)


def _limited(name: str, accepts: Callable[[Fraction], bool], domain: str) -> Function:
    def apply(number: Real) -> Real:
        if not accepts(best(number)):
            raise ToolError(f"{name} takes only numbers {domain}.")
        return estimate(name, number)

    return Function(apply)


CONSTANTS: dict[str, Callable[[], Real]] = {
    "pi": pi,
    "e": partial(estimate, "e"),
    "tau": lambda: multiply(Fraction(2), pi()),
}
FUNCTIONS = {
    "sqrt": Function(lambda number: power(number, HALF)),
    "cbrt": Function(_cbrt),
    "pow": Function(power, 2, 2),
    "exp": Function(lambda exponent: power(estimate("e"), exponent)),
    "ln": Function(_log, 1, 2),
    "log": Function(_log, 1, 2),
    "log2": Function(partial(_log, base=Fraction(2))),
    "log10": Function(partial(_log, base=Fraction(10))),
    "sin": Function(partial(estimate, "sin")),
    "cos": Function(partial(estimate, "cos")),
    "tan": Function(_tan),
    "asin": _limited("asin", lambda number: abs(number) <= 1, "from -1 to 1"),
    "acos": _limited("acos", lambda number: abs(number) <= 1, "from -1 to 1"),
    "atan": Function(partial(estimate, "atan")),
    "atan2": Function(partial(estimate, "atan2"), 2, 2),
    "sinh": Function(partial(_hyperbolic, "sinh")),
    "cosh": Function(partial(_hyperbolic, "cosh")),
    "tanh": Function(_tanh),
    "asinh": Function(partial(estimate, "asinh")),
    "acosh": _limited("acosh", lambda number: number >= 1, "from 1 up"),
    "atanh": _limited("atanh", lambda number: abs(number) < 1, "strictly between -1 and 1"),
    "degrees": Function(degrees),
    "radians": Function(radians),
    "abs": Function(absolute),
    "floor": Function(partial(stepped, math.floor)),
    "ceil": Function(partial(stepped, math.ceil)),
    "trunc": Function(partial(stepped, math.trunc)),
    "round": Function(_round, 1, 2),
    "mod": Function(arithmetic.remainder, 2, 2),
    "min": Function(lambda *numbers: min(numbers, key=best), 1, _MANY),
    "max": Function(lambda *numbers: max(numbers, key=best), 1, _MANY),
    "sum": Function(_sum, 1, _MANY),
    "mean": Function(lambda *numbers: divide(_sum(*numbers), Fraction(len(numbers))), 1, _MANY),
    "hypot": Function(lambda *sides: power(_sum(*map(multiply, sides, sides)), HALF), 1, _MANY),
    "gcd": Function(partial(_fold_whole, math.gcd), 1, _MANY),
    "lcm": Function(partial(_fold_whole, math.lcm), 1, _MANY),
    "factorial": Function(_factorial),
    "comb": Function(_comb, 2, 2),
    "perm": Function(_perm, 1, 2),
}
