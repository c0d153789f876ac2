"""Stores when each server last got its weekly digest, and the posted digests that still quote members."""

import json
from collections.abc import Collection

from bot.domain.digests import Questions, QuotingDigest
from bot.domain.rules import Shards
from bot.store import metadata
from bot.store.database import Sql, insert, pack_ids, placeholders, served_by, unpack_ids


async def last_due_at(sql: Sql, guild_id: int) -> int:
    """Return the Unix time at which the server's latest digest was due, or 0."""
    return int(await metadata.get(sql, f"digest of {guild_id}") or 0)


async def note_posted(sql: Sql, guild_id: int, due_at: int, quoting: QuotingDigest | None) -> None:
    await metadata.put(sql, f"digest of {guild_id}", str(due_at))
    if quoting:
        packed = {"turn_ids": pack_ids(quoting.turn_ids), "without_quotes": json.dumps(quoting.without_quotes)}
        await insert(sql, "quoting_digests", **vars(quoting) | packed)


async def quoting(sql: Sql, shards: Shards) -> list[QuotingDigest]:
    found = []
    for row in await sql.fetch(f"SELECT * FROM quoting_digests WHERE {served_by(shards)}"):
        turn_ids, embed = unpack_ids(row["turn_ids"]), json.loads(row["without_quotes"])
        found.append(QuotingDigest(row["id"], row["guild_id"], row["channel_id"], turn_ids, row["checksum"], embed))
    return found


async def note_unquoted(sql: Sql, post_id: int) -> None:
    await sql.execute("DELETE FROM quoting_digests WHERE id = ?", post_id)


async def questions(sql: Sql, turn_ids: Collection[int]) -> Questions:
    query = f"""SELECT id, channel_id, question FROM exchanges
        WHERE id IN {placeholders(turn_ids)} AND private = 0 AND question <> ''"""
    rows = await sql.fetch(query, *turn_ids)
    return Questions({row["id"]: row["question"] for row in rows}, {row["id"]: row["channel_id"] for row in rows})
