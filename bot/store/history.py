"""Reads a conversation in order: each turn comes after the messages that it read."""

from bot.domain.history import Entry, Message, turn_of
from bot.domain.ids import LAST_ID
from bot.domain.turns import Turn
from bot.store import attachments, messages, turns
from bot.store.database import Sql
from bot.store.knowledge import corrections


async def load(
    sql: Sql,
    conversation_id: int,
    *,
    after: int,
    until: int,
    limit: int,
    images: int = 0,
    made_pictures: int = 0,
    characters: int = attachments.WHOLE,
    titles: bool = False,
) -> list[Entry]:
    """Load the newest `limit` messages of the turns in a range of ids, together with those turns.

    A retry that has failed and a draft that has not been sent are no part of the history once they have ended.
    """
    said = await sql.fetch(
        """SELECT * FROM messages WHERE conversation_id = ? AND turn_id > ? AND turn_id <= ? AND gone = 0
        ORDER BY turn_id DESC, id DESC LIMIT ?""",
        conversation_id,
        after,
        until,
        limit,
    )
    answered = await sql.fetch(
        """SELECT * FROM turns WHERE conversation_id = ? AND id > ? AND id <= ? AND state <> 'replaced' AND erased = 0
        AND ((replaces = 0 AND draft = 0) OR state = 'running') ORDER BY id DESC LIMIT ?""",
        conversation_id,
        said[-1]["turn_id"] - 1 if len(said) == limit else after,
        until,
        limit,
    )
    being_retried = {row["replaces"] for row in answered}
    answered = [row for row in answered if row["id"] not in being_retried]
    entries: list[Entry] = [
        *await messages.from_rows(sql, said, images=images, characters=characters),
        *await turns.from_rows(sql, answered, pictures=made_pictures, titles=titles),
    ]
    for correction in await corrections.in_thread(sql, conversation_id, after=after, until=until) if entries else ():
        # It stands with the messages of the first turn after it, and so in the same place in every request.
        later = (turn_of(entry) for entry in entries if turn_of(entry) > correction.id)
        entries.append(correction.as_message(min(later, default=until)))
    return sorted(entries, key=lambda entry: (turn_of(entry), not isinstance(entry, Message), entry.id))


async def whole(sql: Sql, conversation_id: int, *, limit: int) -> list[Entry]:
    """Load the history across resets, followed by the messages that no turn has read yet."""
    answered = await load(sql, conversation_id, after=0, until=LAST_ID, limit=limit, titles=True)
    answered = [entry for entry in answered if not (isinstance(entry, Turn) and entry.draft)]
    return answered + await load(sql, conversation_id, after=-1, until=0, limit=limit)
