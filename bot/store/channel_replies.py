"""Stores which conversations are answered in a channel, until their threads are opened."""

from bot.domain.history import Conversation, Message
from bot.domain.ids import LAST_ID
from bot.store import conversations, messages
from bot.store.database import Sql, first


async def conversation_shown_in(sql: Sql, post_id: int) -> Conversation | None:
    """Return the conversation that a post of the bot's belongs to, if that post stands in a channel."""
    row = await first(
        sql,
        """SELECT c.id FROM turns t JOIN conversations c ON c.id = t.conversation_id
        WHERE t.id IN (SELECT turn_id FROM posts WHERE id = ? UNION SELECT turn_id FROM corrections WHERE post_id = ?)
        AND t.question_id < c.in_channel_until""",
        post_id,
        post_id,
    )
    return await conversations.get(sql, row["id"]) if row else None


async def opening_question(sql: Sql, conversation_id: int) -> Message | None:
    """Return the message that a thread would be opened on, unless it has been deleted or replaced by a proxy."""
    rows = await sql.fetch("SELECT * FROM messages WHERE id = ? AND gone = 0 AND copy_id = 0", conversation_id)
    return next(iter(await messages.from_rows(sql, rows, images=0, characters=1000)), None)


async def move_to_thread(sql: Sql, conversation_id: int, *, owned: bool) -> None:
    """Have every later turn shown in the thread. Those that have begun stay in the channel, also when retried."""
    await sql.execute(
        """UPDATE conversations SET owned = ?,
        in_channel_until = (SELECT coalesce(max(question_id), 0) + 1 FROM turns WHERE conversation_id = ?)
        WHERE id = ? AND in_channel_until = ?""",
        owned,
        conversation_id,
        conversation_id,
        LAST_ID,
    )


async def mark_message(sql: Sql, message_id: int) -> None:
    await sql.execute("UPDATE messages SET in_channel = 1 WHERE id = ?", message_id)


async def has_message(sql: Sql, message_id: int) -> bool:
    return bool(await sql.fetch("SELECT 1 FROM messages WHERE id = ? AND in_channel = 1", message_id))
