"""Stops the start at a mistake in `.env` or the environment that would lose a limit which the owner meant to set.

A limit is lost if it is written but comes to nothing, if it has two values, or if its name is misspelled. The
environment gets the same checks as the file, because that is how Docker passes the file on.
"""

import re
from collections.abc import Collection, Mapping, Sequence

from dotenv.parser import Binding
from pydantic import ValidationError

from bot.config.env_file import error_at, is_in_file, line_of, name_of, place_of
from bot.config.names import LIMITS, NAMES, closest_variable
from bot.config.settings import Settings
from bot.config.vendors import BUILT_IN_TOOLS, tool_names

_ANY_LIMIT = "|".join(LIMITS)
_LIMIT_ON_A_LATER_LINE = re.compile(rf"\n[ \t]*(?:export +)?({_ANY_LIMIT}) *=", re.IGNORECASE)
_LIMIT_WITHIN_A_LINE = re.compile(rf"(?<![_?&])({_ANY_LIMIT})=")  # but not in a longer name, or in an address
_ONLY_SEPARATORS = re.compile(r"""[\s,"']+""")
_ALSO_OTHER_PROGRAMS = ("DB_KEY", "RETENTION", "CATCH_UP", "TOOL")  # too short to tell whose they are
_VALUES_OF_TOOLS = (*BUILT_IN_TOOLS, "chart", "remember", "remind", "read_channel", "search_messages", "none")
_GIVE_A_VALUE = "Give it a value, or leave nothing after the `=`."


def check_limits(bindings: Sequence[Binding], env: Mapping[str, str]) -> None:
    """Raise SetupError if a limit is written but comes to nothing, or has two different values."""
    first: dict[tuple[str, bool], Binding] = {}
    for binding in bindings:
        if problem := _lost_limit(binding, env):
            raise error_at(binding, problem)
        name = name_of(binding)
        if name in LIMITS and binding.value:
            other = first.setdefault((name, is_in_file(binding)), binding)  # the environment may overrule the file
            if _meaning(name, binding.value) != _meaning(name, other.value or ""):
                where = f"on line {line_of(other)}" if is_in_file(other) else f"as {other.key}"
                raise error_at(binding, f"{name} has another value {where}. Keep only one.")


def check_names(bindings: Sequence[Binding], env: Mapping[str, str], used: Collection[str]) -> tuple[str, ...]:
    """Raise SetupError at a near miss of an unset limit's name, and return warnings about other near misses.

    `used` has the variables that the config file names, which are no mistakes.
    """
    warnings = []
    file_text = "".join(binding.original.string for binding in bindings if is_in_file(binding)).upper()
    for binding in bindings:
        name = name_of(binding)
        if name in NAMES or name in used or not (meant := closest_variable(name)):
            continue
        shown = ascii(name)[1:-1]  # so that an invisible character shows
        if meant in LIMITS and meant not in env:
            problem = f"{shown} is close to {meant}, which is unset."
            if is_in_file(binding) or name not in _ALSO_OTHER_PROGRAMS:
                raise error_at(binding, f"{problem} Rename it, or set {meant} too.")
            warnings.append(f"{place_of(binding)}: {problem} Did you mean that?")
        elif is_in_file(binding) and "${" + name + "}" not in file_text:
            warnings.append(f"{place_of(binding)}: {shown} is not a setting. Did you mean {meant}?")
    return tuple(warnings)


def _lost_limit(binding: Binding, env: Mapping[str, str]) -> str | None:
    """Say how a limit that is written in this variable's text comes to nothing, if one does."""
    name, value = name_of(binding), binding.value or ""
    _, equals, written = binding.original.string.strip().partition("=")
    for found in _LIMIT_ON_A_LATER_LINE.finditer(written):
        limit = found[1].upper()
        if is_in_file(binding):
            number = line_of(binding) + written.count("\n", 0, found.end())
            return f"A quote is left open, and swallows {limit} on line {number}. Close it."
        if limit not in env:
            return f"A quote is left open in {name}, and swallows {limit}. Close it."
    # `echo >>` joins two lines if the file does not end in a line break. Other programs' values may hold anything.
    if is_in_file(binding) or name in NAMES:
        for limit in _LIMIT_WITHIN_A_LINE.findall(value.partition("\n")[0]):
            if limit not in env:
                holder = "another variable's value" if is_in_file(binding) else f"the value of {name}"
                return f"{limit} is inside {holder}. Give it a line of its own."
    # Unlike an id, a tool on a line of its own passes for a variable's name.
    if not equals and name.lower() in _VALUES_OF_TOOLS:
        return "This is a value with no name. Write it on the same line as its NAME=."
    if name in LIMITS and _ONLY_SEPARATORS.fullmatch(value):
        return f"{name} holds only separators. {_GIVE_A_VALUE}"
    if name in LIMITS and name not in env and "${" in written.partition(" #")[0]:
        return f"{name} names a variable that is not set above it. {_GIVE_A_VALUE}"
    return None


def _meaning(limit: str, text: str) -> object:
    """Return a limit's value in a form that compares equal however it is spelled, as with `yes` and `true`."""
    if limit == "TOOLS":
        return set(tool_names(text))
    try:
        value = getattr(Settings.of({limit: text}), limit.lower())
    except ValidationError:
        return text
    return set(value) if isinstance(value, tuple) else value
