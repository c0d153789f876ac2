"""Adds up tokens and costs by day. The sums by member are kept for a month, and those without members for a year."""

from dataclasses import asdict, dataclass, fields

from bot.domain import clock
from bot.domain.history import Conversation
from bot.domain.ids import DAY
from bot.domain.money import Spent
from bot.domain.usage import Usage
from bot.store.database import Row, Sql, insert

DAYS_BY_MEMBER = 31
DAYS_IN_TOTAL = 366

_SUMS = "sum(tokens) AS tokens, sum(cost) AS cost, sum(priced) AS priced, sum(assumed) AS assumed"


@dataclass(frozen=True)
class Bill:
    """Says which member pays for some usage, and on which agent, provider and model it was spent."""

    member_id: int
    agent: str
    provider: str
    model: str


def day_of(time: float) -> int:
    """Return the number of the UTC day in which a Unix time falls."""
    return int(time // DAY)


def today() -> int:
    return day_of(clock.now())


async def add(sql: Sql, conversation: Conversation, bill: Bill, usage: Usage, day: int | None = None) -> None:
    """Add priced usage to a day's sums, which are today's unless a day is given. Negative usage takes a charge back."""
    key = {"guild_id": conversation.guild_id, "day": today() if day is None else day, "model": bill.model}
    await insert(
        sql,
        "usage",
        _adding_up("usage", "member_id, provider", "paid", *(field.name for field in fields(Usage))),
        **key,
        member_id=bill.member_id,
        provider=bill.provider,
        tokens=usage.total,
        paid=usage.paid,
        **asdict(usage),
    )
    await insert(
        sql,
        "spending",
        _adding_up("spending", "agent, channel_id", "cost", "priced", "assumed"),
        **key,
        agent=bill.agent,
        channel_id=conversation.channel_id if conversation.guild_id > 0 else 0,  # a DM's id would identify its member
        tokens=usage.total,
        cost=usage.cost,
        priced=usage.priced,
        assumed=usage.assumed,
    )


async def spent(sql: Sql, guild_id: int, member_id: int) -> tuple[int, int]:
    """Return the tokens used today by the member, and by the whole server."""
    (row,) = await sql.fetch(
        """SELECT sum(CASE WHEN member_id = ? THEN tokens END) AS own, sum(tokens) AS total
        FROM usage WHERE guild_id = ? AND day = ?""",
        member_id,
        guild_id,
        today(),
    )
    return int(row["own"] or 0), int(row["total"] or 0)


async def paid_for(sql: Sql, guild_id: int, member_id: int) -> int:
    """Count the tokens that a member has used today on models that are not free."""
    query = "SELECT sum(paid) AS paid FROM usage WHERE guild_id = ? AND day = ? AND member_id = ?"
    (row,) = await sql.fetch(query, guild_id, today(), member_id)
    return int(row["paid"] or 0)


async def total_since(sql: Sql, guild_id: int, day: int) -> Spent:
    (row,) = await sql.fetch(f"SELECT {_SUMS} FROM spending WHERE guild_id = ? AND day >= ?", guild_id, day)
    return _spent_in(row)


async def sums_by(sql: Sql, column: str, guild_id: int, day: int) -> dict[str, Spent]:
    """Sum up the spending since a day, by agent, model, channel_id or member_id."""
    table = "usage" if column == "member_id" else "spending"
    query = f"SELECT {column} AS name, {_SUMS} FROM {table} WHERE guild_id = ? AND day >= ? GROUP BY {column}"
    return {str(row["name"]): _spent_in(row) for row in await sql.fetch(query, guild_id, day) if row["tokens"]}


def _spent_in(row: Row) -> Spent:
    return Spent(*(int(row[field.name] or 0) for field in fields(Spent)))


def _adding_up(table: str, rest_of_key: str, *counts: str) -> str:
    sums = ", ".join(f"{count} = {table}.{count} + excluded.{count}" for count in ("tokens", *counts))
    return f"(guild_id, day, model, {rest_of_key}) DO UPDATE SET {sums}"
