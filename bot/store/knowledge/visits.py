"""Stores the addresses that an unfinished crawl has dealt with, so that the next one goes on where it stopped."""

from bot.domain.knowledge import Visit
from bot.store.database import Sql, insert
from bot.store.knowledge import sources


async def of_source(sql: Sql, source_id: int) -> dict[str, str]:
    """Return each visited address, with the one that it led to."""
    rows = await sql.fetch("SELECT key, leads_to FROM visits WHERE source_id = ?", source_id)
    return {row["key"]: row["leads_to"] for row in rows}


async def add(sql: Sql, source_id: int, visit: Visit) -> None:
    if await sources.get(sql, source_id):
        await insert(sql, "visits", source_id=source_id, key=visit.key, leads_to=visit.leads_to)


async def clear(sql: Sql, source_id: int) -> None:
    await sql.execute("DELETE FROM visits WHERE source_id = ?", source_id)
