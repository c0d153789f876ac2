"""Reads `.env`, and lays the environment over it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from io import StringIO
from pathlib import Path

from dotenv.parser import Binding, parse_stream
from dotenv.variables import Variable, parse_variables

from bot.domain.errors import SetupError

ENV_FILE = Path(".env")
_NOT_UTF_8 = "This is not UTF-8. Save the whole file as UTF-8: Windows PowerShell's > and >> write UTF-16."
_NOT_A_SETTING = "This cannot be read. Write NAME=value on one line, with one pair of quotes or none."


@dataclass(frozen=True)
class Line:
    """One variable of the file. A quoted value may go on over more lines."""

    number: int
    spelling: str  # the name as it is written
    written: str | None = field(repr=False)  # the value before `${NAME}` is expanded, or None with no `=`
    value: str = field(repr=False)
    text: str = field(repr=False)

    @property
    def name(self) -> str:
        return bare(self.spelling).upper()


def environment() -> dict[str, str]:
    """Every variable that has a value, by its name in capitals."""
    return variables_of(read_lines())


def variables_of(lines: Sequence[Line]) -> dict[str, str]:
    in_file = {line.name: line.value for line in lines if line.value}
    return in_file | inherited_variables()


def inherited_variables() -> dict[str, str]:
    # Of two spellings, the one in capitals comes last, and so wins.
    pairs = sorted(os.environ.items(), reverse=True)
    return {name.upper(): bare(value) for name, value in pairs if bare(value)}


def read_lines() -> list[Line]:
    lines = []
    known = inherited_variables() | dict(os.environ)
    for binding in parse_stream(StringIO(_text())):
        _check(binding)
        if binding.key is None:
            continue
        value = _expand(binding.value or "", known)
        line = Line(_number(binding), binding.key, binding.value, bare(value), binding.original.string.strip())
        lines.append(line)
        if line.value:
            known[line.spelling] = value
            known[line.name] = value
    return lines


def line_error(number: int, problem: str) -> SetupError:
    """The error for one line. It never quotes a value, which may be a secret."""
    return SetupError(f"{ENV_FILE}, line {number}: {problem}")


def bare(value: str) -> str:
    # `docker run --env-file` passes quotes on as part of the value.
    return value.strip().strip("\"'").strip()


def _text() -> str:
    # A folder of this name is usually a virtual environment.
    if ENV_FILE.is_dir():
        return ""
    try:
        return ENV_FILE.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError as error:
        raise line_error(error.object.count(b"\n", 0, error.start) + 1, _NOT_UTF_8) from None
    except OSError as error:
        raise SetupError(f"Cannot read {ENV_FILE}: {error.strerror}.") from None


def _check(binding: Binding) -> None:
    if "\0" in binding.original.string:
        raise line_error(_number(binding), _NOT_UTF_8)
    if binding.error:
        raise line_error(_number(binding), _NOT_A_SETTING)
    # A name alone is how Docker is told to pass a variable on.
    if binding.key and binding.value is None and not binding.key.isidentifier():
        raise line_error(_number(binding), _NOT_A_SETTING)


def _number(binding: Binding) -> int:
    # The parser counts from the blank lines above.
    text = binding.original.string
    blank = text.removesuffix(text.lstrip())
    return binding.original.line + blank.count("\n")


def _expand(value: str, known: Mapping[str, str]) -> str:
    pieces = []
    for atom in parse_variables(value):
        if isinstance(atom, Variable) and atom.name not in known:
            atom = Variable(atom.name.upper(), atom.default)
        pieces.append(atom.resolve(known))
    return "".join(pieces)
