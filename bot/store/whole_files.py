"""Gives tools the uncut texts of a conversation's files. A file that does not fit is left out, and never cut."""

import json
from collections.abc import Sequence

from bot.domain.history import Conversation
from bot.domain.tools import MAX_FILE_CHARACTERS
from bot.store.database import Row, Sql

_DROPPED = "'{}'"  # differs from '', which would mean that the models' text is the whole file


async def read(sql: Sql, conversation: Conversation, turn_id: int) -> dict[str, str]:
    """Return the texts by file name. Of two files with one name, the older gets a number."""
    files: dict[str, str] = {}
    kept, _ = _within_the_limit(await _listed(sql, conversation.id))
    for row in kept:
        if conversation.reset_at < row["turn_id"] <= turn_id:
            query = "SELECT whole, CASE WHEN whole = '' THEN text END AS text FROM attachments"
            for own in await sql.fetch(
                f"{query} WHERE message_id = ? AND position = ?", row["message_id"], row["position"]
            ):
                texts = json.loads(own["whole"]) if own["whole"] else {"": own["text"]}
                name = _free_name(row["name"], files)
                files |= {f"{name}/{sheet}" if sheet else name: text for sheet, text in texts.items()}
                files.setdefault(name, next(iter(texts.values())))
    return files


async def make_room(sql: Sql, conversation_id: int) -> None:
    _, over = _within_the_limit(await _listed(sql, conversation_id))
    query = f"UPDATE attachments SET whole = {_DROPPED} WHERE message_id = ? AND position = ? AND whole <> ''"
    await sql.execute_many(query, [(row["message_id"], row["position"]) for row in over])


async def _listed(sql: Sql, conversation_id: int) -> Sequence[Row]:
    return await sql.fetch(
        f"""SELECT message_id, position, name, turn_id,
        CASE WHEN whole = '' THEN length(a.text) ELSE length(whole) END AS size
        FROM messages m JOIN attachments a ON a.message_id = m.id
        WHERE conversation_id = ? AND spoken = 0 AND whole <> {_DROPPED}
        AND (whole <> '' OR (a.text <> '' AND left_out = 0))
        ORDER BY message_id DESC, position LIMIT 1000""",
        conversation_id,
    )


def _within_the_limit(rows: Sequence[Row]) -> tuple[Sequence[Row], Sequence[Row]]:
    total = 0
    for count, row in enumerate(rows):
        total += row["size"]
        if total > MAX_FILE_CHARACTERS:
            return rows[:count], rows[count:]
    return rows, ()


def _free_name(name: str, taken: dict[str, str]) -> str:
    return next(free for n in range(1, len(taken) + 2) if (free := name if n == 1 else f"{name} ({n})") not in taken)
