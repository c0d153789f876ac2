"""The queue of what each server's log channel has yet to show."""

from dataclasses import dataclass

from bot.store.database import Sql, first


@dataclass(frozen=True)
class DueEntry:
    """A call's entry that the log channel lacks, or shows in an older version."""

    call_id: int
    version: int
    alert: int  # the version that calls for attention, or 0 if that has been shown
    channel_id: int
    message_id: int


async def touch(sql: Sql, call_id: int, *, alert: bool) -> None:
    """The call has changed. If its server keeps a log, its entry is due."""
    await sql.execute(
        """INSERT INTO log_entries (call_id, guild_id)
        SELECT id, guild_id FROM tool_calls JOIN servers USING (guild_id) WHERE id = ? AND log_channel_id <> 0
        ON CONFLICT (call_id) DO UPDATE SET version = log_entries.version + 1""",
        call_id,
    )
    if alert:
        await sql.execute("UPDATE log_entries SET alert = version WHERE call_id = ?", call_id)


async def guilds_due(sql: Sql) -> list[int]:
    rows = await sql.fetch(
        """SELECT DISTINCT guild_id FROM log_entries JOIN servers USING (guild_id)
        WHERE shown < version AND log_channel_id <> 0"""
    )
    return [row["guild_id"] for row in rows]


async def next_due(sql: Sql, guild_id: int) -> DueEntry | None:
    """Approvals and reports go first, then changes to entries that are on show, then new ones from the oldest."""
    row = await first(
        sql,
        """SELECT * FROM log_entries WHERE guild_id = ? AND shown < version
        ORDER BY alert > shown DESC, message_id <> 0 DESC, call_id LIMIT 1""",
        guild_id,
    )
    if row is None:
        return None
    alert = row["alert"] if row["alert"] > row["shown"] else 0
    return DueEntry(row["call_id"], row["version"], alert, row["channel_id"], row["message_id"])


async def mark_shown(sql: Sql, call_id: int, version: int, channel_id: int, message_id: int) -> None:
    query = "UPDATE log_entries SET shown = ?, channel_id = ?, message_id = ? WHERE call_id = ?"
    await sql.execute(query, version, channel_id, message_id, call_id)


async def backlog(sql: Sql, guild_id: int) -> int:
    rows = await sql.fetch("SELECT count(*) AS n FROM log_entries WHERE guild_id = ? AND shown < version", guild_id)
    return int(rows[0]["n"])
