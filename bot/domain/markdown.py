"""Finds the code in a Markdown text, so that other processing can leave it as it was typed."""

import re
from collections.abc import Callable

# A longer fence can hold shorter ones. Each branch begins with a plain backtick, which keeps the search fast.
CODE = re.compile(r"`(`{3,20})[^`\n]*\n.*?(?:`\1|\Z)|```.*?(?:```|\Z)|``[^\n]+?``|`[^`\n]+`", re.DOTALL)
_CODE_OR_TILDES = re.compile(rf"{CODE.pattern}|\n *(~{{3,}}).*?(?:\n *\2|\Z)", re.DOTALL)
_LIST_ITEM = re.compile(r" *(?:[-*+•]|\w{1,3}[.)]) +")
_INDENT = 4


def outside_code(text: str, change: Callable[[str], str]) -> str:
    pieces = []
    end = 0
    for code in CODE.finditer(text):
        pieces += [change(text[end : code.start()]), code[0]]
        end = code.end()
    return "".join([*pieces, change(text[end:])])


def without_code(text: str) -> str:
    return CODE.sub(" code ", text)


def prose_of(text: str) -> str:
    """Returns a text without its code, including the forms that only a model writes: between tildes, or indented."""
    text = _CODE_OR_TILDES.sub("… ", f"\n{text}").expandtabs(_INDENT)
    if "\n" + " " * _INDENT not in text:
        return text
    kept = []
    margin = 0  # of the text of the list item that a line may continue
    in_paragraph = False
    for line in text.split("\n"):
        indent = len(line) - len(line.lstrip())
        if not line.strip():
            in_paragraph = False
            continue
        if item := _LIST_ITEM.match(line):
            margin = item.end()
        elif not in_paragraph:
            if indent >= margin + _INDENT:
                continue
            margin = min(margin, indent)
        in_paragraph = True
        kept.append(line)
    return "\n".join(kept)
