"""Stores which servers have been told that a service is failing, among the other warnings in the table `facts`."""

from bot.domain.outages import Fault, Service
from bot.domain.phrases import Phrase
from bot.store.database import Sql
from bot.store.moderation import changes


async def tell(sql: Sql, guild_id: int, service: Service, fault: Fault, cause: Phrase) -> None:
    await changes.warn(sql, guild_id, _topic(service), fault, cause)


async def servers_told(sql: Sql, service: Service) -> list[int]:
    prefix = f"{_topic(service)} of "
    rows = await sql.fetch("SELECT name FROM facts WHERE name LIKE 'outage %' AND value <> ''")
    guild_ids = (row["name"].removeprefix(prefix) for row in rows)
    return [int(guild_id) for guild_id in guild_ids if guild_id.isdigit()]


async def tell_of_recovery(sql: Sql, service: Service, recovery: Phrase) -> None:
    for guild_id in await servers_told(sql, service):
        await changes.warn(sql, guild_id, _topic(service), "", recovery)


def _topic(service: Service) -> str:
    return f"outage at {service}"
