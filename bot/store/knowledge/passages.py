"""Stores the passages into which the pages of the knowledge are split."""

from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass

from bot.domain.knowledge import Chunk, Passage
from bot.store.database import Sql, placeholders
from bot.store.knowledge import sources
from bot.store.knowledge.terms import indexed


@dataclass(frozen=True)
class Indexed:
    """Holds a chunk together with its search terms, ready to be stored.

    `terms` is empty where it would equal `text`.
    """

    heading: str
    text: str
    heading_terms: str
    terms: str

    @staticmethod
    def of(chunk: Chunk) -> "Indexed":
        terms = indexed(chunk.text)
        return Indexed(chunk.heading, chunk.text, indexed(chunk.heading), "" if terms == chunk.text else terms)


async def replace(sql: Sql, source_id: int, page_id: int, chunks: Sequence[Indexed]) -> None:
    """Replace a page's passages. Unchanged ones keep their ids, and so their vectors and their places in histories."""
    rows = await sql.fetch("SELECT id, heading, text FROM passages WHERE page_id = ?", page_id)
    before = {(row["heading"], row["text"]): row["id"] for row in rows}
    after = {(chunk.heading, chunk.text): chunk for chunk in chunks}
    gone = [(passage_id,) for words, passage_id in before.items() if words not in after]
    new = [chunk for words, chunk in after.items() if words not in before]
    if not (gone or new):
        return
    (source,) = await sql.fetch(
        """UPDATE sources SET counter = counter + ?, passages = passages + ?, pages = pages + ?, revision = revision + 1
        WHERE id = ? RETURNING counter""",
        len(new),
        len(new) - len(gone),
        bool(after) - bool(before),
        source_id,
    )
    first_id = sources.id_range(source_id)[0] + source["counter"] - len(new) + 1
    await sql.execute_many("DELETE FROM passages WHERE id = ?", gone)
    added = [(passage_id, page_id, *astuple(chunk)) for passage_id, chunk in enumerate(new, first_id)]
    await sql.execute_many("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?)", added)


async def get(sql: Sql, ids: Collection[int]) -> dict[int, Passage]:
    rows = await sql.fetch(
        f"""SELECT c.id, source_id, key, url, heading, text, read_at FROM passages c JOIN pages p ON p.id = page_id
        WHERE c.id IN {placeholders(ids)}""",
        *ids,
    )
    columns = ("id", "source_id", "key", "url", "heading", "text", "read_at")
    return {row["id"]: Passage(*(row[column] for column in columns)) for row in rows}
