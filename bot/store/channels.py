"""How far the bot has heard in each place where it is used, and when it last saw that a thread exists."""

from collections.abc import Iterable, Mapping

from bot.domain.ids import new_id
from bot.store.database import Sql, first, insert


async def watch(sql: Sql, guild_id: int, channel_ids: Iterable[int], since: int) -> None:
    for channel_id in channel_ids:
        await insert(sql, "channels", id=channel_id, guild_id=guild_id, heard_until=since)


async def marks(sql: Sql, guild_id: int) -> dict[int, int]:
    """The last message heard in each of a server's channels that are in use."""
    return {
        row["id"]: row["heard_until"] for row in await sql.fetch("SELECT * FROM channels WHERE guild_id = ?", guild_id)
    }


async def heard_until(sql: Sql, channel_id: int) -> int | None:
    row = await first(sql, "SELECT heard_until FROM channels WHERE id = ?", channel_id)
    return int(row["heard_until"]) if row else None


async def advance(sql: Sql, heard: Mapping[int, int]) -> None:
    rows = [(message_id, channel_id, message_id) for channel_id, message_id in heard.items()]
    await sql.execute_many("UPDATE channels SET heard_until = ? WHERE id = ? AND heard_until < ?", rows)


async def threads_to_look_for(sql: Sql, guild_id: int, stored_before: int) -> dict[int, int]:
    """Each with its parent. Those used since the last look come first, and then those not looked for the longest."""
    rows = await sql.fetch(
        """SELECT id, channel_id FROM conversations WHERE guild_id = ? AND stored_at < ? AND pending_title = ''
        ORDER BY CASE WHEN active_at > looked_at THEN 0 ELSE looked_at END, active_at DESC""",
        guild_id,
        stored_before,
    )
    return {row["id"]: row["channel_id"] for row in rows}


async def mark_looked_for(sql: Sql, thread_id: int) -> None:
    await sql.execute("UPDATE conversations SET looked_at = ? WHERE id = ?", new_id(), thread_id)
