"""Indexes stored passages under the word stems of their source's language."""

from collections.abc import Mapping

from bot.domain.knowledge import Chunk
from bot.store.database import Sql
from bot.store.knowledge import sources
from bot.store.knowledge.terms import indexed

Terms = Mapping[int, tuple[str, str]]  # of the heading and of the text, by passage


async def due(sql: Sql, source_id: int, language: str, *, after: int, limit: int) -> dict[int, Chunk]:
    """Return the next passages that are not indexed in this language."""
    low, high = sources.id_range(source_id)
    query = "SELECT id, heading, text FROM passages WHERE id > ? AND id <= ? AND language <> ? ORDER BY id LIMIT ?"
    rows = await sql.fetch(query, max(low, after), high, language, limit)
    return {row["id"]: Chunk(row["heading"], row["text"]) for row in rows}


def of(chunks: Mapping[int, Chunk], language: str) -> Terms:
    return {n: (indexed(chunk.heading, language), indexed(chunk.text, language)) for n, chunk in chunks.items()}


async def save(sql: Sql, language: str, terms: Terms) -> None:
    rows = [(*own, language, passage_id) for passage_id, own in terms.items()]
    await sql.execute_many("UPDATE passages SET heading_terms = ?, terms = ?, language = ? WHERE id = ?", rows)
