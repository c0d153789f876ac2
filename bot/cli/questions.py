"""Asks the owner questions in the terminal, for `setup`."""

import sys
from collections.abc import Sequence

from rich.console import Console
from rich.prompt import Prompt

from bot.config.env_file import bare

console = Console(highlight=False, soft_wrap=True)


def choose(question: str, options: Sequence[str]) -> int:
    numbers = _show_numbered(options)
    return int(Prompt.ask(f"   {question}", choices=numbers, show_choices=False, default="1")) - 1


def choose_several(question: str, options: Sequence[str]) -> list[str]:
    """Return the options whose numbers the owner types, in that order."""
    numbers = _show_numbered(options)
    while True:
        typed = Prompt.ask(f"   {question}", default="1").replace(",", " ").split()
        if typed and set(typed) <= set(numbers):
            return [options[int(number) - 1] for number in dict.fromkeys(typed)]
        complain(f"Give numbers from 1 to {len(options)}, with commas between.")


def _show_numbered(options: Sequence[str]) -> list[str]:
    for number, option in enumerate(options, 1):
        console.print(f"   {number:>2}  {option}", markup=False)
    return [str(number) for number in range(1, len(options) + 1)]


def ask(label: str, default: str) -> str:
    return bare(Prompt.ask(label, default=default, show_default=bool(default)))


def ask_optional(label: str, current: str) -> str:
    """Ask for a setting that may stay empty. Enter keeps the current value, and `none` removes it."""
    typed = ask(f"{label} ({'Enter keeps it, and none removes it' if current else 'Enter skips'})", current)
    return "" if typed.lower() == "none" else typed


def secret(label: str, current: str) -> str:
    hint = "Enter keeps the present one" if current else "it stays unseen"
    return bare(Prompt.ask(f"{label} ({hint})", password=sys.stdin.isatty())) or current


def complain(error: object) -> None:
    console.print(f"   {error}", style="red", markup=False)
