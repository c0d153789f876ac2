"""Copies every table from a SQLite database into an empty PostgreSQL one."""

from collections.abc import Callable, Sequence

from bot.domain.errors import StorageError
from bot.store.database import Database, Row, Sql, placeholders
from bot.store.tables import TABLES


async def count(sql: Sql, table: str) -> int:
    return int((await sql.fetch(f"SELECT count(*) AS n FROM {table}"))[0]["n"])


async def copy_from_sqlite(target: Sql, source: Database, progress: Callable[[str, int, int], None]) -> None:
    """Copy all tables. Run this as one write, so that the target gets everything or nothing."""
    for table in TABLES:
        if await count(target, table.name):
            raise StorageError(f"The target database already holds data (in {table.name}). Use an empty one.")
    for table in TABLES:
        await _copy_table(target, source, table.name, table.copy_batch, progress)


async def _copy_table(
    target: Sql, source: Database, table: str, batch_size: int, progress: Callable[[str, int, int], None]
) -> None:
    columns = await source.read(_columns, table)
    listed = ", ".join(columns)
    total = await source.read(count, table)
    copied = 0
    position = 0
    while rows := await source.read(_rows_after, table, listed, position, batch_size):
        values = ([row[column] for column in columns] for row in rows)
        await target.execute_many(f"INSERT INTO {table} ({listed}) VALUES {placeholders(columns)}", values)
        copied = copied + len(rows)
        position = rows[-1]["at"]
        progress(table, copied, total)
    if (arrived := await count(target, table)) != total:
        raise StorageError(f"{table} has {total} rows, but {arrived} arrived. Nothing was copied.")


async def _columns(sql: Sql, table: str) -> list[str]:
    """Return the names of a table's columns, without the generated ones."""
    return [row["name"] for row in await sql.fetch(f"PRAGMA table_info({table})")]


async def _rows_after(sql: Sql, table: str, columns: str, position: int, limit: int) -> Sequence[Row]:
    query = f"SELECT rowid AS at, {columns} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT ?"
    return await sql.fetch(query, position, limit)
