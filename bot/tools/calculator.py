"""Arithmetic as people and models write it. Nothing is handed to `eval`, and no number may grow without bound."""

import ast
import math
import operator
import re
from collections.abc import Callable
from typing import Any

from bot.domain.errors import ToolError

MAX_LENGTH = 2000
MAX_DIGITS = 4000
_TOO_LARGE = f"the number is too large (the limit is {MAX_DIGITS:,} digits)."
_SYMBOLS = str.maketrans(
    {"×": "*", "·": "*", "÷": "/", "−": "-", "–": "-", "^": "**", "π": " pi ", "²": "**2", "³": "**3"}
    | dict.fromkeys("$€£¥`", "")
)
_NUMBER = r"(?>(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)"  # atomic, or a long number backtracks for minutes
_OPERAND = rf"(?:{_NUMBER}|\w*\([^()]*\))"
_REWRITES = (
    (r"(?<![\w.])0+(?=\d)", ""),
    (r"(?<=[\d)])\s*x\s*(?=[\d(.-])", "*"),
    (r"\bmod\b", "%"),
    (rf"({_NUMBER})\s*%\s*of\b", r"(\1/100)*"),
    (rf"({_NUMBER})\s*%(?!\s*[\w(.])", r"(\1/100)"),
    (rf"({_NUMBER})\s*°", r"radians(\1)"),
    (rf"√\s*({_OPERAND}|\w+)", r"sqrt(\1)"),
    (rf"({_OPERAND})!", r"factorial(\1)"),
    (rf"(?<![\w.])({_NUMBER})\s*(?=[a-z(])", r"\1*"),  # 2pi, 3(4+5)
    (r"\)\s*(?=[\w(])", ")*"),
)


def _power(base: Any, exponent: Any) -> Any:
    if abs(base) > 1 and exponent * math.log10(abs(base)) > MAX_DIGITS:
        raise ToolError(_TOO_LARGE)
    return base**exponent


def _bounded(function: Callable[..., Any], largest: int) -> Callable[..., Any]:
    def call(*numbers: Any) -> Any:
        if any(number > largest for number in numbers):
            raise ToolError(_TOO_LARGE)
        return function(*(int(number) if number == int(number) else number for number in numbers))

    return call


def _round(number: Any, places: Any = 0) -> Any:
    return round(number, max(-MAX_DIGITS, min(places, MAX_DIGITS)))


_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FROM_MATH = (
    "sqrt cbrt exp log log2 log10 sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh "
    "degrees radians floor ceil trunc gcd lcm hypot"
)
_FUNCTIONS: dict[str, Callable[..., Any]] = {name: getattr(math, name) for name in _FROM_MATH.split()} | {
    "abs": abs,
    "min": min,
    "max": max,
    "ln": math.log,
    "pow": _power,
    "round": _round,
    "sum": lambda *numbers: sum(numbers),
    "mean": lambda *numbers: sum(numbers) / len(numbers),
    "factorial": _bounded(math.factorial, 2000),
    "comb": _bounded(math.comb, 20_000),
    "perm": _bounded(math.perm, 20_000),
}
_CONSTANTS = {"pi": math.pi, "e": math.e, "tau": math.tau}


def calculator(expression: str) -> str:
    """Work out an arithmetic expression: + - * / % ^ !, brackets, pi, e, and functions such as sqrt, ln, log10, sin."""
    if len(expression) > MAX_LENGTH:
        raise ToolError(f"the expression is longer than {MAX_LENGTH:,} characters.")
    try:
        value = _evaluate(ast.parse(_as_python(expression), mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError):
        raise ToolError("that is not an arithmetic expression.") from None
    except ZeroDivisionError:
        raise ToolError("division by zero.") from None
    except OverflowError:
        raise ToolError("the number is too large.") from None
    except (ValueError, TypeError) as error:
        raise ToolError(f"that cannot be worked out: {error}.") from None
    return str(value) if isinstance(value, int) else f"{value:.15g}"


def _as_python(expression: str) -> str:
    text = " ".join(expression.lower().translate(_SYMBOLS).replace("math.", "").split()).strip(" =?")
    if not re.search(r"(?:min|max|sum|mean|gcd|lcm|pow|round|comb|perm|hypot|atan2|log)\(", text):
        text = re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", text)  # elsewhere, a comma may part two arguments
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return text.strip()


def _evaluate(node: ast.expr) -> int | float:
    match node:
        case ast.Constant(value=int() | float() as number):
            value: Any = number
        case ast.Name(id=name) if name in _CONSTANTS:
            value = _CONSTANTS[name]
        case ast.UnaryOp(op=sign) if type(sign) in _OPERATORS:
            value = _OPERATORS[type(sign)](_evaluate(node.operand))
        case ast.BinOp(op=sign) if type(sign) in _OPERATORS:
            value = _OPERATORS[type(sign)](_evaluate(node.left), _evaluate(node.right))
        case ast.Call(func=ast.Name(id=name), keywords=[]) if name in _FUNCTIONS:
            listed = (item.elts if isinstance(item, ast.List) else [item] for item in node.args)
            value = _FUNCTIONS[name](*(_evaluate(item) for items in listed for item in items))
        case ast.Name(id=name) | ast.Call(func=ast.Name(id=name)):
            raise ToolError(f"`{name}` is unknown. The calculator has: {', '.join([*_CONSTANTS, *_FUNCTIONS])}.")
        case _:
            raise SyntaxError
    if isinstance(value, complex):
        raise ToolError("the result is not a real number.")
    if isinstance(value, int) and value.bit_length() > MAX_DIGITS * math.log2(10):
        raise ToolError(_TOO_LARGE)
    if isinstance(value, float) and not math.isfinite(value):
        raise OverflowError
    return value if isinstance(value, int) else float(value)
