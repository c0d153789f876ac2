"""Stores conversations, and members' choices of agent and model for new ones."""

import json
from dataclasses import fields

from bot.domain.history import TERMINAL, Conversation, Handover
from bot.domain.ids import new_id, new_id_after
from bot.domain.places import Pick
from bot.domain.text import Json
from bot.store import parts
from bot.store.database import Sql, first, insert, replacing

_COLUMNS = [field.name for field in fields(Conversation)]
_FLAGS = ("private", "owned", "invites_starter", "lacks_past", "summary_announced", "unasked")


async def get(sql: Sql, conversation_id: int) -> Conversation | None:
    row = await first(sql, "SELECT * FROM conversations WHERE id = ?", conversation_id)
    if row is None:
        return None
    values: Json = {name: row[name] for name in _COLUMNS} | {name: row[name] == 1 for name in _FLAGS}
    values["handover"] = Handover(row["handover"])
    return Conversation(**values)


async def add(sql: Sql, conversation: Conversation) -> None:
    await insert(sql, "conversations", **{name: getattr(conversation, name) for name in _COLUMNS}, active_at=new_id())


async def choose(sql: Sql, conversation: Conversation) -> None:
    """Store a conversation's agent and model."""
    await add(sql, conversation)
    query = "UPDATE conversations SET agent = ?, model = ?, former_agent = '' WHERE id = ?"
    await sql.execute(query, conversation.agent, conversation.model, conversation.id)


async def give_way(sql: Sql, before: Conversation, agent: str, model: str) -> None:
    """Replace a conversation's agent or model that is no longer available.

    A choice that a member has made meanwhile stays.
    """
    if (agent, model) != (before.agent, before.model):
        await sql.execute(
            "UPDATE conversations SET agent = ?, model = ?, former_agent = ? WHERE id = ? AND agent = ? AND model = ?",
            agent,
            model,
            before.former_agent if agent == before.agent else before.agent,
            before.id,
            before.agent,
            before.model,
        )


async def change(sql: Sql, conversation_id: int, **columns: object) -> None:
    changes = ", ".join(f"{column} = ?" for column in columns)
    await sql.execute(f"UPDATE conversations SET {changes} WHERE id = ?", *columns.values(), conversation_id)


async def try_again_unasked(sql: Sql, conversation_id: int) -> None:
    """Have the bot answer unasked in a thread again.

    It may have withdrawn, after dropping an unseen answer, while the next question was arriving.
    """
    await sql.execute("UPDATE conversations SET owned = 1, unasked = 1 WHERE id = ? AND owned = 0", conversation_id)


async def note_past(sql: Sql, conversation: Conversation) -> None:
    await sql.execute("UPDATE conversations SET lacks_past = ? WHERE id = ?", conversation.lacks_past, conversation.id)


async def retitle(sql: Sql, conversation_id: int, title: str) -> None:
    await sql.execute(
        "UPDATE conversations SET pending_title = ? WHERE id = ? AND pending_title <> ''", title, conversation_id
    )


async def mark_opened(sql: Sql, conversation_id: int) -> None:
    await sql.execute("UPDATE conversations SET pending_title = '' WHERE id = ?", conversation_id)


async def save_compaction(sql: Sql, conversation: Conversation) -> bool:
    """Store how the history was shortened, unless that history has changed meanwhile."""
    changed = await sql.execute(
        """UPDATE conversations SET trimmed_until = ?, summary_until = ?, summary = ?, summary_announced = ?
        WHERE id = ? AND revision = ?""",
        conversation.trimmed_until,
        conversation.summary_until,
        conversation.summary,
        conversation.summary_announced,
        conversation.id,
        conversation.revision,
    )
    return bool(changed)


async def revise(sql: Sql, conversation_id: int, turn_id: int) -> None:
    """Record that a turn has changed, and delete every summary that covers it."""
    if turn_id:
        await sql.execute("UPDATE conversations SET revision = revision + 1 WHERE id = ?", conversation_id)
        await sql.execute(
            """UPDATE conversations SET summary = '', summary_until = 0
            WHERE id = ? AND summary_until >= ? AND reset_at < ?""",
            conversation_id,
            turn_id,
            turn_id,
        )
        await erase_provider_summaries(sql, "conversation_id = ? AND id >= ?", conversation_id, turn_id)


async def revised_since(sql: Sql, conversation_id: int, revision: int) -> bool:
    query = "SELECT 1 FROM conversations WHERE id = ? AND revision <> ?"
    return bool(await sql.fetch(query, conversation_id, revision))


async def erase_provider_summaries(sql: Sql, condition: str, *arguments: object) -> None:
    """Take out of these turns what a provider wrote to stand in for the conversation before them."""
    for row in await sql.fetch(f"SELECT id, parts FROM turns WHERE {condition} AND {parts.HOLDS_SUMMARY}", *arguments):
        kept = parts.without_summaries(json.loads(row["parts"]))
        await sql.execute("UPDATE turns SET parts = ? WHERE id = ?", parts.dump(kept), row["id"])


async def reset(sql: Sql, conversation_id: int) -> None:
    (newest,) = await sql.fetch(
        """SELECT max(id) AS id FROM (SELECT id FROM turns WHERE conversation_id = ?
        UNION ALL SELECT reset_at FROM conversations WHERE id = ?) so_far""",
        conversation_id,
        conversation_id,
    )
    now = new_id_after(newest["id"] or 0)
    await sql.execute("UPDATE messages SET turn_id = ? WHERE conversation_id = ? AND turn_id = 0", now, conversation_id)
    await sql.execute(
        """UPDATE conversations
        SET reset_at = ?, summary = '', summary_until = 0, summary_announced = 0, lacks_past = 0,
        revision = revision + 1
        WHERE id = ?""",
        now,
        conversation_id,
    )


async def latest_in_terminal(sql: Sql) -> Conversation | None:
    row = await first(sql, "SELECT id FROM conversations WHERE guild_id = ? ORDER BY active_at DESC LIMIT 1", TERMINAL)
    return await get(sql, row["id"]) if row else None


async def preferences(sql: Sql, guild_id: int, member_id: int) -> dict[int, Pick]:
    """Return the member's choices for new threads, by channel. The choice for the whole server is under 0."""
    rows = await sql.fetch("SELECT * FROM preferences WHERE guild_id = ? AND member_id = ?", guild_id, member_id)
    return {row["channel_id"]: Pick(row["agent"], row["model"]) for row in rows}


async def prefer(sql: Sql, guild_id: int, member_id: int, channel_id: int, pick: Pick) -> None:
    conflict = replacing("guild_id, member_id, channel_id", "agent", "model")
    await insert(
        sql, "preferences", conflict, guild_id=guild_id, member_id=member_id, channel_id=channel_id, **vars(pick)
    )
