"""Counts what a member gets only a few of, such as pings. The count outlives a restart."""

from bot.domain import clock
from bot.domain.ids import id_at, new_id
from bot.store.database import Sql, insert

PINGS_AN_HOUR = 3


async def take(sql: Sql, guild_id: int, member_id: int, kind: str, *, most: int, since: int) -> bool:
    """Count one use. Returns False instead if the member has had `most` of this kind since the id `since`."""
    query = "SELECT 1 FROM occasions WHERE member_id = ? AND guild_id = ? AND kind = ? AND id >= ?"
    if len(await sql.fetch(query, member_id, guild_id, kind, since)) >= most:
        return False
    return await insert(sql, "occasions", id=new_id(), guild_id=guild_id, member_id=member_id, kind=kind)


async def take_ping(sql: Sql, guild_id: int, member_id: int, kind: str) -> bool:
    return await take(sql, guild_id, member_id, kind, most=PINGS_AN_HOUR, since=id_at(clock.now() - 3600))
