"""The queue of what each server's log channel has yet to show."""

from collections.abc import Collection
from dataclasses import dataclass

from bot.store import leftovers
from bot.store.database import Sql, first, marks
from bot.store.leftovers import Chore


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


async def next_due(sql: Sql, guild_id: int, *, except_for: Collection[int] = ()) -> DueEntry | None:
    """Approvals and reports go first, then changes to entries that are on show, then new ones from the oldest."""
    passed_over = (0, *except_for)
    row = await first(
        sql,
        f"""SELECT * FROM log_entries WHERE guild_id = ? AND shown < version AND call_id NOT IN {marks(passed_over)}
        ORDER BY alert > shown DESC, message_id <> 0 DESC, call_id LIMIT 1""",
        guild_id,
        *passed_over,
    )
    if row is None:
        return None
    alert = row["alert"] if row["alert"] > row["shown"] else 0
    return DueEntry(row["call_id"], row["version"], alert, row["channel_id"], row["message_id"])


async def mark_shown(sql: Sql, call_id: int, version: int, channel_id: int, message_id: int) -> bool:
    """False if the call has been erased meanwhile. A message that this one replaces is left over, to be deleted."""
    row = await first(sql, "SELECT * FROM log_entries WHERE call_id = ?", call_id)
    if row and row["message_id"] not in (0, message_id):
        await leftovers.add(sql, row["message_id"], row["guild_id"], row["channel_id"], Chore.DELETE)
    query = "UPDATE log_entries SET shown = ?, channel_id = ?, message_id = ? WHERE call_id = ?"
    return bool(await sql.execute(query, version, channel_id, message_id, call_id))


async def adopt(sql: Sql, call_id: int, channel_id: int, message_id: int, *, alerted: bool) -> None:
    """Take this message as the call's entry, if it is from a send that was never confirmed. The entry stays due."""
    query = "SELECT * FROM log_entries WHERE call_id = ? AND shown < version AND message_id < ?"
    if row := await first(sql, query, call_id, message_id):
        await mark_shown(sql, call_id, row["shown"], channel_id, message_id)
        if alerted:
            await sql.execute("UPDATE log_entries SET alert = shown WHERE call_id = ?", call_id)


async def backlog(sql: Sql, guild_id: int) -> int:
    rows = await sql.fetch("SELECT count(*) AS n FROM log_entries WHERE guild_id = ? AND shown < version", guild_id)
    return int(rows[0]["n"])
