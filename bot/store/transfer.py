"""Copies every table from a SQLite database into an empty database of any engine."""

from collections.abc import Callable

from bot.domain.errors import StorageError
from bot.store.database import Sql, placeholders
from bot.store.tables import TABLES


async def count(sql: Sql, table: str) -> int:
    return int((await sql.fetch(f"SELECT count(*) AS n FROM {table}"))[0]["n"])


async def copy_from_sqlite(target: Sql, source: Sql, progress: Callable[[str, int, int], None]) -> None:
    """Copy all tables. Run this as one write, so that the target gets everything or nothing."""
    for table in TABLES:
        if await count(target, table.name):
            raise StorageError(f"The target database already holds data (in {table.name}). Use an empty one.")
    for table in TABLES:
        await _copy_table(target, source, table.name, table.copy_batch, progress)


async def _copy_table(
    target: Sql, source: Sql, table: str, batch_size: int, progress: Callable[[str, int, int], None]
) -> None:
    columns = [row["name"] for row in await source.fetch(f"PRAGMA table_info({table})")]  # without generated ones
    listed = ", ".join(columns)
    total = await count(source, table)
    copied = 0
    position = 0
    batch = f"SELECT rowid AS at, {listed} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT ?"
    while rows := await source.fetch(batch, position, batch_size):
        values = ([row[column] for column in columns] for row in rows)
        await target.execute_many(f"INSERT INTO {table} ({listed}) VALUES {placeholders(columns)}", values)
        copied = copied + len(rows)
        position = rows[-1]["at"]
        progress(table, copied, total)
    if (arrived := await count(target, table)) != total:
        raise StorageError(f"{table} has {total} rows, but {arrived} arrived. Nothing was copied.")
