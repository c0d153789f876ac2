"""Stores the notes that agents keep about members."""

import json
from collections.abc import Collection
from dataclasses import fields

from bot.domain.ids import new_id
from bot.domain.notes import Note
from bot.domain.phrases import Phrase
from bot.domain.text import folded
from bot.store import conversations, parts, phrases
from bot.store.database import Sql, insert, placeholders, unpack_ids
from bot.store.moderation import log_entries

_COLUMNS = [field.name for field in fields(Note)]

_REMOVED = Phrase("The member has removed this note.")


async def add(sql: Sql, note: Note) -> None:
    await insert(sql, "notes", **vars(note))


async def mark_used(sql: Sql, used: Collection[Note]) -> None:
    await sql.execute(
        f"UPDATE notes SET used_at = ? WHERE id IN {placeholders(used)}", new_id(), *(note.id for note in used)
    )


async def of_member(sql: Sql, guild_id: int, member_id: int, *, with_hidden: bool = True) -> list[Note]:
    """Return a member's notes in one server, oldest first."""
    shown = "TRUE" if with_hidden else "NOT EXISTS (SELECT 1 FROM tool_calls c WHERE c.id = call_id AND hidden = 1)"
    query = f"SELECT * FROM notes WHERE member_id = ? AND guild_id = ? AND {shown} ORDER BY id"
    return [Note(*(row[name] for name in _COLUMNS)) for row in await sql.fetch(query, member_id, guild_id)]


async def remove(sql: Sql, guild_id: int, member_id: int, gone: Collection[Note]) -> None:
    """Delete notes, also from the calls that made them and from the reasoning of every turn that read them."""
    await sql.execute(f"DELETE FROM notes WHERE id IN {placeholders(gone)}", *(note.id for note in gone))
    texts = {folded(note.text) for note in gone}
    query = "SELECT * FROM tool_calls WHERE guild_id = ? AND member_id = ? AND personal = 1 AND query <> ''"
    for call in await sql.fetch(query, guild_id, member_id):
        if folded(call["query"]) in texts or any(note.call_id == call["id"] for note in gone):
            await sql.execute(
                """UPDATE tool_calls SET arguments = '', query = '', spaced = '', card_due = 1,
                result = ?, caption = ? WHERE id = ?""",
                str(_REMOVED),
                phrases.pack(_REMOVED),
                call["id"],
            )
            await _erase_reasoning(sql, call["turn_id"])
            await log_entries.outdate(sql, call["turn_id"])
    for turn in await sql.fetch("SELECT id, note_ids FROM turns WHERE asker_id = ? AND note_ids <> ''", member_id):
        if not unpack_ids(turn["note_ids"]).isdisjoint(note.id for note in gone):
            await _erase_reasoning(sql, turn["id"])


async def _erase_reasoning(sql: Sql, turn_id: int) -> None:
    for turn in await sql.fetch("SELECT conversation_id, parts FROM turns WHERE id = ?", turn_id):
        kept = map(parts.without_provider_data, json.loads(turn["parts"]))
        await sql.execute("UPDATE turns SET parts = ? WHERE id = ?", parts.dump(kept), turn_id)
        await conversations.revise(sql, turn["conversation_id"], turn_id)
