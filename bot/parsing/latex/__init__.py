"""Finds the LaTeX formulas in a model's Markdown, and makes them readable.

An unconvertible formula is shown as code.
"""

import re
from functools import lru_cache

_FORMULA = re.compile(
    r"""(?=[`~h$\\])(?:
      ```.*?(?:```|\Z) | ^~~~.*?(?:^~~~|\Z) | ``[^\n]+?`` | `[^`\n]+` | https?://\S+ | \\[\\$]
    | \\\( (?P<inline>(?:\\[^()]|[^`\\]){1,1000}+) \\\)
    | \\\[ (?P<bracketed>(?:\\[^\[\]]|[^`\\]){1,3000}+) \\\]
    | \$\$ (?P<display>(?:\\[^$]|\\\$(?!\$)|[^`$\\]){1,3000}+) \$\$(?!\d)
    | (?P<environment>\\begin\{(?P<name>[a-zA-Z]{1,20}\*?)\}
        (?:(?!\\begin\{(?P=name)\})[^`]){1,3000}? \\end\{(?P=name)\})
    | (?<![A-Za-z\d$]) \$ (?P<dollars>(?:\\[^\n]|[^`$\n\\]){1,500}+) \$(?![\d$]|(?!th\b)[A-Za-z])
    | (?=.{0,330}+\Z)
      (?P<unfinished>(?:\\[(\[]|\$\$|\\begin\{|\$(?=[^$\s]{0,20}\\))(?:(?!\n\n)[^`]){0,300}\Z|\\\Z)
    )""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_COMMAND = re.compile(r"\\[A-Za-z]{2}|\\[%$]")
_OPERATION = re.compile(r"[=^_+<>]")
_WORD = re.compile(r"[^\W\d_]{4}|(?<![^\s(])[a-z]{2,}\s+[^\s=+*/<>^-]|^\s+[a-z]{2,3}\s+$|[^\W\x00-\u03ff]")
_MARKDOWN = re.compile(r"[*_~`]|\|(?=\|)|(?<=\|)\||^[>#]", re.MULTILINE)


def with_readable_maths(text: str, *, final: bool = True) -> str:
    """Convert the formulas in a text. Unless the text is `final`, an unfinished formula at its end is held back."""

    def replace(found: re.Match[str]) -> str:
        if found["unfinished"]:
            return found[0] if final else ""
        source = found["inline"] or found["bracketed"] or found["display"] or found["environment"] or found["dollars"]
        return _readable(source.strip()) if source and _is_maths(source, found) else found[0]

    return _FORMULA.sub(replace, text) if "\\" in text or "$" in text else text


def _is_maths(source: str, found: re.Match[str]) -> bool:
    """Tell whether a match is a formula, and not two prices, a shell's variables, or escaped brackets."""
    if not source.strip() or (found["dollars"] and source[0].isspace() != source[-1].isspace()):
        return False
    if _COMMAND.search(source):
        return True
    if found["bracketed"] or (found["dollars"] and source[0].isspace()):
        return bool(_OPERATION.search(source)) and not _WORD.search(source)
    if found["dollars"]:
        return not _WORD.search(source) and source[-1] not in "-–/(,="
    return bool(_OPERATION.search(source)) or not _WORD.search(source)


@lru_cache(maxsize=1024)
def _readable(source: str) -> str:
    from bot.parsing.latex.formulas import Unconvertible, in_unicode  # on first use, as most bots never see a formula

    try:
        return _MARKDOWN.sub(r"\\\g<0>", in_unicode(source))
    except (Unconvertible, RecursionError):
        return f"\n```latex\n{source}\n```\n" if "\n" in source else f"`{source}`"
