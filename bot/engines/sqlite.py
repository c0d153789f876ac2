"""Implements the database on SQLite, with one connection that writes and a few that read without waiting for it."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from typing import Concatenate

from bot.domain.keys import Keys
from bot.domain.rules import Shards
from bot.engines import secure_delete, sqlite_files
from bot.engines.common import PATIENCE
from bot.engines.encryption import SqliteFile
from bot.engines.ranking import ranked
from bot.engines.sqlite_connection import SqliteConnection
from bot.store.database import P, Sql, T

log = logging.getLogger(__name__)
_READERS = 3
_MERGE_PAGES = 200
_REST = 20  # so merges that are not urgent take up a twentieth of the time at most
_PRAGMAS = (
    "PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA cache_size = -1000;"
)


class Sqlite:
    """Implements `Database` on a SQLite file, and waits while another program has locked it."""

    def __init__(self, file: SqliteFile, writer: SqliteConnection, readers: Sequence[SqliteConnection]) -> None:
        self._file = file
        self._writer = writer
        self._writing = asyncio.Lock()
        self._merging = asyncio.Lock()
        self._merge_began = 0.0
        self._rested_at = 0.0
        self._readers: asyncio.LifoQueue[SqliteConnection] = asyncio.LifoQueue(len(readers))
        for reader in readers:
            self._readers.put_nowait(reader)

    async def read(self, query: Callable[Concatenate[Sql, P], Awaitable[T]], /, *args: P.args, **kw: P.kwargs) -> T:
        async with self._reader() as reader:
            return await self._patiently(lambda: reader.run(lambda sql: query(sql, *args, **kw)))

    async def write(self, query: Callable[Concatenate[Sql, P], Awaitable[T]], /, *args: P.args, **kw: P.kwargs) -> T:
        async with self._writing:
            return await self._patiently(lambda: self._writer.transact(lambda sql: query(sql, *args, **kw)))

    async def write_durably(
        self, query: Callable[Concatenate[Sql, P], Awaitable[T]], /, *args: P.args, **kw: P.kwargs
    ) -> T:
        async with self._writing:
            try:
                await self._writer.execute("PRAGMA synchronous = FULL")
                return await self._patiently(lambda: self._writer.transact(lambda sql: query(sql, *args, **kw)))
            finally:
                await self._writer.execute("PRAGMA synchronous = NORMAL")

    write_alone = write_durably  # SQLite has one writer at a time

    async def rank(self, terms: Sequence[str], source_ids: Collection[int], limit: int) -> dict[int, float]:
        async with self._reader() as reader:
            return await self._patiently(lambda: ranked(reader, terms, source_ids, limit))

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
                (row,) = await self._patiently(lambda: self._writer.execute_fetchall("PRAGMA wal_checkpoint(TRUNCATE)"))
            if not row["busy"]:
                return
            await asyncio.sleep(1)
        log.warning("A long reader keeps erased data in the database's journal until the next checkpoint.")

    @asynccontextmanager
    async def _reader(self) -> AsyncIterator[SqliteConnection]:
        reader = await self._readers.get()
        try:
            yield reader
        finally:
            self._readers.put_nowait(reader)

    async def _merge(self, index: str) -> None:
        """Merge an index's segments, which removes deleted words from it. Small steps let other writes in between."""

        async def step(sql: Sql, pages: int) -> bool:
            before = self._writer.total_changes
            await sql.execute(f"INSERT INTO {index} ({index}, rank) VALUES ('merge', ?)", pages)
            return self._writer.total_changes - before > 1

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
                connection = SqliteConnection(partial(file.connect, timeout=1), 64)
                await stack.enter_async_context(connection)
                connection.row_factory = file.driver.Row
                await connection.executescript(_PRAGMAS)
                connections.append(connection)
        yield Sqlite(file, connections[0], connections[1:])
