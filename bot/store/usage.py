"""The tokens that each member has spent, by day, provider and model."""

import time
from dataclasses import asdict, fields

from bot.domain.ids import DAY
from bot.domain.usage import Usage
from bot.store.database import Sql, insert

_COUNTS = ("tokens", *(field.name for field in fields(Usage)))
_SUMS = ", ".join(f"{count} = usage.{count} + excluded.{count}" for count in _COUNTS)


def today() -> int:
    return int(time.time() // DAY)


async def add(sql: Sql, guild_id: int, member_id: int, provider: str, model: str, usage: Usage) -> None:
    await insert(
        sql,
        "usage",
        f"(guild_id, day, member_id, provider, model) DO UPDATE SET {_SUMS}",
        guild_id=guild_id,
        day=today(),
        member_id=member_id,
        provider=provider,
        model=model,
        tokens=usage.total,
        **asdict(usage),
    )


async def spent(sql: Sql, guild_id: int, member_id: int) -> tuple[int, int]:
    """Today's tokens: the member's, and the whole server's."""
    (row,) = await sql.fetch(
        """SELECT sum(CASE WHEN member_id = ? THEN tokens END) AS own, sum(tokens) AS total
        FROM usage WHERE guild_id = ? AND day = ?""",
        member_id,
        guild_id,
        today(),
    )
    return int(row["own"] or 0), int(row["total"] or 0)
