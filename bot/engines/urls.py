"""Picks the engine for a DATABASE_URL."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path

from bot.domain.errors import SetupError
from bot.domain.keys import NO_KEYS, Keys
from bot.domain.rules import Shards
from bot.engines.sqlite import open_sqlite
from bot.store.database import Database


def sqlite_path(url: str) -> Path | None:
    """Return the file that the URL names, or None if it names a PostgreSQL database."""
    scheme, separator, rest = url.partition("://")
    if not separator:
        return Path(url).expanduser()
    if scheme in ("sqlite", "sqlite+aiosqlite") and rest.removeprefix("/") not in ("", ":memory:"):
        return Path(rest.removeprefix("/")).expanduser()
    if scheme in ("postgresql", "postgres"):
        return None
    raise SetupError("DATABASE_URL must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME.")


def open_database(
    url: str, shards: Shards | None = None, keys: Keys = NO_KEYS
) -> AbstractAsyncContextManager[Database]:
    """Connect and migrate. With `shards`, no other process serves them for as long as the database is open."""
    if path := sqlite_path(url):
        return open_sqlite(path, shards, keys)
    if keys.current:
        raise SetupError("DATABASE_KEY encrypts only SQLite. Unset it, and encrypt the disk of the PostgreSQL server.")
    try:
        from bot.engines.postgres import open_postgres
    except ImportError:
        raise SetupError('PostgreSQL needs an extra. In the project\'s folder: pip install ".[postgres]"') from None
    return open_postgres(url, shards)
