"""Implements the database on SQLite, with one connection that writes and a few that read without waiting for it."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Concatenate

import aiosqlite

from bot.domain.keys import Keys
from bot.domain.rules import Shards
from bot.engines import secure_delete, sqlite_files
from bot.engines.common import PATIENCE, is_a_beginning, storable
from bot.engines.encryption import SqliteFile
from bot.engines.ranking import ranked
from bot.store.database import P, Row, Scan, SearchIndex, Sql, T

log = logging.getLogger(__name__)
_READERS = 3
_INDEXED_BEGINNING = 4  # the longest `prefix` of the search indexes
_TOO_MANY_WORDS = 50
_MERGE_PAGES = 200
_REST = 20  # so merges that are not urgent take up a twentieth of the time at most
_PRAGMAS = (
    "PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA cache_size = -1000;"
)


@dataclass(frozen=True)
class _Connection:
    """Implements `Sql` on one aiosqlite connection."""

    raw: aiosqlite.Connection

    async def fetch(self, query: str, *arguments: object) -> Sequence[Row]:
        return list(await self.raw.execute_fetchall(query, storable(arguments)))

    async def execute(self, query: str, *arguments: object) -> int:
        return (await self.raw.execute(query, storable(arguments))).rowcount

    async def execute_many(self, query: str, rows: Iterable[Sequence[object]]) -> None:
        await self.raw.executemany(query, map(storable, rows))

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


class Sqlite:
    """Implements `Database` on a SQLite file, and waits while another program has locked it."""

    def __init__(self, file: SqliteFile, writer: _Connection, readers: Sequence[_Connection]) -> None:
        self._file = file
        self._writer = writer
        self._writing = asyncio.Lock()
        self._merging = asyncio.Lock()
        self._merge_began = 0.0
        self._rested_at = 0.0
        self._readers: asyncio.LifoQueue[_Connection] = asyncio.LifoQueue(len(readers))
        for reader in readers:
            self._readers.put_nowait(reader)

    async def read(self, query: Callable[Concatenate[Sql, P], Awaitable[T]], /, *args: P.args, **kw: P.kwargs) -> T:
        async with self._reader() as reader:
            return await self._patiently(lambda: query(reader, *args, **kw))

    async def write(self, query: Callable[Concatenate[Sql, P], Awaitable[T]], /, *args: P.args, **kw: P.kwargs) -> T:
        async with self._writing:
            return await self._patiently(lambda: self._transaction(query, *args, **kw))

    async def write_durably(
        self, query: Callable[Concatenate[Sql, P], Awaitable[T]], /, *args: P.args, **kw: P.kwargs
    ) -> T:
        async with self._writing:
            try:
                await self._writer.execute("PRAGMA synchronous = FULL")
                return await self._patiently(lambda: self._transaction(query, *args, **kw))
            finally:
                await self._writer.execute("PRAGMA synchronous = NORMAL")

    write_alone = write_durably  # SQLite has one writer at a time

    async def _transaction(
        self, query: Callable[Concatenate[Sql, P], Awaitable[T]], /, *args: P.args, **kw: P.kwargs
    ) -> T:
        try:
            await self._writer.execute("BEGIN IMMEDIATE")
            result = await query(self._writer, *args, **kw)
            await self._writer.raw.commit()
        except BaseException:
            await self._writer.raw.rollback()
            raise
        return result

    async def rank(self, terms: Sequence[str], source_ids: Collection[int], limit: int) -> dict[int, float]:
        async with self._reader() as reader:
            return await self._patiently(lambda: ranked(reader.raw, terms, source_ids, limit))

    async def scrub(self, *, urgent: bool = True) -> None:
        if not (urgent and self._file.deletes_securely):
            await self._merge_indexes(urgent=urgent)
        await self.empty_journal()

    async def _merge_indexes(self, *, urgent: bool) -> None:
        asked_at = time.monotonic()
        if not urgent:
            await asyncio.sleep(self._rested_at - asked_at)
        async with self._merging:
            if self._merge_began < asked_at:  # one merge serves all who have waited for it
                self._merge_began = began = time.monotonic()
                for index in secure_delete.INDEXES:
                    await self._merge(index)
                self._rested_at = began + _REST * (time.monotonic() - began)

    async def empty_journal(self) -> None:
        for _ in range(30):
            async with self._writing:
                (row,) = await self._patiently(lambda: self._writer.fetch("PRAGMA wal_checkpoint(TRUNCATE)"))
            if not row["busy"]:
                return
            await asyncio.sleep(1)
        log.warning("A long reader keeps erased data in the database's journal until the next checkpoint.")

    @asynccontextmanager
    async def _reader(self) -> AsyncIterator[_Connection]:
        reader = await self._readers.get()
        try:
            yield reader
        finally:
            self._readers.put_nowait(reader)

    async def _merge(self, index: str) -> None:
        """Merge an index's segments, which removes deleted words from it. Small steps let other writes in between."""

        async def step(sql: Sql, pages: int) -> bool:
            before = self._writer.raw.total_changes
            await sql.execute(f"INSERT INTO {index} ({index}, rank) VALUES ('merge', ?)", pages)
            return self._writer.raw.total_changes - before > 1

        pages = -_MERGE_PAGES  # a negative number starts a merge of everything, and a positive one goes on with it
        while await self.write(step, pages):
            pages = _MERGE_PAGES

    async def hold_shards(self) -> None:
        await asyncio.Event().wait()  # a file lock lasts as long as its process

    async def _patiently(self, attempt: Callable[[], Awaitable[T]]) -> T:
        deadline = time.monotonic() + PATIENCE
        with _explained(self._file):
            while True:
                try:
                    return await attempt()
                except self._file.driver.OperationalError as error:
                    if (
                        getattr(error, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY
                        or time.monotonic() > deadline
                    ):
                        raise
                    log.warning("Another program has locked the database. Waiting for it.")
                    await asyncio.sleep(0.1)


@contextmanager
def _explained(file: SqliteFile) -> Iterator[None]:
    try:
        yield
    except file.driver.Error as error:
        explanation = sqlite_files.explain(error, file.path)
        if explanation is None:
            raise
        raise explanation from error


@asynccontextmanager
async def open_sqlite(path: Path, shards: Shards | None, keys: Keys) -> AsyncIterator[Sqlite]:
    async with AsyncExitStack() as stack:
        with _explained(SqliteFile(path, keys.current)):
            await asyncio.to_thread(sqlite_files.create, path)
            if shards:
                stack.enter_context(await asyncio.to_thread(sqlite_files.claim, path, shards))
            file = await asyncio.to_thread(sqlite_files.prepare, path, keys)
            connections = []
            for _ in range(1 + _READERS):
                raw = await stack.enter_async_context(aiosqlite.Connection(partial(file.connect, timeout=1), 64))
                raw.row_factory = file.driver.Row
                await raw.executescript(_PRAGMAS)
                connections.append(_Connection(raw))
        yield Sqlite(file, connections[0], connections[1:])
