"""Stores the passages into which the pages of the knowledge are split."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass
from urllib.parse import quote

from bot.domain.knowledge import Chunk, Passage, Role
from bot.store.database import Row, Sql, placeholders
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
    anchor: str
    role: str

    @staticmethod
    def of(chunk: Chunk) -> "Indexed":
        terms = indexed(chunk.text)
        terms = "" if terms == chunk.text else terms
        return Indexed(chunk.heading, chunk.text, indexed(chunk.heading), terms, chunk.anchor, chunk.role.value)


async def replace(sql: Sql, source_id: int, page_id: int, chunks: Sequence[Indexed]) -> None:
    """Replace a page's passages. Unchanged ones keep their ids, and so their vectors and their places in histories."""
    rows = await sql.fetch("SELECT id, heading, text, anchor, role, position FROM passages WHERE page_id = ?", page_id)
    before = {(row["heading"], row["text"]): row["id"] for row in rows}
    after = {(chunk.heading, chunk.text): chunk for chunk in chunks}
    positions = {words: position for position, words in enumerate(after)}
    stood = {row["id"]: (row["anchor"], row["role"], row["position"]) for row in rows}
    stand = {before[own]: (after[own].anchor, after[own].role, positions[own]) for own in before.keys() & after.keys()}
    if moved := [(*place, passage_id) for passage_id, place in stand.items() if place != stood[passage_id]]:
        await sql.execute_many("UPDATE passages SET anchor = ?, role = ?, position = ? WHERE id = ?", moved)
    gone = [(passage_id,) for words, passage_id in before.items() if words not in after]
    new = [(*astuple(chunk), positions[words]) for words, chunk in after.items() if words not in before]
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
    added = [(passage_id, page_id, *values) for passage_id, values in enumerate(new, first_id)]
    columns = "id, page_id, heading, text, heading_terms, terms, anchor, role, position"
    await sql.execute_many(f"INSERT INTO passages ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", added)


async def get(sql: Sql, ids: Collection[int]) -> dict[int, Passage]:
    rows = await sql.fetch(
        f"""SELECT c.id, source_id, key, url, heading, text, read_at, anchor, position, role
        FROM passages c JOIN pages p ON p.id = page_id WHERE c.id IN {placeholders(ids)}""",
        *ids,
    )
    return {row["id"]: _passage(row) for row in rows}


async def pages_of(sql: Sql, ids: Collection[int]) -> tuple[dict[int, int], set[int]]:
    """Return the id of each passage's page, and those of the passages whose post holds no answer."""
    rows = await sql.fetch(f"SELECT id, page_id, role FROM passages WHERE id IN {placeholders(ids)}", *ids)
    return {row["id"]: row["page_id"] for row in rows}, {row["id"] for row in rows if row["role"] == Role.UNANSWERED}


async def fixes_on(sql: Sql, page_ids: Collection[int]) -> dict[int, list[int]]:
    """Return the passages that hold each solved post's fix, in their order, by the id of its page."""
    query = f"SELECT id, page_id FROM passages WHERE page_id IN {placeholders(page_ids)} AND role = ? ORDER BY position"
    fixes = defaultdict(list)
    for row in await sql.fetch(query, *page_ids, Role.FIX.value):
        fixes[row["page_id"]].append(row["id"])
    return fixes


def _passage(row: Row) -> Passage:
    url = f"{row['url']}#{quote(row['anchor'], safe='/:')}" if row["anchor"] else row["url"]
    return Passage(
        id=row["id"],
        source_id=row["source_id"],
        key=row["key"],
        url=url,
        heading=row["heading"],
        text=row["text"],
        read_at=row["read_at"],
        position=row["position"],
        role=Role(row["role"]),
    )
