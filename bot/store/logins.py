"""Stores the bot's own logins to MCP servers (the table `logins`). The values hold tokens."""

from bot.domain import clock
from bot.store.database import Sql, first


async def get(sql: Sql, name: str) -> str | None:
    query = "SELECT value FROM logins WHERE name = ? AND (expires_at = 0 OR expires_at > ?)"
    row = await first(sql, query, name, int(clock.now()))
    return str(row["value"]) if row else None


async def swap(sql: Sql, name: str, expected: str | None, value: str | None, lifetime: int | None) -> bool:
    """Replace a value if it is still the expected one, and return whether it was. None stands for no value.

    Each case is a single statement, so that of two processes only one succeeds.
    """
    now = int(clock.now())
    expires_at = now + lifetime if lifetime else 0
    await sql.execute("DELETE FROM logins WHERE expires_at BETWEEN 1 AND ?", now)
    if expected is None:
        query = "INSERT INTO logins (name, value, expires_at) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        return bool(await sql.execute(query, name, value, expires_at))
    if value is None:
        return bool(await sql.execute("DELETE FROM logins WHERE name = ? AND value = ?", name, expected))
    query = "UPDATE logins SET value = ?, expires_at = ? WHERE name = ? AND value = ?"
    return bool(await sql.execute(query, value, expires_at, name, expected))


async def remove(sql: Sql, name: str) -> None:
    await sql.execute("DELETE FROM logins WHERE name = ?", name)
