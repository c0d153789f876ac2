"""Provides the `calculator` tool, which works out arithmetic as people and models write it, and never uses `eval`.

The calculator is frozen. Notation that it does not know gets a clear error, and none is to be added: the `python` tool
does the rest. Change this package only to turn a wrong number into the right one, or into an error.
"""

from bot.domain.errors import ToolError


def calculator(expression: str) -> str:
    """Work out an arithmetic expression: + - * / % ^ !, brackets, pi, e, and functions such as sqrt, ln, log10, sin."""
    # These are imported on first use, which keeps the bot small until then.
    from bot.tools.calculator.display import display
    from bot.tools.calculator.evaluation import evaluate
    from bot.tools.calculator.limits import MAX_LENGTH, start_clock
    from bot.tools.calculator.parser import parse
    from bot.tools.calculator.separators import notes_on_commas, settle_separators
    from bot.tools.calculator.tokens import tokenize

    if len(expression) > MAX_LENGTH:
        raise ToolError(f"the expression is longer than {MAX_LENGTH:,} characters.")
    start_clock()
    tokens = settle_separators(tokenize(expression))
    result, notes = evaluate(parse(tokens))
    return display(result, [*notes_on_commas(tokens), *notes])
