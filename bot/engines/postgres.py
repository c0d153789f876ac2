"""Implements the database on PostgreSQL.

Only the connection that holds the shards' locks writes. So a process that has lost its shards cannot store a message,
and therefore does not answer it.
"""

import asyncio
import itertools
import logging
import re
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Sequence
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import Concatenate

import asyncpg

from bot.domain.errors import DiskFault, SetupError, StorageError
from bot.domain.rules import Shards
from bot.engines.common import PATIENCE, VERSION_TABLE, is_a_beginning, pending_migrations, storable
from bot.engines.ranking import Mirror
from bot.store.database import P, Row, Scan, SearchIndex, Sql, T

log = logging.getLogger(__name__)
_NAME = f"threadwise {secrets.token_hex(4)}"
_READERS = 3
_LOCK_SPACE = 0x7477_0000  # a shard's lock is (this + the shard count, its id); the count 0 is for migrations
_STANDBY_DELAY = 3  # after an outage, the shards' holder gets this long to come back first
_QUERY = "CAST(CAST(? AS TEXT) AS tsquery)"
_PAIRS = "SELECT pairs_in(?) AS pairs"
_OUTAGE = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.TooManyConnectionsError,
    asyncpg.TransactionRollbackError,
)
# So that the server notices a holder whose machine has vanished, and frees its shards.
_KEEPALIVES = {"tcp_keepalives_idle": "10", "tcp_keepalives_interval": "5", "tcp_keepalives_count": "3"}
_SETTINGS = {"plan_cache_mode": "force_custom_plan", **_KEEPALIVES}
# Hosts put these in the addresses that they hand out. asyncpg would pass them to the server, which knows none of them.
_ONLY_FOR_LIBPQ = re.compile(r"(channel_binding|connect_timeout|gssencmode|keepalives\w*|sslcompression|sslsni)=")


@lru_cache(maxsize=1024)
def _numbered(query: str) -> str:
    numbers = itertools.count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", query)


class _Connection:
    """Implements `Sql` on one asyncpg connection."""

    def __init__(self, raw: "asyncpg.Connection[asyncpg.Record]", pid: int) -> None:
        self.raw = raw
        self.pid = pid

    async def fetch(self, query: str, *arguments: object) -> Sequence[Row]:
        return await self.raw.fetch(_numbered(query), *storable(arguments))

    async def execute(self, query: str, *arguments: object) -> int:
        count = (await self.raw.execute(_numbered(query), *storable(arguments))).rpartition(" ")[2]
        return int(count) if count.isdigit() else 0

    async def execute_many(self, query: str, rows: Iterable[Sequence[object]]) -> None:
        await self.raw.executemany(_numbered(query), map(storable, rows))

    async def scan(self, index: SearchIndex, words: Sequence[str], tags: Sequence[Sequence[str]]) -> Scan:
        """Build a search that looks the rarest words up in the index, and checks the rows found for the rest."""
        source = f"{index.table} c"
        if not words:
            return Scan(source, "c.id", "TRUE", ())
        queries = list(filter(None, [await self._as_query(word) for word in words]))
        whole = " & ".join(queries)
        pairs = [pair for word in words for row in await self.fetch(_PAIRS, word) for pair in row["pairs"]]
        if pairs:
            return Scan(source, "c.id", f"c.pairs @> ? AND ts_match_vq(c.words, {_QUERY})", (pairs, whole))
        rare = [query for query in queries if len(queries) > 1 and not await self._is_common(index, query)]
        if len(rare) in (0, len(queries)):
            return Scan(source, "c.id", f"c.words @@ {_QUERY}", (whole,))
        return Scan(
            source, "c.id", f"c.words @@ {_QUERY} AND ts_match_vq(c.words, {_QUERY})", (" & ".join(rare), whole)
        )

    async def _is_common(self, index: SearchIndex, query: str) -> bool:
        newest = f"SELECT words FROM {index.table} ORDER BY id DESC LIMIT 100"
        return bool(await self.value(f"SELECT count(*) > 20 FROM ({newest}) c WHERE words @@ {_QUERY}", query))

    async def _as_query(self, word: str) -> str:
        """Turn a word into a tsquery.

        PostgreSQL itself splits and quotes the word, so nothing that a person types is syntax.
        """
        phrase = await self.value("SELECT CAST(phraseto_tsquery('simple', search_text(?)) AS TEXT)", word)
        return f"{phrase}:*" if phrase and is_a_beginning(word) else str(phrase)

    async def value(self, query: str, *arguments: object) -> object:
        return await self.raw.fetchval(_numbered(query), *arguments)


async def _connect(url: str) -> _Connection:
    """Connect, and only then choose the settings: a pooler refuses any that come with the login, except the name."""
    address, _, query = url.partition("?")
    options = [option for option in query.split("&") if not _ONLY_FOR_LIBPQ.match(option)]
    raw = await asyncpg.connect(
        f"{address}?{'&'.join(options)}", timeout=10, command_timeout=120, server_settings={"application_name": _NAME}
    )
    try:
        await raw.execute("; ".join(f"SET {name} = {value}" for name, value in _SETTINGS.items()))
        return _Connection(raw, await raw.fetchval("SELECT pg_backend_pid()"))  # a pooler greets with a pid of its own
    except BaseException:
        raw.terminate()
        raise


class Postgres:
    """Implements `Database` on a PostgreSQL server, and reconnects after an outage."""

    def __init__(self, url: str, shards: Shards | None, writer: _Connection) -> None:
        self._url = url
        self._shards = shards
        self._writer = writer
        self._writing = asyncio.Lock()
        self._mirror = Mirror(self)
        self._readers: asyncio.LifoQueue[_Connection | None] = asyncio.LifoQueue(_READERS)
        for _ in range(_READERS):
            self._readers.put_nowait(None)

    async def read(self, query: Callable[Concatenate[Sql, P], Awaitable[T]], /, *args: P.args, **kw: P.kwargs) -> T:
        reader = await self._readers.get()

        async def attempt() -> T:
            nonlocal reader
            if reader is None or reader.raw.is_closed():
                reader = await _connect(self._url)
            return await query(reader, *args, **kw)

        try:
            return await _patiently(attempt)
        finally:
            self._readers.put_nowait(reader)

    async def write(self, query: Callable[Concatenate[Sql, P], Awaitable[T]], /, *args: P.args, **kw: P.kwargs) -> T:
        return await self._transaction("pg_advisory_xact_lock_shared", lambda sql: query(sql, *args, **kw))

    write_durably = write  # PostgreSQL syncs every commit, unless its administrator has chosen otherwise

    async def write_alone(
        self, query: Callable[Concatenate[Sql, P], Awaitable[T]], /, *args: P.args, **kw: P.kwargs
    ) -> T:
        return await self._transaction("pg_advisory_xact_lock", lambda sql: query(sql, *args, **kw))

    async def _transaction(self, lock_function: str, query: Callable[[Sql], Awaitable[T]]) -> T:
        in_doubt: tuple[object, T] | None = None

        async def attempt() -> T:
            nonlocal in_doubt
            writer = await self._connected_writer()
            # If the connection broke during COMMIT, only the server knows whether to run it again.
            if in_doubt and await writer.value("SELECT txid_status(?)", in_doubt[0]) == "committed":
                return in_doubt[1]
            if writer.raw.is_in_transaction():  # left by a write that was cancelled
                await writer.execute("ROLLBACK")
            try:
                await writer.raw.execute(f"BEGIN; SELECT {lock_function}({_LOCK_SPACE}, 1)")
                result = await query(writer)
                in_doubt = (await writer.value("SELECT txid_current_if_assigned()"), result)
                await writer.execute("COMMIT")
            except BaseException:
                if not writer.raw.is_closed():
                    await writer.execute("ROLLBACK")
                raise
            return result

        async with self._writing:
            return await _patiently(attempt)

    async def rank(self, terms: Sequence[str], source_ids: Collection[int], limit: int) -> dict[int, float]:
        return await self._mirror.rank(terms, source_ids, limit)

    async def scrub(self, *, urgent: bool = True) -> None:
        """Scrub this process's passage index.

        Autovacuum reuses the space of deleted rows, and the server's files and log are left to its administrator.
        """
        await self._mirror.scrub()

    async def empty_journal(self) -> None:
        """Do nothing, since the server's log is left to its administrator."""

    async def hold_shards(self) -> None:
        async def ping() -> None:
            await (await self._connected_writer()).value("SELECT 1")

        while True:
            await asyncio.sleep(0.5)
            async with self._writing:
                await _patiently(ping)

    async def stand_by(self) -> None:
        """Wait until no other process holds our shards, and take them."""

        async def attempt() -> bool:
            if self._writer.raw.is_closed():
                self._writer = await _connect(self._url)
                await asyncio.sleep(_STANDBY_DELAY)
            return await _claim(self._writer, self._shards)

        if not await _patiently(attempt):
            log.info("Another process is already running these shards. Standing by, to take over if it stops.")
            while not await _patiently(attempt):
                await asyncio.sleep(0.5)
            log.info("Taking the shards over.")

    async def close(self) -> None:
        readers = [self._readers.get_nowait() for _ in range(self._readers.qsize())]
        for connection in filter(None, [*readers, self._writer]):
            connection.raw.terminate()
        await self._mirror.close()

    async def _connected_writer(self) -> _Connection:
        if self._writer.raw.is_closed():
            writer = await _connect(self._url)
            # The server may not yet have noticed that our old connection, which holds the locks, is gone.
            ours = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = ? AND application_name = ?"
            await writer.fetch(f"{ours} AND pid <> pg_backend_pid()", self._writer.pid, _NAME)
            for _ in range(4):
                if await _claim(writer, self._shards):
                    break
                await asyncio.sleep(0.25)
            else:
                writer.raw.terminate()
                raise StorageError("Another process took these shards over while the database was out of reach.")
            self._writer = writer
        return self._writer


async def _patiently(attempt: Callable[[], Awaitable[T]]) -> T:
    deadline = time.monotonic() + PATIENCE
    warned = False
    while True:
        try:
            return await attempt()
        except (asyncpg.DiskFullError, asyncpg.ReadOnlySQLTransactionError) as error:
            kind = DiskFault if isinstance(error, asyncpg.DiskFullError) else StorageError
            raise kind(f"PostgreSQL cannot store anything: {error}.") from error
        except asyncpg.DataError:  # a bug of ours, though asyncpg files it under InterfaceError too
            raise
        except _OUTAGE as error:
            if time.monotonic() > deadline:
                raise StorageError(f"PostgreSQL has been out of reach for {PATIENCE // 60} minutes.") from error
            if not warned:
                log.warning("PostgreSQL is out of reach (%s). Waiting for it.", type(error).__name__)
            warned = True
            await asyncio.sleep(0.25)


async def _claim(connection: _Connection, shards: Shards | None) -> bool:
    """Take all the shards' locks or none. Under another shard count, any shard overlaps with ours."""
    if shards is None:
        return True
    space = _LOCK_SPACE + shards.count
    taken = "SELECT bool_and(pg_try_advisory_lock(?, shard)) FROM unnest(?::int[]) AS shard"
    rivals = """SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database
        WHERE locktype = 'advisory' AND objsubid = 2 AND d.datname = current_database()
        AND classid::bigint BETWEEN ? AND ? AND classid::bigint <> ?"""
    if await connection.value(taken, space, shards.ids) and not await connection.value(
        rivals, _LOCK_SPACE + 1, _LOCK_SPACE + 0xFFFF, space
    ):
        return True
    await connection.value("SELECT pg_advisory_unlock_all()")
    return False


async def _migrate(connection: _Connection) -> None:
    async with connection.raw.transaction():
        await connection.raw.execute(
            f"SELECT pg_advisory_xact_lock({_LOCK_SPACE}, 0); {VERSION_TABLE}", timeout=PATIENCE
        )
        (row,) = await connection.fetch("SELECT coalesce(max(version), 0) AS version FROM schema_versions")
        for migration in pending_migrations("postgres", row["version"]):
            await connection.raw.execute(migration.script, timeout=PATIENCE)
            await connection.execute("INSERT INTO schema_versions VALUES (?)", migration.version)


@asynccontextmanager
async def open_postgres(url: str, shards: Shards | None) -> AsyncIterator[Postgres]:
    if "channel_binding=require" in url:
        log.warning("The driver ignores channel_binding in DATABASE_URL. To check the server, use sslmode=verify-full.")
    try:
        writer = await _connect(url)
    except (OSError, ValueError, asyncpg.PostgresError, asyncpg.InterfaceError) as error:
        raise SetupError(f"Cannot connect to PostgreSQL ({error or 'timed out'}). Check DATABASE_URL.") from None
    database = Postgres(url, shards, writer)
    try:
        try:
            await _migrate(writer)
        except asyncpg.PostgresError as error:
            raise SetupError(
                f"Cannot set the database up. It needs PostgreSQL 14 or later, in UTF-8: {error}"
            ) from None
        await database.stand_by()
        yield database
    finally:
        await database.close()
