"""Links a member's message to the copies that a proxy, such as PluralKit, has posted in its place.

The first copy's id is stored with the message, and each extra copy becomes a message of its own. An extra copy that is
in the parent channel, beside the message that its thread was opened on, has its own id as `copy_id`.
"""

from collections.abc import Sequence

from bot.domain.history import ProxyCopy
from bot.store import attachments, conversations, messages, quotes
from bot.store.database import Row, Sql, insert
from bot.store.moderation import exchanges

_INHERITED = (
    "conversation_id",
    "turn_id",
    "author_id",
    "author_name",
    "author_roles",
    "asks",
    "calls_bot",
    "for_review",
)


async def replace_with_copy(sql: Sql, message_id: int, copy: ProxyCopy, extra_copies: Sequence[ProxyCopy]) -> bool:
    """Replace a message's text with its copy's, so that a mistaken match keeps no words that Discord has lost."""
    query = "UPDATE messages SET copy_id = ?, text = ? WHERE id = ? AND gone = 0 AND copy_id = 0 RETURNING *"
    rows = await sql.fetch(query, copy.id, copy.text, message_id)
    for row in rows:
        await attachments.renumber(sql, message_id, copy.file_ids)
        await _complete(sql, row, extra_copies)
    return bool(rows)


async def add_extra_copies(sql: Sql, message_id: int, extra_copies: Sequence[ProxyCopy]) -> None:
    for row in await sql.fetch("SELECT * FROM messages WHERE id = ? AND gone = 0", message_id):
        await _complete(sql, row, extra_copies)


async def replace(sql: Sql, old_id: int, new: ProxyCopy) -> bool:
    """Move a stored message to a new copy, if that has the same text and as many files.

    Returns whether it was moved.
    """
    row = await messages.row_of(sql, old_id)
    if row is None or row["gone"] or row["copy_id"] not in (0, old_id) or row["text"] != new.text:
        return False
    if len(await attachments.own_ids(sql, row["id"])) != len(new.file_ids):
        return False
    await sql.execute("UPDATE messages SET copy_id = ? WHERE id = ?", new.id, row["id"])
    await attachments.renumber(sql, row["id"], new.file_ids)
    if old_id != row["id"]:  # quotes of the old copy could no longer be found from the message
        await quotes.remove(sql, "source_id = ?", old_id)
    return True


async def _complete(sql: Sql, message: Row, extra_copies: Sequence[ProxyCopy]) -> None:
    inherited = {column: message[column] for column in _INHERITED}
    for copy in extra_copies:
        copy_id = copy.id if copy.in_channel else 0
        await insert(
            sql, "messages", id=copy.id, copy_id=copy_id, in_channel=message["in_channel"], text=copy.text, **inherited
        )
    await conversations.revise(sql, message["conversation_id"], message["turn_id"])
    await exchanges.refresh_for(sql, message)
