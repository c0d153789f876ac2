"""Ranks passages with FTS5: in the database itself, or for PostgreSQL, in a copy that each process keeps."""

import asyncio
from collections.abc import Collection, Sequence

import aiosqlite

from bot.store.database import Database, Sql, placeholders
from bot.store.knowledge.sources import COUNTER_BITS, id_range

Revision = tuple[int, str]  # of a source's passages, and of their stems

_BATCH = 1000
_INDEX = """PRAGMA secure_delete = ON; CREATE VIRTUAL TABLE passage_index USING fts5 (
    heading, text, language UNINDEXED, tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* M*'")"""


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
        self._revisions: dict[int, Revision] = {}  # by source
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
        """Bring the index up to date with one source. A passage's terms change only with its language."""
        query = "SELECT rowid, language FROM passage_index WHERE rowid BETWEEN ? AND ?"
        here = {(row[0], row[1]) for row in await index.execute_fetchall(query, id_range(source_id))}
        there = await self._db.read(_languages, source_id)
        await index.executemany("DELETE FROM passage_index WHERE rowid = ?", [(n,) for n, _ in here - there])
        new = sorted(n for n, _ in there - here)
        for start in range(0, len(new), _BATCH):
            rows = await self._db.read(_terms, new[start : start + _BATCH])
            query = "INSERT INTO passage_index (rowid, heading, text, language) VALUES (?, ?, ?, ?)"
            await index.executemany(query, rows)
        await index.commit()


async def _revisions(sql: Sql, source_ids: Collection[int]) -> dict[int, Revision]:
    query = f"SELECT id, revision, stemmed FROM sources WHERE id IN {placeholders(source_ids)}"
    return {row["id"]: (row["revision"], row["stemmed"]) for row in await sql.fetch(query, *source_ids)}


async def _languages(sql: Sql, source_id: int) -> set[tuple[int, str]]:
    rows = await sql.fetch("SELECT id, language FROM passages WHERE id BETWEEN ? AND ?", *id_range(source_id))
    return {(row["id"], row["language"]) for row in rows}


async def _terms(sql: Sql, ids: Sequence[int]) -> list[list[object]]:
    rows = await sql.fetch(f"SELECT * FROM passages WHERE id IN {placeholders(ids)} ORDER BY id", *ids)
    return [[row["id"], row["heading_terms"], row["terms"] or row["text"], row["language"]] for row in rows]
