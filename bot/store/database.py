"""Defines the protocols through which queries reach a database engine, and small helpers that build SQL."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from bot.domain.rules import Shards

P = ParamSpec("P")
T = TypeVar("T")


class Row(Protocol):
    """Gives access to one row of a result by column name, in either engine."""

    def __getitem__(self, column: str, /) -> Any: ...


@dataclass(frozen=True)
class SearchIndex:
    """Names a full-text index, with the table and the columns that it covers."""

    name: str
    table: str
    columns: tuple[str, ...]


@dataclass(frozen=True)
class Scan:
    """Holds the SQL with which an engine finds the rows that contain some words. The table's alias is `c`."""

    source: str
    id_column: str  # sorting and ranges on this one are fast
    condition: str
    arguments: tuple[object, ...]


class Sql(Protocol):
    """Runs SQL on one connection. Placeholders are `?`, and flags are stored as 0 and 1."""

    async def fetch(self, query: str, *arguments: object) -> Sequence[Row]: ...

    async def execute(self, query: str, *arguments: object) -> int:
        """Returns the number of rows changed."""

    async def execute_many(self, query: str, rows: Iterable[Sequence[object]]) -> None: ...

    async def scan(self, index: SearchIndex, words: Sequence[str], tags: Sequence[Sequence[str]]) -> Scan:
        """Build the SQL that searches an index for words.

        A word also finds longer words that begin with it, unless it is a single letter. Each list of `tags` is a set of
        alternatives, which repeats one of the caller's filters as a hint for speed.
        """


class Database(Protocol):
    """Runs query functions, each on a connection that it lends them.

    SQLite runs each on a thread, so it may await only its connection, and returns what the event loop has to know.
    """

    async def read(self, query: Callable[Concatenate[Sql, P], Awaitable[T]], /, *args: P.args, **kw: P.kwargs) -> T:
        """Run a query function. It never waits for a writer."""

    async def write(self, query: Callable[Concatenate[Sql, P], Awaitable[T]], /, *args: P.args, **kw: P.kwargs) -> T:
        """Run a query function as one transaction, after the writes before it. An outage makes it run again."""

    async def write_durably(
        self, query: Callable[Concatenate[Sql, P], Awaitable[T]], /, *args: P.args, **kw: P.kwargs
    ) -> T:
        """Write, and return only when not even a power cut can undo this write or an earlier one."""

    async def write_alone(
        self, query: Callable[Concatenate[Sql, P], Awaitable[T]], /, *args: P.args, **kw: P.kwargs
    ) -> T:
        """Write durably, and with no other process's write under way, which could add what this one removes."""

    async def rank(self, terms: Sequence[str], source_ids: Collection[int], limit: int) -> dict[int, float]:
        """Return the passages of these sources that hold any of the terms, each with its BM25 score, best first."""

    async def scrub(self, *, urgent: bool = True) -> None:
        """Remove the traces that deleted rows have left in the engine's own files.

        That can take long in a large database. Unless it is urgent, it may first wait for other deletions.
        """

    async def empty_journal(self) -> None:
        """Do the quick part of `scrub`, which is all that is needed for rows that no search index has held."""

    async def hold_shards(self) -> None:
        """Keep this process's lock on its shards.

        Never returns, and raises StorageError if another process takes them over.
        """


async def first(sql: Sql, query: str, *arguments: object) -> Row | None:
    rows = await sql.fetch(query, *arguments)
    return rows[0] if rows else None


async def insert(sql: Sql, table: str, on_conflict: str = "DO NOTHING", /, **columns: object) -> bool:
    query = f"INSERT INTO {table} ({', '.join(columns)}) VALUES {placeholders(columns)} ON CONFLICT {on_conflict}"
    return bool(await sql.execute(query, *columns.values()))


def replacing(key: str, *columns: str) -> str:
    """Return the `on_conflict` clause that overwrites these columns."""
    return f"({key}) DO UPDATE SET " + ", ".join(f"{column} = excluded.{column}" for column in columns)


def placeholders(values: Collection[object]) -> str:
    """Return the placeholders for an `IN`. With no values, the `IN` matches nothing."""
    return f"({', '.join('?' * len(values)) or 'NULL'})"


def served_by(shards: Shards) -> str:
    """Return a condition on `guild_id` that selects these shards' servers.

    Rows of no server belong to the first shard.
    """
    shard = f"(CASE WHEN guild_id > 0 THEN (guild_id >> 22) % {shards.count} ELSE 0 END)"
    return f"{shard} IN ({', '.join(map(str, shards.ids))})"


def pack_ids(ids: Iterable[int]) -> str:
    return " ".join(map(str, sorted(ids)))


def unpack_ids(packed: str) -> frozenset[int]:
    return frozenset(map(int, packed.split()))
