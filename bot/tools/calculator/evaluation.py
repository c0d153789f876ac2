"""Evaluates the calculator's parsed steps on a stack."""

from collections.abc import Callable
from fractions import Fraction

from bot.domain.errors import ToolError
from bot.tools.calculator import quantities
from bot.tools.calculator.estimates import bounded
from bot.tools.calculator.functions import CONSTANTS, FUNCTIONS
from bot.tools.calculator.parser import Apply, Caveat, Step
from bot.tools.calculator.quantities import Quantity

_OPERATORS: dict[str, Callable[..., Quantity]] = {
    "+": quantities.add,
    "-": quantities.subtract,
    "*": quantities.multiply,
    "/": quantities.divide,
    "//": quantities.floor_divide,
    "mod": quantities.remainder,
    "^": quantities.power,
    "of": quantities.share_of,
    "negate": quantities.negate,
    "%": quantities.percent,
    "°": quantities.angle,
}


def evaluate(steps: list[Step]) -> tuple[Quantity, list[str]]:
    """Return the result of the steps, and the notes that were made on the way."""
    stack: list[Quantity] = []
    notes = []
    for step in steps:
        match step:
            case Fraction():
                stack.append(Quantity(bounded(step)))
            case Caveat(text):
                notes.append(text)
            case Apply(name, count):
                operands = [stack.pop() for _ in range(count)]
                result = _apply(name, operands[::-1])
                stack.append(result)
                notes.append(result.note)
    quantities.check_converted_once(stack[0])
    return stack[0], [note for note in notes if note]


def _apply(name: str, operands: list[Quantity]) -> Quantity:
    if name in CONSTANTS:
        return Quantity(CONSTANTS[name]())
    if name in FUNCTIONS:
        _check_count(name, len(operands))
    if name in _OPERATORS:
        return _OPERATORS[name](*operands)
    return quantities.call(name, *operands)


def _check_count(name: str, count: int) -> None:
    function = FUNCTIONS[name]
    if count < function.fewest:
        raise ToolError(f"{name}() has too few arguments: it needs {function.fewest}.")
    if count > function.most:
        raise ToolError(f"{name}() has too many arguments: it takes {function.most}. Write numbers without commas.")
