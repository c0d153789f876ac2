"""Members' messages and what came with them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from bot.domain.calls import File
from bot.domain.history import Attachment, Conversation, Member, Message, Outline, Quote
from bot.store import channels, conversations, servers
from bot.store.database import Row, Sql, first, insert, marks, pack_ids, unpack_ids

_BY_EITHER_ID = (
    "SELECT * FROM messages WHERE id = ? UNION ALL SELECT * FROM messages WHERE copy_id = ? AND copy_id <> 0"
)


async def add(sql: Sql, conversation: Conversation, messages: Sequence[Message]) -> None:
    """Store messages, and their conversation if it is new. One that is already stored changes nothing.

    Their files took time to read, in which a member may have been forgotten or suspended.
    """
    guild_id = conversation.guild_id
    kept = [message for message in messages if await readable(sql, guild_id, message.author.id, message.id)]
    if not kept or kept[-1] is not messages[-1]:  # the others came only as its context
        return
    await conversations.add(sql, conversation)
    if not conversation.owned:
        await conversations.note_past(sql, conversation)
    for message in kept:
        if message.quote and not await readable(sql, guild_id, message.quote.author_id, message.quote.message_id):
            message = replace(message, quote=None)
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


async def _insert(sql: Sql, conversation_id: int, message: Message) -> bool:
    quote = message.quote or Quote(0, 0, "")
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
        quote_id=quote.message_id,
        quote_author_id=quote.author_id,
        quote=quote.text,
    )
    for position, item in enumerate(message.attachments if added else ()):
        await insert(
            sql,
            "attachments",
            message_id=message.id,
            position=position,
            id=item.id,
            name=item.name,
            problem=item.problem,
            text=item.text,
            media_type=item.image.media_type if item.image else "",
            data=item.image.data if item.image else b"",
        )
    return added


async def row_of(sql: Sql, message_id: int) -> Row | None:
    """A message is found by its own id, and by its copy's."""
    return await first(sql, f"{_BY_EITHER_ID} LIMIT 1", message_id, message_id)


async def known(sql: Sql, message_id: int) -> bool:
    """Whether this is a stored message, or a post of one of the bot's turns."""
    query = f"SELECT id FROM ({_BY_EITHER_ID}) m UNION ALL SELECT id FROM posts WHERE id = ?"
    return bool(await sql.fetch(query, message_id, message_id, message_id))


async def author(sql: Sql, message_id: int) -> Member | None:
    row = await row_of(sql, message_id)
    return author_of(row) if row else None


async def hand_over(sql: Sql, message_id: int, copy_id: int, text: str) -> bool:
    """Only the copy's words stay, so that a mistaken pair keeps nothing that is no longer on show."""
    rows = await sql.fetch(
        """UPDATE messages SET copy_id = ?, text = ? WHERE id = ? AND gone = 0 AND copy_id = 0
        RETURNING conversation_id, turn_id""",
        copy_id,
        text,
        message_id,
    )
    for row in rows:
        await conversations.revise(sql, row["conversation_id"], row["turn_id"])
    return bool(rows)


async def has_copy(sql: Sql, message_id: int) -> bool:
    return bool(await sql.fetch("SELECT 1 FROM messages WHERE id = ? AND copy_id <> 0", message_id))


async def outline(sql: Sql, conversation_id: int, limit: int) -> list[Outline]:
    """Of the newest messages."""
    rows = await sql.fetch(
        """SELECT id, copy_id, text, quote_id,
        (SELECT count(*) FROM attachments WHERE message_id = m.id AND attachments.id <> 0) AS files
        FROM messages m WHERE conversation_id = ? AND gone = 0 ORDER BY id DESC LIMIT ?""",
        conversation_id,
        limit,
    )
    return [Outline(row["id"], row["copy_id"] or row["id"], row["text"], row["files"], row["quote_id"]) for row in rows]


async def is_stored_or_quoted(sql: Sql, message_id: int) -> bool:
    quoted = "SELECT 1 FROM messages WHERE quote_id = ? AND quote_id <> 0"
    return await known(sql, message_id) or bool(await sql.fetch(quoted, message_id))


async def readable(sql: Sql, guild_id: int, author_id: int, message_id: int) -> bool:
    """Whether a message that was found in Discord, in a thread's past or as a quote, may be shown to a model."""
    erased = await sql.fetch(
        f"""SELECT 1 FROM forgotten WHERE member_id = ? AND forgotten_at > ?
        UNION ALL SELECT 1 FROM ({_BY_EITHER_ID}) m WHERE gone = 1
        UNION ALL SELECT 1 FROM posts JOIN turns ON turns.id = posts.turn_id WHERE posts.id = ? AND erased = 1""",
        author_id,
        message_id,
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
    if not (row["copy_id"] and attachment_ids):  # a copy's files have ids of their own
        kept = (0, *attachment_ids)  # a forward has no id, and cannot be taken off its message
        query = f"DELETE FROM attachments WHERE message_id = ? AND id NOT IN {marks(kept)}"
        removed = await sql.execute(query, row["id"], *kept)
    text = row["text"] if text is None else text
    if removed or text != row["text"]:
        await sql.execute("UPDATE messages SET text = ? WHERE id = ?", text, row["id"])
        await conversations.revise(sql, row["conversation_id"], row["turn_id"])


async def requote(sql: Sql, quote: Quote) -> None:
    """Bring the copies of an edited message up to date."""
    rows = await sql.fetch(
        """UPDATE messages SET quote = ? WHERE quote_id = ? AND quote_id <> 0 AND quote <> ?
        RETURNING conversation_id, turn_id""",
        quote.text,
        quote.message_id,
        quote.text,
    )
    for row in rows:
        await conversations.revise(sql, row["conversation_id"], row["turn_id"])


async def unquote(sql: Sql, condition: str, *arguments: object) -> None:
    """Take the copy of a message out of the replies that quote it."""
    rows = await sql.fetch(
        f"""UPDATE messages SET quote = '', quote_id = 0, quote_author_id = 0 WHERE quote_id <> 0 AND {condition}
        RETURNING conversation_id, turn_id""",
        *arguments,
    )
    for row in rows:
        await conversations.revise(sql, row["conversation_id"], row["turn_id"])


async def from_rows(sql: Sql, rows: Sequence[Row], *, images: int) -> list[Message]:
    """Only the newest `images` pictures are loaded. The others have no data."""
    ids = [row["id"] for row in rows]
    found = await sql.fetch(
        f"""SELECT message_id, position, id, name, problem, media_type, text FROM attachments
        WHERE message_id IN {marks(ids)} ORDER BY message_id DESC, position DESC""",
        *ids,
    )
    attachments: defaultdict[int, list[Attachment]] = defaultdict(list)
    for item in found:
        image = None
        if item["media_type"]:
            images -= 1
            image = File(item["name"], item["media_type"], await _image(sql, item) if images >= 0 else b"")
        attachment = Attachment(item["id"], item["name"], item["text"], image, item["problem"])
        attachments[item["message_id"]].insert(0, attachment)
    return [
        Message(
            id=row["id"],
            author=author_of(row),
            text=row["text"],
            asks=bool(row["asks"]),
            attachments=tuple(attachments.get(row["id"], ())),
            quote=Quote(row["quote_id"], row["quote_author_id"], row["quote"]) if row["quote_id"] else None,
            turn_id=row["turn_id"],
        )
        for row in rows
    ]


def author_of(row: Row) -> Member:
    return Member(row["author_id"], row["author_name"], unpack_ids(row["author_roles"]))


async def _image(sql: Sql, item: Row) -> bytes:
    query = "SELECT data FROM attachments WHERE message_id = ? AND position = ?"
    row = await first(sql, query, item["message_id"], item["position"])
    return bytes(row["data"]) if row else b""
