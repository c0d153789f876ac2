"""Ranks passages with FTS5: in the database itself, or for PostgreSQL, in a copy that each process keeps."""

import asyncio
from collections.abc import Collection, Sequence

import aiosqlite

from bot.store.database import Database, Sql, placeholders
from bot.store.knowledge.sources import COUNTER_BITS, id_range

_BATCH = 1000
_INDEX = """PRAGMA secure_delete = ON; CREATE VIRTUAL TABLE passage_index USING fts5 (
    heading, text, tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* M*'")"""


async def ranked(
    connection: aiosqlite.Connection, terms: Sequence[str], source_ids: Collection[int], limit: int
) -> dict[int, float]:
    """Return the best passages for these terms, with their scores.

    A heading counts double, and so does a term that is given twice.
    """
    if not (terms and source_ids):
        return {}
    either = " OR ".join(f'"{term[:-1]}"*' if term.endswith("*") else f'"{term}"' for term in terms)
    rows = await connection.execute_fetchall(
        f"""SELECT rowid, -bm25(passage_index, 2, 1) AS score FROM passage_index
        WHERE passage_index MATCH ? AND rowid BETWEEN ? AND ? AND rowid >> {COUNTER_BITS} IN {placeholders(source_ids)}
        ORDER BY score DESC LIMIT ?""",
        (either, id_range(min(source_ids))[0], id_range(max(source_ids))[1], *source_ids, limit),
    )
    return {row[0]: row[1] for row in rows}


class Mirror:
    """Keeps a SQLite index of the passages that are stored in PostgreSQL.

    The index is a temporary file with no name, which is made on first use and goes with its process.
    """

    def __init__(self, db: Database) -> None:
        self._db = db
        self._connection: aiosqlite.Connection | None = None
        self._revisions: dict[int, int] = {}  # by source
        self._catching_up = asyncio.Lock()

    async def rank(self, terms: Sequence[str], source_ids: Collection[int], limit: int) -> dict[int, float]:
        return await ranked(await self._catch_up(source_ids), terms, source_ids, limit)

    async def scrub(self) -> None:
        if self._connection:
            await self._catch_up(list(self._revisions))
            await self._connection.execute("INSERT INTO passage_index (passage_index) VALUES ('optimize')")
            await self._connection.commit()

    async def close(self) -> None:
        if self._connection:
            await self._connection.close()

    async def _catch_up(self, source_ids: Collection[int]) -> aiosqlite.Connection:
        revisions = await self._db.read(_revisions, source_ids)
        behind = [n for n in source_ids if revisions.get(n) != self._revisions.get(n)]
        if self._connection and not behind:
            return self._connection
        async with self._catching_up:
            if self._connection is None:
                self._connection = await aiosqlite.connect("")
                await self._connection.executescript(_INDEX)
            for source_id in behind:
                await self._copy(self._connection, source_id)
                self._revisions.pop(source_id, None)
                self._revisions |= {source_id: revisions[source_id]} if source_id in revisions else {}
            return self._connection

    async def _copy(self, index: aiosqlite.Connection, source_id: int) -> None:
        """Bring the index up to date with one source. Passages never change, so comparing ids is enough."""
        query = "SELECT rowid FROM passage_index WHERE rowid BETWEEN ? AND ?"
        here = {row[0] for row in await index.execute_fetchall(query, id_range(source_id))}
        there = await self._db.read(_ids, source_id)
        await index.executemany("DELETE FROM passage_index WHERE rowid = ?", [(n,) for n in here - there])
        new = sorted(there - here)
        for start in range(0, len(new), _BATCH):
            rows = await self._db.read(_terms, new[start : start + _BATCH])
            await index.executemany("INSERT INTO passage_index (rowid, heading, text) VALUES (?, ?, ?)", rows)
        await index.commit()


async def _revisions(sql: Sql, source_ids: Collection[int]) -> dict[int, int]:
    rows = await sql.fetch(f"SELECT id, revision FROM sources WHERE id IN {placeholders(source_ids)}", *source_ids)
    return {row["id"]: row["revision"] for row in rows}


async def _ids(sql: Sql, source_id: int) -> set[int]:
    return {
        row["id"] for row in await sql.fetch("SELECT id FROM passages WHERE id BETWEEN ? AND ?", *id_range(source_id))
    }


async def _terms(sql: Sql, ids: Sequence[int]) -> list[list[object]]:
    rows = await sql.fetch(f"SELECT * FROM passages WHERE id IN {placeholders(ids)} ORDER BY id", *ids)
    return [[row["id"], row["heading_terms"], row["terms"] or row["text"]] for row in rows]
