"""Copies everything from one database into an empty one, of any engine."""

from collections.abc import Callable

from bot.domain.errors import StorageError
from bot.store.database import Sql, placeholders

# A table comes after those that it refers to.
TABLES = (
    *("conversations", "messages", "attachments", "turns", "posts", "tool_calls", "call_files", "reviews"),
    *("log_entries", "preferences", "channels", "erasures", "facts", "servers", "suspensions", "usage"),
    *("notices", "leftovers", "quotes", "exchanges", "grants", "changes", "occasions", "spending"),
    *("layers", "drafts", "cases", "sources", "pages", "page_messages", "passages", "vectors", "notes"),
    *("verdicts", "departures"),
)
_WITH_FILES = ("attachments", "call_files")


async def count(sql: Sql, table: str) -> int:
    return int((await sql.fetch(f"SELECT count(*) AS n FROM {table}"))[0]["n"])


async def copy_from_sqlite(target: Sql, source: Sql, progress: Callable[[str, int, int], None]) -> None:
    """Run as one write, so that the target gets everything or nothing."""
    for table in TABLES:
        if await count(target, table):
            raise StorageError(f"The target database already holds data (in {table}). Use an empty one.")
    for table in TABLES:
        columns = [row["name"] for row in await source.fetch(f"PRAGMA table_info({table})")]  # none that is generated
        listed = ", ".join(columns)
        total = await count(source, table)
        copied = 0
        position = 0
        batch = f"SELECT rowid AS at, {listed} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT ?"
        while rows := await source.fetch(batch, position, 10 if table in _WITH_FILES else 500):
            values = ([row[column] for column in columns] for row in rows)
            await target.execute_many(f"INSERT INTO {table} ({listed}) VALUES {placeholders(columns)}", values)
            copied = copied + len(rows)
            position = rows[-1]["at"]
            progress(table, copied, total)
        if (arrived := await count(target, table)) != total:
            raise StorageError(f"{table} has {total} rows, but {arrived} arrived. Nothing was copied.")
