"""Stores the bot's notices until they have been delivered."""

from bot.domain.notices import Notice, NoticeKind
from bot.store import phrases
from bot.store.database import Row, Sql, insert


async def add(sql: Sql, notice: Notice) -> None:
    await insert(
        sql,
        "notices",
        id=notice.id,
        guild_id=notice.guild_id,
        channel_id=notice.channel_id,
        text=notice.phrase.text,
        text_values=phrases.dump_values(notice.phrase),
        kind=notice.kind,
    )


async def remove(sql: Sql, notice_id: int) -> None:
    await sql.execute("DELETE FROM notices WHERE id = ?", notice_id)


async def due(sql: Sql) -> list[Notice]:
    return list(map(_notice, await sql.fetch("SELECT * FROM notices ORDER BY id")))


def _notice(row: Row) -> Notice:
    phrase = phrases.load(row["text"], row["text_values"])
    return Notice(row["id"], row["guild_id"], row["channel_id"], phrase, NoticeKind(row["kind"]))
