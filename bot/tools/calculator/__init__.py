"""Arithmetic as people and models write it: the right number or a clear error. Nothing is handed to `eval`."""

from bot.domain.errors import ToolError
from bot.tools.calculator.display import display
from bot.tools.calculator.evaluation import evaluate
from bot.tools.calculator.limits import MAX_LENGTH, start_clock
from bot.tools.calculator.parser import parse
from bot.tools.calculator.separators import notes_on_commas, settle_separators
from bot.tools.calculator.tokens import tokenize


def calculator(expression: str) -> str:
    """Work out an arithmetic expression: + - * / % ^ !, brackets, pi, e, and functions such as sqrt, ln, log10, sin."""
    if len(expression) > MAX_LENGTH:
        raise ToolError(f"the expression is longer than {MAX_LENGTH:,} characters.")
    start_clock()
    tokens = settle_separators(tokenize(expression))
    result, notes = evaluate(parse(tokens))
    return display(result, [*notes_on_commas(tokens), *notes])
