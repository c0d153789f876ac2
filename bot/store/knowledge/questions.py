"""Reads what a turn's lookup goes by: its questions, the thread's earlier messages, and the numbers that are taken."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby

from bot.domain.history import Conversation
from bot.domain.ids import title_id
from bot.domain.turns import Lookup, Turn
from bot.store import turn_rows
from bot.store.database import Row, Sql, placeholders

_MOST_MESSAGES = 30
_MOST_EARLIER = 6  # turns
_MOST_FILES = 4
_END_OF_A_FILE = 40_000  # characters
_MOST_NUMBERED = 200  # turns


@dataclass(frozen=True)
class Said:
    """Holds the messages that one turn read of one member."""

    text: str
    title: str = ""  # of the thread, if they opened it with these messages
    files: tuple[str, ...] = ()  # the ends of their texts
    quoted: str = ""


async def said_in(sql: Sql, conversation: Conversation, turn: Turn) -> tuple[Said, list[Said]]:
    """Return a turn's question, and what its asker said before, newest first. If they said nothing, what others did."""
    columns = "SELECT id, turn_id, author_id, text FROM messages WHERE conversation_id = ? AND gone = 0"
    newest = f"ORDER BY turn_id DESC, id DESC LIMIT {_MOST_MESSAGES}"
    title = title_id(conversation.id)
    query = f"{columns} AND turn_id = ? AND (asks = 1 OR (id = ? AND author_id = ?)) {newest}"
    asked = await sql.fetch(query, conversation.id, turn.id, title, turn.asker.id)
    query = f"{columns} AND turn_id > ? AND id < ? {newest}"
    before = await sql.fetch(query, conversation.id, conversation.reset_at, turn.question_id)
    before = [row for row in before if row["id"] not in {own["id"] for own in asked}]
    before = [row for row in before if row["author_id"] == turn.asker.id] or before
    groups = [asked, *(list(rows) for _, rows in groupby(before, lambda row: row["turn_id"]))][: 1 + _MOST_EARLIER]
    ids = [row["id"] for rows in groups for row in rows]
    files = await _files(sql, ids)
    query = f"SELECT text FROM quotes WHERE message_id IN {placeholders(asked)} AND kind <> 'above'"
    quoted = "\n".join(row["text"] for row in await sql.fetch(query, *(row["id"] for row in asked)))

    def said(rows: Sequence[Row]) -> Said:
        own = [row for row in reversed(rows) if row["id"] != title]
        attached = [file for row in own for file in files[row["id"]]]
        texts = [*(row["text"] for row in own), *(file["text"] for file in attached if file["spoken"])]
        name = next((row["text"].partition(" [tags: ")[0] for row in rows if row["id"] == title), "")
        logs = tuple(file["text"] for file in attached if not file["spoken"])
        return Said("\n".join(texts), name, logs, quoted if rows is asked else "")

    return said(asked), list(map(said, groups[1:]))


async def lookups_in_thread(sql: Sql, conversation_id: int) -> list[Lookup]:
    """Return the lookups of a thread's latest turns in their order, also from before a reset or a retry."""
    query = "SELECT lookups FROM turns WHERE conversation_id = ? AND lookups <> '[]' ORDER BY id DESC LIMIT ?"
    rows = await sql.fetch(query, conversation_id, _MOST_NUMBERED)
    return [lookup for row in reversed(rows) for lookup in turn_rows.lookups_in(row)]


async def _files(sql: Sql, message_ids: Collection[int]) -> dict[int, list[Row]]:
    rows = await sql.fetch(
        f"""SELECT message_id, spoken, CASE WHEN length(text) <= {_END_OF_A_FILE} THEN text
            ELSE substr(text, length(text) - {_END_OF_A_FILE}) END AS text
        FROM attachments WHERE message_id IN {placeholders(message_ids)} AND text <> ''
        ORDER BY message_id DESC, position LIMIT {_MOST_FILES}""",
        *message_ids,
    )
    found = defaultdict(list)
    for row in rows:
        found[row["message_id"]].append(row)
    return found
