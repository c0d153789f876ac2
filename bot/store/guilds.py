"""Stores which servers are served, and which have lately removed the bot."""

from bot.domain.guilds import Verdict
from bot.domain.ids import new_id
from bot.store.database import Sql, first, insert, replacing

STILL_HERE = "guild_id NOT IN (SELECT guild_id FROM departures)"


async def verdict(sql: Sql, guild_id: int) -> Verdict | None:
    row = await first(sql, "SELECT verdict FROM verdicts WHERE guild_id = ?", guild_id)
    return Verdict(row["verdict"]) if row else None


async def save_verdict(sql: Sql, guild_id: int, verdict: Verdict) -> None:
    await insert(sql, "verdicts", replacing("guild_id", "verdict"), guild_id=guild_id, verdict=verdict)


async def verdicts(sql: Sql) -> dict[int, Verdict]:
    """Return the verdicts on the servers that the bot is in."""
    rows = await sql.fetch(f"SELECT * FROM verdicts WHERE {STILL_HERE} ORDER BY guild_id")
    return {row["guild_id"]: Verdict(row["verdict"]) for row in rows}


async def is_the_only_one_served(sql: Sql, guild_id: int) -> bool:
    rows = await sql.fetch("SELECT guild_id FROM verdicts WHERE verdict <> 'refused' AND " + STILL_HERE + " LIMIT 2")
    return [row["guild_id"] for row in rows] == [guild_id]


async def used_by(sql: Sql, member_id: int) -> set[int]:
    """Return the servers in which the member has asked something."""
    rows = await sql.fetch("SELECT DISTINCT guild_id FROM exchanges WHERE member_id = ?", member_id)
    return {row["guild_id"] for row in rows}


async def note_departure(sql: Sql, guild_id: int) -> None:
    """Record that the server has removed the bot. The first time counts, however often that is found."""
    await insert(sql, "departures", guild_id=guild_id, id=new_id())


async def has_departed(sql: Sql, guild_id: int) -> bool:
    return bool(await sql.fetch("SELECT 1 FROM departures WHERE guild_id = ?", guild_id))


async def note_return(sql: Sql, guild_id: int) -> None:
    await sql.execute("DELETE FROM departures WHERE guild_id = ?", guild_id)
