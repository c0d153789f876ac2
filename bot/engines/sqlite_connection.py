"""Runs whole query functions on the thread of a SQLite connection.

A turn takes about 70 statements. Handing each to the thread and back would cost more than running it, and a busy event
loop would keep every transaction open, and all others waiting, for many of its rounds.
"""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextvars import copy_context
from dataclasses import dataclass

import aiosqlite

from bot.engines.common import is_a_beginning, storable
from bot.store.database import Row, Scan, SearchIndex, Sql, T

_INDEXED_BEGINNING = 4  # the longest `prefix` of the search indexes
_TOO_MANY_WORDS = 50


class SqliteConnection(aiosqlite.Connection):
    """Adds query functions and transactions to aiosqlite, which otherwise gives its thread one statement at a time."""

    async def run(self, query: Callable[[Sql], Awaitable[T]]) -> T:
        """Run a query function. If the caller is cancelled, it stops at its next statement."""
        sql = _BlockingSql(self._conn)
        try:
            result: T = await self._execute(copy_context().run, _complete, query, sql)  # type: ignore[no-untyped-call]
        except asyncio.CancelledError:
            sql.is_cancelled = True
            raise
        return result

    async def transact(self, query: Callable[[Sql], Awaitable[T]]) -> T:
        """Run a query function as one transaction, which is over by the time that this returns or raises."""

        async def transaction(sql: Sql) -> T:
            await sql.execute("BEGIN IMMEDIATE")
            result = await query(sql)
            await sql.execute("COMMIT")
            return result

        try:
            return await self.run(transaction)
        except BaseException:
            await self.rollback()
            raise


def _complete(query: Callable[[Sql], Awaitable[T]], sql: Sql) -> T:
    """Run a query function to its end with no event loop. None is needed, since `_BlockingSql` never suspends it."""
    try:
        query(sql).__await__().send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise RuntimeError("A query function may await nothing but its own connection.")


@dataclass
class _BlockingSql:
    """Implements `Sql` for one query function, on the connection's own thread."""

    _connection: sqlite3.Connection
    is_cancelled: bool = False

    async def fetch(self, query: str, *arguments: object) -> Sequence[Row]:
        return self._cursor().execute(query, storable(arguments)).fetchall()

    async def execute(self, query: str, *arguments: object) -> int:
        return self._cursor().execute(query, storable(arguments)).rowcount

    async def execute_many(self, query: str, rows: Iterable[Sequence[object]]) -> None:
        self._cursor().executemany(query, map(storable, rows))

    def _cursor(self) -> sqlite3.Cursor:
        if self.is_cancelled:
            raise asyncio.CancelledError
        return self._connection.cursor()

    async def scan(self, index: SearchIndex, words: Sequence[str], tags: Sequence[Sequence[str]]) -> Scan:
        columns = "{" + " ".join(index.columns) + " spaced}"
        terms = [f"{columns}: ({await self._as_query(index, word)})" for word in words]
        terms += [f"tags: ({' OR '.join(alternatives)})" for alternatives in tags]
        source = f"{index.name} CROSS JOIN {index.table} c ON c.id = {index.name}.rowid"
        return Scan(source, f"{index.name}.rowid", f"{index.name} MATCH ?", (" AND ".join(terms),))

    async def _as_query(self, index: SearchIndex, word: str) -> str:
        """Turn a word into an FTS5 query.

        A long prefix is expanded into whole words, because FTS5 gathers all the hits of a prefix first, but reads whole
        words only as far as it has to.
        """
        if not is_a_beginning(word):
            return _quoted(word)
        if len(word) > _INDEXED_BEGINNING and (whole := await self._words_beginning(index, word.lower())):
            return " OR ".join(map(_quoted, whole))
        return f"{_quoted(word)}*"

    async def _words_beginning(self, index: SearchIndex, beginning: str) -> list[str]:
        """Return the indexed words with this prefix.

        Returns none if there are many, or if the index spells the prefix otherwise.
        """
        # Only >= makes this table seek. With >, it would walk through every use of the word before.
        first_from = f"SELECT term FROM {index.name}_terms WHERE term >="
        query = f"""WITH RECURSIVE words (word) AS (
            SELECT ({first_from} ?1)
            UNION ALL SELECT ({first_from} word || ' ') FROM words WHERE instr(word, ?1) = 1 LIMIT ?2
        ) SELECT word FROM words WHERE instr(word, ?1) = 1"""
        found = [row["word"] for row in await self.fetch(query, beginning, _TOO_MANY_WORDS)]
        return found if len(found) < _TOO_MANY_WORDS else []


def _quoted(word: str) -> str:
    """Quote a word, so that nothing that a person types is FTS syntax."""
    return '"' + word.replace('"', '""') + '"'
