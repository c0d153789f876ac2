"""How far the bot has heard in each place where it is used."""

from collections.abc import Mapping

from bot.domain.history import Conversation
from bot.store.database import Sql, first, insert


async def watch(sql: Sql, conversation: Conversation, since: int) -> None:
    for channel_id in {conversation.id, conversation.channel_id}:
        await insert(sql, "channels", id=channel_id, guild_id=conversation.guild_id, heard_until=since)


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
