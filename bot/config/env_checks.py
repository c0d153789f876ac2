"""Finds the slips in `.env` that would leave the bot without a limit that its owner meant to set."""

import re
from collections.abc import Collection, Mapping, Sequence

from pydantic import ValidationError

from bot.config.env_file import ENV_FILE, Line, inherited_variables, line_error
from bot.config.names import LIMITS, NAMES, meant_by
from bot.config.settings import Settings
from bot.config.vendors import BUILT_IN_TOOLS, tool_names
from bot.domain.errors import SetupError

_ONLY_SEPARATORS = re.compile(r"""[\s,"']+""")
_ALSO_OTHER_PROGRAMS = ("DB_KEY", "RETENTION", "CATCH_UP", "TOOL")  # too short to tell whose they are
_EMPTY_LIMIT = "Give it a value, or leave nothing after the `=`."


def check_limits(lines: Sequence[Line], env: Mapping[str, str]) -> None:
    for line in lines:
        _check_for_swallowed_limit(line)
        if limit := _limit_inside((line.written or "").partition("\n")[0], env):
            raise line_error(line.number, f"{limit} is inside another variable's value. Give it a line of its own.")
        # Unlike an id, a tool on a line of its own passes for a variable's name.
        if line.written is None and line.name.lower() in (*BUILT_IN_TOOLS, "chart", "remember", "none"):
            raise line_error(line.number, "This is a value with no name. Write it on the same line as its NAME=.")
    for name in NAMES:
        if limit := _limit_inside(env.get(name, ""), env):
            raise SetupError(f"{limit} is inside the value of {name}, in the environment. Give it a line of its own.")
    for limit in LIMITS:
        own_lines = [line for line in lines if line.name == limit]
        _check_for_nothing(limit, own_lines, env)
        _check_for_two_values([line for line in own_lines if line.value])


def check_names(lines: Sequence[Line], env: Mapping[str, str], used: Collection[str]) -> tuple[str, ...]:
    """Stops at a near miss of an unset limit, and returns warnings of the others. `used` are the config file's."""
    known = {*NAMES, *used}
    unset_limits = set(LIMITS) - set(env)
    warnings = []
    for line in lines:
        if line.name in known or not (meant := meant_by(line.name)):
            continue
        name = ascii(line.name)[1:-1]  # so that an invisible character shows
        if meant in unset_limits:
            raise line_error(line.number, f"{name} is close to {meant}, which is unset. Rename it, or set {meant} too.")
        if not _is_referred_to(line.name, lines):
            warnings.append(f"{ENV_FILE}, line {line.number}: {name} is not a setting. Did you mean {meant}?")
    # Docker passes the file on as the environment, where it is mixed with everyone's variables.
    for name in sorted(set(inherited_variables()) - known):
        if (meant := meant_by(name)) not in unset_limits:
            continue
        problem = f"{ascii(name)[1:-1]}, in the environment, is close to {meant}, which is unset."
        if name not in _ALSO_OTHER_PROGRAMS:
            raise SetupError(f"{problem} Rename it, or set {meant} too.")
        warnings.append(f"{problem} Did you mean that?")
    return tuple(warnings)


def _check_for_swallowed_limit(line: Line) -> None:
    for number, text in enumerate(line.text.split("\n")[1:], line.number + 1):
        name, equals, _ = text.strip().removeprefix("export ").partition("=")
        if equals and not name.startswith("#") and (limit := meant_by(name)) in LIMITS:
            raise line_error(line.number, f"A quote is left open, and swallows {limit} on line {number}. Close it.")


def _limit_inside(value: str, env: Mapping[str, str]) -> str | None:
    """Find an unset limit within a value. `echo >>` joins two lines if the file does not end in a line break."""
    # After one of these characters it is a part of a longer name, or of an address.
    return next((limit for limit in LIMITS if limit not in env and re.search(rf"(?<![_?&]){limit}=", value)), None)


def _check_for_nothing(limit: str, lines: Sequence[Line], env: Mapping[str, str]) -> None:
    for line in lines:
        if _ONLY_SEPARATORS.fullmatch(line.value):
            raise line_error(line.number, f"{limit} holds only separators. {_EMPTY_LIMIT}")
        if limit not in env and "${" in (line.written or ""):
            raise line_error(line.number, f"{limit} names a variable that is not set above it. {_EMPTY_LIMIT}")
    if _ONLY_SEPARATORS.fullmatch(env.get(limit, "")):
        raise SetupError(f"{limit}, in the environment, holds only separators. {_EMPTY_LIMIT}")


def _check_for_two_values(lines: Sequence[Line]) -> None:
    for line in lines[1:]:
        if _meaning(line) != _meaning(lines[0]):
            raise line_error(line.number, f"{line.name} has another value on line {lines[0].number}. Keep only one.")


def _meaning(line: Line) -> object:
    if line.name == "TOOLS":
        return set(tool_names(line.value))
    try:
        settings = Settings.of({line.name: line.value})
    except ValidationError:
        return line.value
    value = getattr(settings, line.name.lower())
    return set(value) if isinstance(value, tuple) else value


def _is_referred_to(name: str, lines: Sequence[Line]) -> bool:
    return any("${" + name + "}" in (line.written or "").upper() for line in lines)
