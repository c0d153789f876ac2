"""Provides what both engines need: finding migrations, and cleaning the arguments of queries."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from bot.domain.errors import SetupError
from bot.domain.text import clean

PATIENCE = 600  # seconds for which a locked or unreachable database is waited for
VERSION_TABLE = "CREATE TABLE IF NOT EXISTS schema_versions (version INTEGER PRIMARY KEY)"


@dataclass(frozen=True)
class Migration:
    """Holds the SQL that brings the schema to a version."""

    version: int
    script: str


def pending_migrations(engine: str, current: int) -> list[Migration]:
    """Return the migrations after version `current`.

    `0001_name.sql` is for every engine, and `0001_name.sqlite.sql` for just that one.
    """
    package = Path(__file__).parent.parent
    folder = package / "_migrations"  # in a wheel
    if not folder.is_dir():
        folder = package.parent / "migrations"
    paths = [path for path in sorted(folder.glob("*.sql")) if path.suffixes[:-1] in ([], [f".{engine}"])]
    migrations = [Migration(int(path.name[:4]), path.read_text(encoding="utf-8")) for path in paths]
    if current > migrations[-1].version:
        raise SetupError(
            f"The database is at version {current}, and this Threadwise knows only {migrations[-1].version}. "
            "Upgrade Threadwise, or restore a backup from before the upgrade."
        )
    return [migration for migration in migrations if migration.version > current]


def is_a_beginning(word: str) -> bool:
    """Tell whether a search for this word also finds longer words.

    One Latin letter does not, as it would find nearly everything.
    """
    last = re.findall(r"[^\W_]+", word)[-1:]
    return any(len(part) > 1 or not part.isascii() for part in last)


def storable(arguments: Iterable[object]) -> list[object]:
    return list(map(_storable, arguments))


def _storable(argument: object) -> object:
    if isinstance(argument, str):
        return clean(argument)
    if isinstance(argument, bool):
        return int(argument)
    return argument
