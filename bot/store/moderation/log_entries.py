"""Queues what each server's log channel has yet to show. An entry's subject is a call, an exchange or a change."""

from collections.abc import Collection
from dataclasses import dataclass

from bot.store import post_cleanup
from bot.store.database import Sql, first, placeholders
from bot.store.post_cleanup import CleanupAction

_OF_A_TURN = "subject_id IN (SELECT id FROM tool_calls WHERE turn_id = ? UNION ALL SELECT CAST(? AS BIGINT))"
_LOG_IS_OFF = "guild_id IN (SELECT guild_id FROM servers WHERE log_channel_id = 0)"
_SOURCE = """coalesce((SELECT channel_id FROM tool_calls WHERE id = subject_id AND private = 0),
    (SELECT channel_id FROM exchanges WHERE id = subject_id AND private = 0), 0)"""


@dataclass(frozen=True)
class DueEntry:
    """Describes an entry that the log channel lacks, or shows in an older version."""

    subject_id: int
    version: int
    alert: int  # the version that has to be posted afresh for attention, or 0 if that has been done
    channel_id: int
    message_id: int


async def touch(sql: Sql, guild_id: int, subject_id: int, *, alert: bool = False) -> None:
    """Make the entry of a new or changed subject due, if its server keeps a log."""
    await sql.execute(
        """INSERT INTO log_entries (subject_id, guild_id)
        SELECT CAST(? AS BIGINT), guild_id FROM servers WHERE guild_id = ? AND log_channel_id <> 0
        ON CONFLICT (subject_id) DO UPDATE SET version = log_entries.version + 1""",
        subject_id,
        guild_id,
    )
    if alert:
        await sql.execute("UPDATE log_entries SET alert = version WHERE subject_id = ?", subject_id)


async def outdate(sql: Sql, turn_id: int) -> None:
    """Make the existing entries of a turn and its calls due again."""
    query = f"UPDATE log_entries SET version = version + 1 WHERE {_OF_A_TURN} RETURNING subject_id"
    if await sql.fetch(query, turn_id, turn_id):
        # Where nothing keeps an entry up to date any more, its quote must not outlast the words.
        await remove(sql, f"{_OF_A_TURN} AND quotes = 1 AND {_LOG_IS_OFF}", turn_id, turn_id)


async def quoted_channels(sql: Sql, guild_id: int) -> list[tuple[int, int]]:
    """Returns each channel that is quoted, with the log channel that quotes it. Private threads count as channel 0."""
    query = f"SELECT DISTINCT {_SOURCE} AS source_id, channel_id FROM log_entries WHERE guild_id = ? AND quotes = 1"
    return [(row["source_id"], row["channel_id"]) for row in await sql.fetch(query, guild_id)]


async def outdate_quotes(sql: Sql, guild_id: int, source_id: int, log_channel_id: int) -> None:
    quoting = f"guild_id = ? AND quotes = 1 AND {_SOURCE} = ? AND channel_id = ?"
    arguments = (guild_id, source_id, log_channel_id)
    await remove(sql, f"{quoting} AND {_LOG_IS_OFF}", *arguments)
    await sql.execute(f"UPDATE log_entries SET version = version + 1 WHERE {quoting}", *arguments)


async def remove(sql: Sql, condition: str, *arguments: object, with_every_post: bool = False) -> None:
    """Delete the matching entries, and queue the deletion of their posts if those hold quotes."""
    for row in await sql.fetch(f"DELETE FROM log_entries WHERE {condition} RETURNING *", *arguments):
        if row["message_id"] and (row["quotes"] or with_every_post):
            await post_cleanup.add(sql, row["message_id"], row["guild_id"], row["channel_id"], CleanupAction.DELETE)


async def guilds_due(sql: Sql) -> list[int]:
    rows = await sql.fetch(
        """SELECT DISTINCT guild_id FROM log_entries JOIN servers USING (guild_id)
        WHERE shown < version AND log_channel_id <> 0"""
    )
    return [row["guild_id"] for row in rows]


async def next_due(sql: Sql, guild_id: int, *, except_for: Collection[int] = ()) -> DueEntry | None:
    """Return the next entry to post.

    Approvals and reports come first, then changes to posted entries, then new ones from the oldest.
    """
    passed_over = (0, *except_for)
    row = await first(
        sql,
        f"""SELECT * FROM log_entries WHERE guild_id = ? AND shown < version
        AND subject_id NOT IN {placeholders(passed_over)}
        ORDER BY alert > shown DESC, message_id <> 0 DESC, subject_id LIMIT 1""",
        guild_id,
        *passed_over,
    )
    if row is None:
        return None
    alert = row["alert"] if row["alert"] > row["shown"] else 0
    return DueEntry(row["subject_id"], row["version"], alert, row["channel_id"], row["message_id"])


async def mark_shown(sql: Sql, entry: DueEntry, *, quotes: bool) -> bool:
    """Record that an entry was posted, and queue the deletion of a message that it replaces.

    Returns False if the subject has been erased meanwhile.
    """
    row = await first(sql, "SELECT * FROM log_entries WHERE subject_id = ?", entry.subject_id)
    if row and row["message_id"] not in (0, entry.message_id):
        await post_cleanup.add(sql, row["message_id"], row["guild_id"], row["channel_id"], CleanupAction.DELETE)
    query = "UPDATE log_entries SET shown = ?, channel_id = ?, message_id = ?, quotes = ? WHERE subject_id = ?"
    return bool(await sql.execute(query, entry.version, entry.channel_id, entry.message_id, quotes, entry.subject_id))


async def adopt(sql: Sql, subject_id: int, channel_id: int, message_id: int, *, alerted: bool) -> None:
    """Take this message as the subject's entry, if it is from a send that was never confirmed. The entry stays due."""
    query = "SELECT * FROM log_entries WHERE subject_id = ? AND shown < version AND message_id < ?"
    if row := await first(sql, query, subject_id, message_id):
        await mark_shown(sql, DueEntry(subject_id, row["shown"], 0, channel_id, message_id), quotes=True)
        if alerted:
            await sql.execute("UPDATE log_entries SET alert = shown WHERE subject_id = ?", subject_id)


async def backlog(sql: Sql, guild_id: int) -> int:
    rows = await sql.fetch("SELECT count(*) AS n FROM log_entries WHERE guild_id = ? AND shown < version", guild_id)
    return int(rows[0]["n"])
