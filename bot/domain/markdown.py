"""Code in a Markdown text, which is left as it was typed."""

import re
from collections.abc import Callable

CODE = re.compile(r"(```.*?(?:```|\Z)|``[^\n]+?``|`[^`\n]+`)", re.DOTALL)


def outside_code(text: str, change: Callable[[str], str]) -> str:
    pieces = CODE.split(text)
    pieces[::2] = map(change, pieces[::2])
    return "".join(pieces)


def without_code(text: str) -> str:
    return CODE.sub(" code ", text)
