"""Stores single named values that must survive a restart (the table `facts`)."""

from bot.store.database import Sql, first, insert, replacing


async def get(sql: Sql, name: str) -> str | None:
    row = await first(sql, "SELECT value FROM facts WHERE name = ?", name)
    return str(row["value"]) if row else None


async def put(sql: Sql, name: str, value: str) -> None:
    await insert(sql, "facts", replacing("name", "value"), name=name, value=value)


async def settle(sql: Sql, name: str, value: str) -> bool:
    """Store a value unless the name has one already. Returns whether the stored value is the given one."""
    await insert(sql, "facts", name=name, value=value)
    return await get(sql, name) == value
