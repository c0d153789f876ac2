"""What the bot has yet to say about a message, other than an answer."""

from dataclasses import asdict, dataclass

from bot.store.database import Sql, insert


@dataclass(frozen=True)
class Notice:
    """One line for a member, such as why they get no answer."""

    id: int  # of what it is about
    guild_id: int
    channel_id: int
    text: str
    replies: bool = True  # to the message with that id


async def add(sql: Sql, notice: Notice) -> None:
    await insert(sql, "notices", **asdict(notice))


async def remove(sql: Sql, notice_id: int) -> None:
    await sql.execute("DELETE FROM notices WHERE id = ?", notice_id)


async def due(sql: Sql) -> list[Notice]:
    rows = await sql.fetch("SELECT * FROM notices ORDER BY id")
    return [Notice(row["id"], row["guild_id"], row["channel_id"], row["text"], bool(row["replies"])) for row in rows]
