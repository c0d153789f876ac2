"""Stores the copies that a message carries of other messages.

A copy is edited or deleted together with its original.
"""

from collections import defaultdict
from collections.abc import Collection

from bot.domain.history import Outline, Quote, QuoteKind
from bot.domain.members import Member
from bot.store import attachments, conversations
from bot.store.database import Sql, insert, placeholders
from bot.store.knowledge import pages

_WITH_THEIR_MESSAGES = """SELECT q.*, m.conversation_id, m.turn_id
    FROM (SELECT * FROM quotes WHERE {}) q JOIN messages m ON m.id = q.message_id"""


async def add(sql: Sql, message_id: int, quote: Quote) -> None:
    await insert(
        sql,
        "quotes",
        message_id=message_id,
        source_id=quote.message_id,
        channel_id=quote.channel_id,
        kind=quote.kind,
        author_id=quote.author.id,
        author_name=quote.author.name,
        text=quote.text,
    )


async def are_of(sql: Sql, source_id: int) -> bool:
    return bool(await sql.fetch("SELECT 1 FROM quotes WHERE source_id = ? LIMIT 1", source_id))


async def are_from(sql: Sql, channel_id: int) -> bool:
    return bool(await sql.fetch("SELECT 1 FROM quotes WHERE channel_id = ? LIMIT 1", channel_id))


async def of_messages(sql: Sql, message_ids: Collection[int]) -> dict[int, list[Quote]]:
    found = defaultdict(list)
    query = f"SELECT * FROM quotes WHERE message_id IN {placeholders(message_ids)} ORDER BY source_id"
    for row in await sql.fetch(query, *message_ids):
        author = Member(row["author_id"], row["author_name"])
        quote = Quote(row["source_id"], row["channel_id"], author, row["text"], QuoteKind(row["kind"]))
        found[row["message_id"]].append(quote)
    return found


async def outline(sql: Sql, conversation_id: int, limit: int) -> list[Outline]:
    rows = await sql.fetch(
        """SELECT source_id, q.channel_id, q.text, (
            SELECT count(DISTINCT a.id) FROM attachments a
            WHERE a.message_id = q.message_id AND a.quote_id = q.source_id AND a.id <> 0) AS files
        FROM quotes q JOIN messages m ON m.id = q.message_id WHERE conversation_id = ? ORDER BY m.id DESC LIMIT ?""",
        conversation_id,
        limit,
    )
    return [Outline(row["source_id"], row["source_id"], row["text"], row["files"], row["channel_id"]) for row in rows]


async def edit(sql: Sql, source_id: int, author_name: str, text: str | None, file_ids: Collection[int]) -> None:
    for row in await sql.fetch(_WITH_THEIR_MESSAGES.format("source_id = ?"), source_id):
        changed = await attachments.keep_only(sql, row["message_id"], source_id, file_ids)
        if text not in (None, row["text"]):
            query = "UPDATE quotes SET text = ?, author_name = ? WHERE message_id = ? AND source_id = ?"
            changed += await sql.execute(query, text, row["author_name"] or author_name, row["message_id"], source_id)
        if changed:
            await conversations.revise(sql, row["conversation_id"], row["turn_id"])


async def remove_unlinked(sql: Sql, message_id: int, text: str) -> None:
    """Delete the quotes whose links an edit has taken out of the message."""
    for row in await sql.fetch("SELECT source_id FROM quotes WHERE message_id = ? AND kind = 'link'", message_id):
        if str(row["source_id"]) not in text:
            await remove(sql, "message_id = ? AND source_id = ?", message_id, row["source_id"])


async def remove(sql: Sql, condition: str, *arguments: object) -> None:
    for row in await sql.fetch(_WITH_THEIR_MESSAGES.format(condition), *arguments):
        key = (row["message_id"], row["source_id"])
        await attachments.remove(sql, row["message_id"], "quote_id = ?", row["source_id"])
        await sql.execute("DELETE FROM quotes WHERE message_id = ? AND source_id = ?", *key)
        await conversations.revise(sql, row["conversation_id"], row["turn_id"])


async def remove_those_of_turn(sql: Sql, turn_id: int) -> None:
    """Delete all copies of a turn's posts, in quotes and in the knowledge."""
    its_posts = "(SELECT id FROM posts WHERE turn_id = ?)"
    await remove(sql, f"source_id IN {its_posts}", turn_id)
    await pages.outdate(sql, f"message_id IN {its_posts}", turn_id)
