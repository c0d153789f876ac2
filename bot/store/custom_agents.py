"""Stores the agents that servers define for themselves (the table `layers`), and their drafts while a form is open."""

import json
from dataclasses import asdict, fields

from bot.domain.agents import CustomAgent
from bot.domain.ids import new_id
from bot.store.database import Sql, first, insert, replacing

_COLUMNS = [field.name for field in fields(CustomAgent)]


async def of_server(sql: Sql, guild_id: int) -> list[CustomAgent]:
    rows = await sql.fetch("SELECT * FROM layers WHERE guild_id = ? ORDER BY lower(name)", guild_id)
    return [CustomAgent(**{name: row[name] for name in _COLUMNS}) for row in rows]


async def save(sql: Sql, guild_id: int, custom: CustomAgent) -> None:
    await insert(sql, "layers", replacing("guild_id, name", *_COLUMNS[1:]), guild_id=guild_id, **asdict(custom))


async def remove(sql: Sql, guild_id: int, name: str) -> None:
    await sql.execute("DELETE FROM layers WHERE guild_id = ? AND name = ?", guild_id, name)


async def add_draft(sql: Sql, guild_id: int, custom: CustomAgent) -> int:
    draft_id = new_id()
    await insert(sql, "drafts", id=draft_id, guild_id=guild_id, layer=json.dumps(asdict(custom)))
    return draft_id


async def take_draft(sql: Sql, guild_id: int, draft_id: int) -> CustomAgent | None:
    row = await first(sql, "DELETE FROM drafts WHERE guild_id = ? AND id = ? RETURNING layer", guild_id, draft_id)
    return CustomAgent(**json.loads(row["layer"])) if row else None
