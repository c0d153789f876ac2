"""Stores members' messages, together with their files and quotes."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from bot.domain.history import Conversation, Message, Outline, QuestionStanding
from bot.domain.members import Member
from bot.store import attachments, channels, conversations, quotes, servers, whole_files
from bot.store.database import Row, Sql, first, insert, pack_ids, unpack_ids
from bot.store.moderation import drafts, exchanges

_RECENT = 20  # messages, whose authors count as taking part in a conversation
_IS_OUTSIDE = "(m.in_channel = 1 OR m.copy_id = m.id)"  # of its thread
_BY_EITHER_ID = (
    "SELECT * FROM messages WHERE id = ? UNION ALL SELECT * FROM messages WHERE copy_id = ? AND copy_id <> 0"
)


async def add(sql: Sql, conversation: Conversation, messages: Sequence[Message]) -> bool:
    """Store messages, and their conversation if it is new. One that is already stored changes nothing.

    Each author is checked again, since a member may have been erased or suspended while the files were being read.
    Returns False if that keeps them out.
    """
    guild_id = conversation.guild_id
    kept = [message for message in messages if await readable(sql, guild_id, message.author.id, message.id)]
    if not kept or kept[-1] is not messages[-1]:  # the earlier messages are only context for the last
        return False
    await conversations.add(sql, conversation)
    if not conversation.owned:
        await conversations.note_past(sql, conversation)
    for message in kept:
        erased = [q.message_id for q in message.quotes if not await readable(sql, guild_id, q.author.id, q.message_id)]
        message = message.without_quotes(erased)
        if not message.asks and message.id < conversation.reset_at:  # found late, and from before the reset
            message = replace(message, turn_id=conversation.reset_at)
        if await _insert(sql, conversation.id, message) and message.asks:
            await sql.execute(
                "UPDATE conversations SET last_asker_id = ?, active_at = ? WHERE id = ?",
                message.author.id,
                message.id,
                conversation.id,
            )
            if not conversation.last_asker_id:
                await channels.watch(sql, conversation, message.id)
    return True


async def _insert(sql: Sql, conversation_id: int, message: Message) -> bool:
    added = await insert(
        sql,
        "messages",
        id=message.id,
        conversation_id=conversation_id,
        turn_id=message.turn_id,
        author_id=message.author.id,
        author_name=message.author.name,
        author_roles=pack_ids(message.author.role_ids),
        text=message.text,
        asks=message.asks,
    )
    if added:
        await attachments.add(sql, message.id, message.attachments)
        if any(item.whole for item in message.attachments):
            await whole_files.make_room(sql, conversation_id)
        for quote in message.quotes:
            await quotes.add(sql, message.id, quote)
    return added


async def row_of(sql: Sql, message_id: int) -> Row | None:
    """Find a message's row by its own id, or by the id of a proxy's copy."""
    return await first(sql, f"{_BY_EITHER_ID} LIMIT 1", message_id, message_id)


async def known(sql: Sql, message_id: int) -> bool:
    """Tell whether an id is that of a stored message, or of a post of one of the bot's turns."""
    query = f"SELECT id FROM ({_BY_EITHER_ID}) m UNION ALL SELECT id FROM posts WHERE id = ?"
    return bool(await sql.fetch(query, message_id, message_id, message_id))


async def author(sql: Sql, message_id: int) -> Member | None:
    row = await row_of(sql, message_id)
    return author_of(row) if row else None


async def first_id(sql: Sql, conversation_id: int) -> int:
    (row,) = await sql.fetch("SELECT min(id) AS id FROM messages WHERE conversation_id = ?", conversation_id)
    return int(row["id"] or 0)


async def has_copy(sql: Sql, message_id: int) -> bool:
    return bool(await sql.fetch("SELECT 1 FROM messages WHERE id = ? AND copy_id NOT IN (0, id)", message_id))


async def outline(sql: Sql, conversation_id: int, limit: int) -> list[Outline]:
    """Return outlines of a conversation's newest messages, to compare with what Discord has."""
    rows = await sql.fetch(
        f"""SELECT id, copy_id, text,
        (SELECT channel_id FROM conversations c WHERE c.id = m.conversation_id AND {_IS_OUTSIDE}) AS outside,
        (SELECT count(DISTINCT a.id) FROM attachments a WHERE message_id = m.id AND a.id <> 0 AND quote_id = 0) AS files
        FROM messages m WHERE conversation_id = ? AND gone = 0 ORDER BY id DESC LIMIT ?""",
        conversation_id,
        limit,
    )
    return [Outline(r["id"], r["copy_id"] or r["id"], r["text"], r["files"], r["outside"] or 0) for r in rows]


async def standing_of(sql: Sql, question_id: int) -> QuestionStanding | None:
    """Return where a question stands, or None if it has been deleted."""
    later = "SELECT 1 FROM messages WHERE conversation_id = m.conversation_id AND id > m.id AND gone = 0"
    turn_before = """SELECT id FROM turns WHERE conversation_id = m.conversation_id AND id < m.turn_id
        AND question_id <> m.id ORDER BY id DESC LIMIT 1"""
    row = await first(
        sql,
        f"""SELECT id, copy_id, {_IS_OUTSIDE} AS outside,
        EXISTS ({later} AND turn_id = 0) OR EXISTS ({later} AND turn_id >= m.turn_id)
        OR EXISTS (SELECT 1 FROM posts WHERE turn_id = ({turn_before}) AND id > m.id) AS followed
        FROM messages m WHERE id = ? AND gone = 0""",
        question_id,
    )
    return QuestionStanding(row["copy_id"] or row["id"], bool(row["outside"]), bool(row["followed"])) if row else None


async def others_take_part(sql: Sql, conversation_id: int, member_id: int) -> bool:
    """Tell whether anyone but this member has written one of the conversation's recent messages."""
    query = "SELECT author_id FROM messages WHERE conversation_id = ? AND gone = 0 ORDER BY id DESC LIMIT ?"
    return any(row["author_id"] != member_id for row in await sql.fetch(query, conversation_id, _RECENT))


async def is_stored_or_quoted(sql: Sql, message_id: int) -> bool:
    return await known(sql, message_id) or await quotes.are_of(sql, message_id)


async def readable(sql: Sql, guild_id: int, author_id: int, message_id: int) -> bool:
    """Tell whether a message that was found in Discord, in a thread's past or as a quote, may be shown to a model."""
    erased = await sql.fetch(
        f"""SELECT 1 FROM erasures WHERE member_id = ? AND id > ? AND (guild_id IS NULL OR guild_id = ?)
        UNION ALL SELECT 1 FROM ({_BY_EITHER_ID}) m WHERE gone = 1
        UNION ALL SELECT 1 FROM posts JOIN turns ON turns.id = posts.turn_id
            WHERE posts.id = ? AND (erased = 1 OR hidden = 1)""",
        author_id,
        message_id,
        guild_id,
        message_id,
        message_id,
        message_id,
    )
    return not erased and not await servers.suspension(sql, guild_id, author_id)


async def edit(sql: Sql, message_id: int, text: str | None, attachment_ids: Collection[int]) -> None:
    row = await row_of(sql, message_id)
    if row is None or row["gone"] or row["copy_id"] not in (0, message_id):
        return
    removed = 0
    if not (row["copy_id"] and attachment_ids):  # older rows have the original's ids for a copy's files
        removed = await attachments.keep_only(sql, row["id"], 0, attachment_ids)
    text = row["text"] if text is None else text
    if removed or text != row["text"]:
        await sql.execute("UPDATE messages SET text = ? WHERE id = ?", text, row["id"])
        await quotes.remove_unlinked(sql, row["id"], text)
        await conversations.revise(sql, row["conversation_id"], row["turn_id"])
        await exchanges.refresh_for(sql, row)
        await drafts.lapse_with(sql, row)


async def from_rows(sql: Sql, rows: Sequence[Row], *, images: int, characters: int) -> list[Message]:
    ids = [row["id"] for row in rows]
    files = await attachments.of_messages(sql, ids, images=images, characters=characters)
    quoted = await quotes.of_messages(sql, ids)
    return [
        Message(
            id=row["id"],
            author=author_of(row),
            text=row["text"],
            asks=bool(row["asks"]),
            attachments=tuple(files.get(row["id"], ())),
            quotes=tuple(quoted.get(row["id"], ())),
            turn_id=row["turn_id"],
        )
        for row in rows
    ]


def author_of(row: Row) -> Member:
    return Member(row["author_id"], row["author_name"], unpack_ids(row["author_roles"]))


async def mark_as_a_call(sql: Sql, message_id: int) -> None:
    """Record that a message mentions the bot, so that it is answered even after the agent has stepped back."""
    await sql.execute("UPDATE messages SET calls_bot = 1 WHERE id = ?", message_id)


async def mark_for_review(sql: Sql, message_id: int) -> None:
    await sql.execute("UPDATE messages SET for_review = 1 WHERE id = ?", message_id)


async def is_for_review(sql: Sql, message_id: int) -> bool:
    return bool(await sql.fetch("SELECT 1 FROM messages WHERE id = ? AND for_review = 1", message_id))


async def calls_bot(sql: Sql, message_id: int) -> bool:
    return bool(await sql.fetch("SELECT 1 FROM messages WHERE id = ? AND calls_bot = 1", message_id))


async def has_unanswered_question(sql: Sql, conversation_id: int) -> bool:
    query = "SELECT 1 FROM messages WHERE conversation_id = ? AND turn_id = 0 AND asks = 1 LIMIT 1"
    return bool(await sql.fetch(query, conversation_id))
