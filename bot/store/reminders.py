"""Stores members' reminders and time zones."""

from dataclasses import asdict, fields

from bot.domain.rules import Shards
from bot.domain.schedules import REMIND, Reminder
from bot.store.database import Row, Sql, first, insert, served_by


async def add(sql: Sql, reminder: Reminder) -> None:
    await insert(sql, "reminders", **asdict(reminder))


async def get(sql: Sql, reminder_id: int) -> Reminder | None:
    row = await first(sql, "SELECT * FROM reminders WHERE id = ?", reminder_id)
    return _reminder(row) if row else None


async def of_member(sql: Sql, guild_id: int, member_id: int) -> list[Reminder]:
    query = "SELECT * FROM reminders WHERE member_id = ? AND guild_id = ? ORDER BY due_at, id"
    return [_reminder(row) for row in await sql.fetch(query, member_id, guild_id)]


async def due_by(sql: Sql, shards: Shards, moment: int) -> dict[int, int]:
    """Return the times of the reminders that are due by then, by id and earliest first."""
    query = f"SELECT id, due_at FROM reminders WHERE due_at <= ? AND {served_by(shards)} ORDER BY due_at, id"
    return {row["id"]: row["due_at"] for row in await sql.fetch(query, moment)}


async def is_hidden(sql: Sql, reminder: Reminder) -> bool:
    """Tell whether a moderator has hidden a call that set a reminder in the same turn."""
    query = "SELECT 1 FROM tool_calls WHERE turn_id = ? AND name = ? AND hidden = 1"
    return bool(await sql.fetch(query, reminder.turn_id, REMIND))


async def blank_hidden(sql: Sql, condition: str, *arguments: object) -> None:
    """Empty the reminders of those matching calls that are hidden, before the calls go and nothing else says so."""
    hidden = f"SELECT member_id, turn_id FROM tool_calls WHERE name = ? AND hidden = 1 AND ({condition})"
    await sql.execute(f"UPDATE reminders SET text = '' WHERE (member_id, turn_id) IN ({hidden})", REMIND, *arguments)


async def remove(sql: Sql, reminder_id: int) -> None:
    await sql.execute("DELETE FROM reminders WHERE id = ?", reminder_id)


async def remove_in(sql: Sql, guild_id: int, channel_id: int) -> None:
    """Delete the reminders of a thread, or of a channel and its threads."""
    query = "DELETE FROM reminders WHERE guild_id = ? AND (shown_in = ? OR channel_id = ?)"
    await sql.execute(query, guild_id, channel_id, channel_id)


async def zone_of(sql: Sql, member_id: int) -> str:
    row = await first(sql, "SELECT zone FROM time_zones WHERE member_id = ?", member_id)
    return str(row["zone"]) if row else ""


async def zones_of_askers(sql: Sql, conversation_id: int) -> dict[int, str]:
    """Return the time zones of the members who have asked in a conversation, by member."""
    rows = await sql.fetch(
        """SELECT member_id, zone FROM time_zones
        WHERE member_id IN (SELECT asker_id FROM turns WHERE conversation_id = ?)""",
        conversation_id,
    )
    return {row["member_id"]: row["zone"] for row in rows}


async def set_zone(sql: Sql, guild_id: int, member_id: int, zone: str) -> None:
    """Replace a member's time zone. An empty one only removes it."""
    await sql.execute("DELETE FROM time_zones WHERE member_id = ?", member_id)
    if zone:
        await insert(sql, "time_zones", member_id=member_id, guild_id=guild_id, zone=zone)


def _reminder(row: Row) -> Reminder:
    return Reminder(**{field.name: row[field.name] for field in fields(Reminder)})
