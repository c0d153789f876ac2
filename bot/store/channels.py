"""How far the bot has heard in each place where it is used, and other facts that a restart needs."""

from collections.abc import Mapping

from bot.domain.history import Conversation
from bot.store.database import Sql, first, insert, replacing


async def watch(sql: Sql, conversation: Conversation, since: int) -> None:
    for channel_id in {conversation.id, conversation.channel_id}:
        await insert(sql, "channels", id=channel_id, guild_id=conversation.guild_id, heard_until=since)


async def watched(sql: Sql) -> list[tuple[int, int, int]]:
    """Each channel's id, its guild's id, and the last message heard there."""
    return [(row["id"], row["guild_id"], row["heard_until"]) for row in await sql.fetch("SELECT * FROM channels")]


async def heard_until(sql: Sql, channel_id: int) -> int | None:
    row = await first(sql, "SELECT heard_until FROM channels WHERE id = ?", channel_id)
    return int(row["heard_until"]) if row else None


async def advance(sql: Sql, heard: Mapping[int, int]) -> None:
    rows = [(message_id, channel_id, message_id) for channel_id, message_id in heard.items()]
    await sql.execute_many("UPDATE channels SET heard_until = ? WHERE id = ? AND heard_until < ?", rows)


async def fact(sql: Sql, name: str) -> str | None:
    row = await first(sql, "SELECT value FROM facts WHERE name = ?", name)
    return str(row["value"]) if row else None


async def set_fact(sql: Sql, name: str, value: str) -> None:
    await insert(sql, "facts", replacing("name", "value"), name=name, value=value)
