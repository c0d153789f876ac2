"""Records what was done to each server's settings and members."""

from bot.domain.ids import new_id
from bot.domain.phrases import Phrase
from bot.domain.records import Change
from bot.store import metadata, phrases
from bot.store.database import Row, Sql, first, insert
from bot.store.moderation import log_entries


async def add(
    sql: Sql, guild_id: int, member_id: int, what: Phrase, *, about_id: int = 0, suspends: bool = False
) -> None:
    change_id = new_id()
    await insert(
        sql,
        "changes",
        id=change_id,
        guild_id=guild_id,
        member_id=member_id,
        about_id=about_id,
        suspends=suspends,
        text=what.text,
        text_values=phrases.dump_values(what),
    )
    await log_entries.touch(sql, guild_id, change_id)


async def warn(sql: Sql, guild_id: int, topic: str, state: str, warning: Phrase | None) -> None:
    """Give a warning once for each state that its topic comes into."""
    name = f"{topic} of {guild_id}"
    if state != (await metadata.get(sql, name) or ""):
        await metadata.put(sql, name, state)
        if warning:
            await add(sql, guild_id, 0, warning)


async def get(sql: Sql, change_id: int) -> Change | None:
    row = await first(sql, "SELECT * FROM changes WHERE id = ?", change_id)
    return _change(row) if row else None


async def newest(sql: Sql, guild_id: int, *, since: int, limit: int) -> list[Change]:
    query = "SELECT * FROM changes WHERE guild_id = ? AND id >= ? ORDER BY id DESC LIMIT ?"
    return list(map(_change, await sql.fetch(query, guild_id, since, limit)))


def _change(row: Row) -> Change:
    return Change(row["id"], row["guild_id"], row["member_id"], phrases.load(row["text"], row["text_values"]))
