"""Reads `.env` with python-dotenv, and lays the environment over it.

Letter case does not matter in a name, and an empty value never cancels one that is set. `dotenv_values` would skip a
line that it cannot parse and hide a repeated one, so this module calls the two steps behind it.
"""

import os
import re
from collections.abc import Sequence
from io import StringIO
from pathlib import Path

from dotenv.main import resolve_variables
from dotenv.parser import Binding, Original, parse_stream

from bot.domain.errors import SetupError

ENV_FILE = Path(".env")
_NO_LINE = 0  # the line number of a variable from the environment
_REFERENCE = re.compile(r"\$\{\w+")
_NOT_UTF_8 = "This is not UTF-8. Save the whole file as UTF-8: Windows PowerShell's > and >> write UTF-16."
_UNREADABLE = "This cannot be read. Write NAME=value on one line, with one pair of quotes or none."


def environment() -> dict[str, str]:
    """Return every variable that has a value, by its name in capitals."""
    return variables_of([*read_env_file(), *read_environment()])


def variables_of(bindings: Sequence[Binding]) -> dict[str, str]:
    """Return the last value that each name is given, not counting empty ones."""
    return {name_of(binding): binding.value for binding in bindings if binding.value}


def read_env_file() -> list[Binding]:
    """Return the file's variables in order, with `${NAME}` expanded. Raises SetupError at an unreadable line."""
    bindings = list(parse_stream(StringIO(_text())))
    for binding in bindings:
        if "\0" in binding.original.string:
            raise error_at(binding, _NOT_UTF_8)
        # A name alone is how Docker is told to pass a variable on.
        if binding.error or (binding.key and binding.value is None and not binding.key.isidentifier()):
            raise error_at(binding, _UNREADABLE)
    return _expanded([binding for binding in bindings if binding.key])


def read_environment() -> list[Binding]:
    """Return the environment's variables in the same form as the file's, so that the same checks apply to both."""
    # Of two spellings, the one in capitals comes last, and so wins.
    pairs = sorted(os.environ.items(), reverse=True)
    return [
        Binding(name, bare(text), Original(f"{name}={text}", _NO_LINE), False) for name, text in pairs if bare(text)
    ]


def name_of(binding: Binding) -> str:
    return bare(binding.key or "").upper()


def is_in_file(binding: Binding) -> bool:
    return binding.original.line != _NO_LINE


def line_of(binding: Binding) -> int:
    """Return the number of the line on which a variable starts. The parser counts from the blank lines above that."""
    text = binding.original.string
    return binding.original.line + text.removesuffix(text.lstrip()).count("\n")


def place_of(binding: Binding) -> str:
    return f"{ENV_FILE}, line {line_of(binding)}" if is_in_file(binding) else "In the environment"


def error_at(binding: Binding, problem: str) -> SetupError:
    """Return the error for one variable. `problem` must never quote a value, which may be a secret."""
    return SetupError(f"{place_of(binding)}: {problem}")


def bare(value: str) -> str:
    """Strip spaces and enclosing quotes, which `docker run --env-file` passes on as part of a value."""
    value = value.strip()
    if enclosed := re.fullmatch(r"""(["'])((?:(?!\1).)*)\1""", value, re.DOTALL):
        return enclosed[2].strip()
    # A sentence may begin or end with a quotation. On a key or an address, a lone quote is a slip.
    return value if " " in value else value.strip("\"'")


def _text() -> str:
    # A folder of this name is usually a virtual environment.
    if ENV_FILE.is_dir():
        return ""
    try:
        return ENV_FILE.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError as error:
        number = error.object.count(b"\n", 0, error.start) + 1
        raise SetupError(f"{ENV_FILE}, line {number}: {_NOT_UTF_8}") from None
    except OSError as error:
        raise SetupError(f"Cannot read {ENV_FILE}: {error.strerror}.") from None


def _expanded(bindings: Sequence[Binding]) -> list[Binding]:
    # The library tells capitals from small letters, so it gets every name in capitals.
    pairs = [(name, value) for name, value in variables_of(read_environment()).items() if name not in os.environ]
    for index, binding in enumerate(bindings):
        if binding.value and bare(binding.value):
            value = _REFERENCE.sub(lambda found: found[0].upper(), binding.value)
            # Its answer has one value for each name, so each line goes in under a name of its own too.
            pairs += [(f"#{index}", value), (name_of(binding), value)]
    values = resolve_variables(pairs, override=True)
    return [binding._replace(value=bare(values.get(f"#{index}") or "")) for index, binding in enumerate(bindings)]
