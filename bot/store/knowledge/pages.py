"""Stores the pages of the knowledge, and records which members' messages each page holds."""

from collections.abc import Collection, Sequence

from bot.domain import edits
from bot.domain.ids import LAST_ID, new_id
from bot.domain.knowledge import Chunk, KeptPage, KnowledgeSource, ListedPage, Page, StoredPage
from bot.domain.phrases import Phrase
from bot.store import phrases
from bot.store.database import Row, Sql, first, insert, placeholders
from bot.store.knowledge import passages
from bot.store.knowledge.passages import Indexed


async def known(sql: Sql, source_id: int, only: Collection[str] = ()) -> dict[str, StoredPage]:
    among = f"AND key IN {placeholders(only)}" if only else ""
    rows = await sql.fetch(f"SELECT * FROM pages WHERE source_id = ? {among}", source_id, *only)
    return {row["key"]: _stored(row) for row in rows}


async def chunks_of(sql: Sql, source_id: int, key: str) -> list[Chunk]:
    query = """SELECT heading, text FROM passages c JOIN pages p ON p.id = page_id WHERE source_id = ? AND key = ?
        ORDER BY position, c.id"""
    return [Chunk(row["heading"], row["text"]) for row in await sql.fetch(query, source_id, key)]


async def save(sql: Sql, source_id: int, page: Page, chunks: Sequence[Indexed], *, began_at: int) -> bool:
    """Store a page with its passages, unless a manager has removed it.

    Returns True if the page has passages for the first time.
    """
    row = await _row(sql, source_id, page.key)
    if row["excluded"]:
        return False
    await sql.execute(
        """UPDATE pages SET version = ?, title = ?, url = ?, links = ?, problem = ?, read_at = ?, vouched_until = ?,
        vouched_at = ?, fingerprint = ?, renamed_at = ?, announced = announced | ?, due = ? WHERE id = ?""",
        page.version,
        page.title,
        page.url,
        "\n".join(page.links),
        phrases.pack(page.problem),
        page.read_at,
        max(page.vouched_until, row["vouched_until"]),
        max(page.vouched_at, row["vouched_at"]),
        page.fingerprint or row["fingerprint"],
        max(page.renamed_at, row["renamed_at"]),
        bool(chunks),
        row["due"] if row["due"] > began_at else 0,
        row["id"],
    )
    if page.read_at:
        await sql.execute("DELETE FROM page_messages WHERE page_id = ?", row["id"])
        await sql.execute_many("INSERT INTO page_messages VALUES (?, ?, ?)", [(row["id"], *by) for by in page.authors])
    await passages.replace(sql, source_id, row["id"], chunks)
    return bool(chunks) and not row["announced"]


async def note_problem(sql: Sql, source_id: int, page: KeptPage) -> None:
    """Record why a page could not be read. Its passages stay, and the next sync reads it again."""
    row = await _row(sql, source_id, page.key)
    query = "UPDATE pages SET problem = ?, version = ?, due = 0 WHERE id = ?"
    await sql.execute(query, phrases.pack(page.problem), page.version, row["id"])


async def mark_due(sql: Sql, source_id: int, key: str, *, vouched_until: int = 0, vouched_at: int = 0) -> None:
    """Have a page read again, and store how far staff have vouched for it. A vouching never moves back."""
    row = await _row(sql, source_id, key)
    query = "UPDATE pages SET due = ?, vouched_until = ?, vouched_at = ? WHERE id = ? AND excluded = 0"
    vouching = max(vouched_until, row["vouched_until"]), max(vouched_at, row["vouched_at"])
    await sql.execute(query, new_id(), *vouching, row["id"])


async def due(sql: Sql, source_ids: Collection[int] | None = None) -> list[tuple[int, str]]:
    """Return the source id and the key of each page that has to be read again."""
    among = "" if source_ids is None else f"AND source_id IN {placeholders(source_ids)}"
    rows = await sql.fetch(f"SELECT source_id, key FROM pages WHERE due > 0 {among}", *(source_ids or ()))
    return [(row["source_id"], row["key"]) for row in rows]


async def posts_read_before(sql: Sql, source_id: int, moment: int, limit: int) -> list[str]:
    """Return the keys of the forum posts that were last read before `moment`, the longest unread first."""
    query = """SELECT key FROM pages WHERE source_id = ? AND read_at < ? AND vouched_until > 0 AND version <> ''
        ORDER BY read_at LIMIT ?"""
    return [row["key"] for row in await sql.fetch(query, source_id, moment, limit)]


async def remove(sql: Sql, source_id: int, key: str, *, began_at: int = LAST_ID) -> None:
    """Delete a page that a sync did not find, unless the page has changed since that sync began."""
    query = "SELECT id FROM pages WHERE source_id = ? AND key = ? AND excluded = 0 AND due < ?"
    if row := await first(sql, query, source_id, key, began_at):
        await passages.replace(sql, source_id, row["id"], ())
        await sql.execute("DELETE FROM pages WHERE id = ?", row["id"])


async def exclude(sql: Sql, source_id: int, key: str) -> None:
    row = await _row(sql, source_id, key)
    await _empty(sql, source_id, row["id"])
    await sql.execute("UPDATE pages SET excluded = 1, due = 0 WHERE id = ?", row["id"])


async def apply_patterns(sql: Sql, source: KnowledgeSource) -> None:
    """Take out the passages of the pages that a source does not admit. Should it admit them again, they are read."""
    if source.includes or source.excludes:
        query = "SELECT id, key FROM pages WHERE source_id = ? AND (version <> '' OR problem <> '')"
        for row in await sql.fetch(query, source.id):
            if not source.admits(row["key"]):
                await passages.replace(sql, source.id, row["id"], ())
                await sql.execute("UPDATE pages SET version = '', problem = '' WHERE id = ?", row["id"])


async def listed(sql: Sql, source_id: int) -> list[ListedPage]:
    query = """SELECT key, title, url, sum(length(text)) AS characters FROM pages p JOIN passages ON page_id = p.id
        WHERE source_id = ? GROUP BY key, title, url ORDER BY key"""
    rows = await sql.fetch(query, source_id)
    return [ListedPage(row["key"], row["title"], row["url"], int(row["characters"])) for row in rows]


async def key_of(sql: Sql, source_id: int, message_id: str) -> str:
    """Return the key of the source's page that has this id as its key, or at the end of its link, or else ""."""
    query = "SELECT key FROM pages WHERE source_id = ? AND (key = ? OR url LIKE ?)"
    row = await first(sql, query, source_id, message_id, f"%/{message_id}")
    return str(row["key"]) if row else ""


async def holds(sql: Sql, message_id: int) -> bool:
    return bool(await sql.fetch("SELECT 1 FROM page_messages WHERE message_id = ? LIMIT 1", message_id))


async def outdate(sql: Sql, condition: str, *arguments: object) -> None:
    """Empty the pages that hold the matching messages. The next sync fills them with what Discord still has."""
    query = f"""SELECT DISTINCT p.id, source_id FROM page_messages JOIN pages p ON p.id = page_id
        JOIN sources s ON s.id = source_id WHERE {condition}"""
    for row in await sql.fetch(query, *arguments):
        await _empty(sql, row["source_id"], row["id"])


async def titles(sql: Sql, guild_id: int, limit: int) -> list[tuple[int, str, str]]:
    """Return the source, key and title of the server's newest pages from channels."""
    rows = await sql.fetch(
        """SELECT source_id, key, p.title FROM pages p JOIN sources s ON s.id = source_id
        WHERE guild_id = ? AND kind IN ('forum', 'pins', 'corrections') AND p.title <> ''
        ORDER BY p.id DESC LIMIT ?""",
        guild_id,
        limit,
    )
    return [(row["source_id"], row["key"], row["title"]) for row in rows]


async def problems(sql: Sql, source_id: int) -> dict[str, Phrase]:
    """Return each page's problem by its address, or else its key.

    Edits come first, since staff can settle those. Pages that were read in part come before files that were skipped.
    """
    query = """SELECT key, url, read_at, problem FROM pages WHERE source_id = ? AND problem <> ''
        ORDER BY announced DESC, key"""
    found = {
        (row["read_at"] and row["url"]) or row["key"]: problem
        for row in await sql.fetch(query, source_id)
        if (problem := phrases.unpack(row["problem"]))
    }
    return dict(sorted(found.items(), key=lambda item: not edits.is_about_an_edit(item[1])))


async def _empty(sql: Sql, source_id: int, page_id: int) -> None:
    await passages.replace(sql, source_id, page_id, ())
    await sql.execute("DELETE FROM page_messages WHERE page_id = ?", page_id)
    query = "UPDATE pages SET version = '', title = '', problem = '', due = ? WHERE id = ?"  # a problem may name a file
    await sql.execute(query, new_id(), page_id)


async def _row(sql: Sql, source_id: int, key: str) -> Row:
    """Return a page's row, which is created if there is none."""
    await insert(sql, "pages", id=new_id(), source_id=source_id, key=key)
    return (await sql.fetch("SELECT * FROM pages WHERE source_id = ? AND key = ?", source_id, key))[0]


def _stored(row: Row) -> StoredPage:
    return StoredPage(
        version=row["version"],
        links=tuple(row["links"].splitlines()),
        problem=phrases.unpack(row["problem"]),
        read_at=row["read_at"],
        vouched_until=row["vouched_until"],
        announced=bool(row["announced"]),
        excluded=bool(row["excluded"]),
        title=row["title"],
        vouched_at=row["vouched_at"],
        fingerprint=row["fingerprint"],
        renamed_at=row["renamed_at"],
    )
