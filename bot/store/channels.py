"""Stores up to which message the bot has handled each channel, and when it last saw that a thread exists."""

from collections.abc import Mapping

from bot.domain.history import Conversation
from bot.domain.ids import LAST_ID, new_id
from bot.store import metadata
from bot.store.database import Sql, first, insert


async def watch(sql: Sql, conversation: Conversation, since: int) -> None:
    guild_id = conversation.guild_id
    await insert(sql, "channels", id=conversation.id, guild_id=guild_id, heard_until=since)
    if await heard_until(sql, conversation.channel_id) is None:
        # An earlier message there may still be on its way in.
        mark = min(since, await server_mark(sql, guild_id))
        await insert(sql, "channels", id=conversation.channel_id, guild_id=guild_id, heard_until=mark)


async def checkpoints(sql: Sql, guild_id: int) -> dict[int, int]:
    """Return the id of the last handled message in each of a server's channels that are in use."""
    return {
        row["id"]: row["heard_until"] for row in await sql.fetch("SELECT * FROM channels WHERE guild_id = ?", guild_id)
    }


async def with_waiting_drafts(sql: Sql, guild_id: int) -> set[int]:
    query = "SELECT conversation_id FROM exchanges WHERE draft IN ('writing', 'waiting') AND guild_id = ?"
    return {row["conversation_id"] for row in await sql.fetch(query, guild_id)}


async def heard_until(sql: Sql, channel_id: int) -> int | None:
    row = await first(sql, "SELECT heard_until FROM channels WHERE id = ?", channel_id)
    return int(row["heard_until"]) if row else None


async def advance(sql: Sql, heard: Mapping[int, int]) -> None:
    rows = [(message_id, channel_id, message_id) for channel_id, message_id in heard.items()]
    await sql.execute_many("UPDATE channels SET heard_until = ? WHERE id = ? AND heard_until < ?", rows)


async def server_mark(sql: Sql, guild_id: int) -> int:
    """Return the checkpoint of a server's channels that have none of their own, or 0 if there is none yet."""
    if stored := await metadata.get(sql, _name(guild_id)):
        return int(stored)
    (row,) = await sql.fetch("SELECT max(heard_until) AS latest FROM channels WHERE guild_id = ?", guild_id)
    return int(row["latest"] or 0)


async def settle_server(sql: Sql, guild_id: int, mark: int) -> None:
    """Give a server its checkpoint, unless it has one already."""
    await metadata.settle(sql, _name(guild_id), str(mark))


async def advance_servers(sql: Sql, heard: Mapping[int, int]) -> None:
    for guild_id, message_id in heard.items():
        await metadata.put(sql, _name(guild_id), str(max(message_id, await server_mark(sql, guild_id))))


async def forget_server(sql: Sql, guild_id: int) -> None:
    await sql.execute("DELETE FROM facts WHERE name = ?", _name(guild_id))


async def threads_to_look_for(sql: Sql, guild_id: int, stored_before: int) -> dict[int, int]:
    """Return the threads whose existence should be checked, each with its parent.

    Threads used since their last check come first, and then those unchecked for the longest.
    """
    rows = await sql.fetch(
        """SELECT id, channel_id FROM conversations WHERE guild_id = ? AND stored_at < ? AND pending_title = ''
        AND in_channel_until <> ? ORDER BY CASE WHEN active_at > looked_at THEN 0 ELSE looked_at END, active_at DESC""",
        guild_id,
        stored_before,
        LAST_ID,
    )
    return {row["id"]: row["channel_id"] for row in rows}


async def with_threadless_conversations(sql: Sql, guild_id: int) -> set[int]:
    """Return the server's channels that hold a conversation with no thread."""
    query = "SELECT DISTINCT channel_id FROM conversations WHERE guild_id = ? AND in_channel_until = ?"
    return {row["channel_id"] for row in await sql.fetch(query, guild_id, LAST_ID)}


async def mark_looked_for(sql: Sql, thread_id: int) -> None:
    await sql.execute("UPDATE conversations SET looked_at = ? WHERE id = ?", new_id(), thread_id)


def _name(guild_id: int) -> str:
    return f"heard in {guild_id}"
