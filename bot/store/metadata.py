"""Single values that one start leaves for the next."""

from bot.store.database import Sql, first, insert, replacing


async def get(sql: Sql, name: str) -> str | None:
    row = await first(sql, "SELECT value FROM facts WHERE name = ?", name)
    return str(row["value"]) if row else None


async def put(sql: Sql, name: str, value: str) -> None:
    await insert(sql, "facts", replacing("name", "value"), name=name, value=value)


async def settle(sql: Sql, name: str, value: str) -> bool:
    """The first value given stays for good. Returns whether it is this one."""
    await insert(sql, "facts", name=name, value=value)
    return await get(sql, name) == value
