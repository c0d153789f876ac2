"""Stores the sources of the knowledge, such as folders, sites and forums."""

import secrets
from collections.abc import Collection, Sequence
from dataclasses import fields, replace

from bot.domain.ids import new_id
from bot.domain.knowledge import OWNER, KnowledgeSource, SourceKind
from bot.domain.text import Json
from bot.store import phrases
from bot.store.database import Row, Sql, first, insert, placeholders
from bot.store.guilds import STILL_HERE

COUNTER_BITS = 40  # the rest of a passage's id is its source's
_COLUMNS = [field.name for field in fields(KnowledgeSource)]


def id_range(source_id: int) -> tuple[int, int]:
    """Return the lowest and the highest id that a source's passages can have."""
    return source_id << COUNTER_BITS, ((source_id + 1) << COUNTER_BITS) - 1


def of_passage(passage_id: int) -> int:
    return passage_id >> COUNTER_BITS


async def add(sql: Sql, source: KnowledgeSource) -> KnowledgeSource:
    while True:
        source = replace(source, id=1 + secrets.randbits(22), added_at=source.added_at or new_id())
        if await insert(sql, "sources", **_stored(vars(source))):
            return source


async def get(sql: Sql, source_id: int) -> KnowledgeSource | None:
    row = await first(sql, "SELECT * FROM sources WHERE id = ?", source_id)
    return _source(row) if row else None


async def of_guilds(sql: Sql, guild_ids: Collection[int]) -> list[KnowledgeSource]:
    query = f"SELECT * FROM sources WHERE guild_id IN {placeholders(guild_ids)} ORDER BY added_at"
    return list(map(_source, await sql.fetch(query, *guild_ids)))


async def everyones(sql: Sql) -> list[KnowledgeSource]:
    """Return all sources, except those that wait for their server to invite the bot back."""
    return list(map(_source, await sql.fetch(f"SELECT * FROM sources WHERE {STILL_HERE} ORDER BY guild_id, added_at")))


async def guilds(sql: Sql) -> set[int]:
    return {row["guild_id"] for row in await sql.fetch("SELECT DISTINCT guild_id FROM sources")}


async def holdings(sql: Sql, guild_id: int) -> tuple[int, int]:
    """Count the server's pages and passages."""
    query = "SELECT sum(pages) AS pages, sum(passages) AS passages FROM sources WHERE guild_id = ?"
    (row,) = await sql.fetch(query, guild_id)
    return int(row["pages"] or 0), int(row["passages"] or 0)


async def change(sql: Sql, source_id: int, /, **columns: object) -> None:
    changes = ", ".join(f"{column} = ?" for column in columns)
    await sql.execute(f"UPDATE sources SET {changes} WHERE id = ?", *_stored(columns).values(), source_id)


async def remove(sql: Sql, source_id: int) -> None:
    await sql.execute("DELETE FROM sources WHERE id = ?", source_id)


async def settle_owners(sql: Sql, configured: Sequence[KnowledgeSource], *, prune: bool) -> None:
    """Bring the owner's sources in line with the configuration. Only `prune` removes those that it does not name."""
    wanted = {source.name: source for source in configured}
    for stored in await of_guilds(sql, [OWNER]):
        source = wanted.get(stored.name)
        if source and (source.kind, source.location) == (stored.kind, stored.location):
            del wanted[stored.name]
            await change(sql, stored.id, link=source.link, language=source.language)
            await change(sql, stored.id, includes=source.includes, excludes=source.excludes)
        elif source or prune:
            await remove(sql, stored.id)
    for source in wanted.values():
        await add(sql, source)


def _stored(columns: Json) -> Json:
    return {name: phrases.pack(value) if name == "problem" else value for name, value in columns.items()}


def _source(row: Row) -> KnowledgeSource:
    values: Json = {name: row[name] for name in _COLUMNS} | {"problem": phrases.unpack(row["problem"])}
    return replace(KnowledgeSource(**values), kind=SourceKind(row["kind"]), was_whole=bool(row["was_whole"]))
