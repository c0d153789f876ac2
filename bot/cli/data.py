"""Implements the `backup` and `copy-to-postgres` commands, which copy the SQLite database."""

from pathlib import Path

from rich.progress import MofNCompleteColumn, Progress, TaskID

from bot.config.settings import Settings
from bot.domain.errors import SetupError
from bot.domain.rules import Shards
from bot.engines import encryption, sqlite_files
from bot.engines.encryption import SqliteFile
from bot.engines.urls import open_database, sqlite_path
from bot.store import transfer


def _existing_file(settings: Settings, if_postgres: str) -> Path:
    path = sqlite_path(settings.database_url)
    if path is None:
        raise SetupError(if_postgres)
    if not path.is_file():
        raise SetupError(f"There is no database at {path}. Run this in the bot's folder, or set DATABASE_URL.")
    return path


def back_up(settings: Settings, target: Path) -> None:
    path = _existing_file(
        settings, 'Back PostgreSQL up with its own tool: pg_dump --format=custom --file=FILE "$DATABASE_URL"'
    )
    live = {path.resolve().with_name(path.name + suffix) for suffix in ("", "-wal", "-shm")}
    if target.is_dir() or target.resolve() in live:
        raise SetupError(f"{target} is a folder, or the database itself. Name a file for the copy.")
    sqlite_files.copy(encryption.as_it_is(path, settings.database_keys), SqliteFile(target, settings.database_key))
    how = ", encrypted with DATABASE_KEY" if settings.database_key else ""
    print(f"Copied the database to {target} ({target.stat().st_size / 1e6:.1f} MB){how}.")


async def copy_to_postgres(settings: Settings, url: str) -> None:
    _existing_file(settings, "DATABASE_URL must still name the SQLite database. Change it after the copy.")
    if sqlite_path(url):
        raise SetupError("Give the target as postgresql://USER@HOST/NAME.")
    bars: dict[str, TaskID] = {}

    def report(table: str, copied: int, total: int) -> None:
        if table not in bars:
            bars[table] = progress.add_task(table, total=total)
        progress.update(bars[table], completed=copied)

    # Claiming every shard keeps a bot from writing to the source meanwhile.
    async with (
        open_database(settings.database_url, Shards(), settings.database_keys) as origin,
        open_database(url) as target,
    ):
        with Progress(*Progress.get_default_columns()[:2], MofNCompleteColumn()) as progress:
            await target.write(transfer.copy_from_sqlite, origin, report)
    print("Copied, and every table's count matches. Now set DATABASE_URL to the new database, and start the bot.")
    if settings.database_key:
        print("Unset DATABASE_KEY too, but keep it for the old file: PostgreSQL holds the data unencrypted.")
