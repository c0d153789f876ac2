"""Stores each server's rules and suspensions."""

from functools import lru_cache

from pydantic import TypeAdapter

from bot.domain import clock
from bot.domain.rules import ServerRules, Shards, Standing, Suspension
from bot.store.database import Row, Sql, first, insert, replacing, served_by

_RULES = TypeAdapter(ServerRules)
_DEFAULT = ServerRules()
_IN_FORCE = "guild_id = ? AND (ends_at IS NULL OR ends_at > ?)"


async def rules(sql: Sql, guild_id: int) -> ServerRules:
    row = await first(sql, "SELECT rules FROM servers WHERE guild_id = ?", guild_id)
    return _parsed(row["rules"]) if row else _DEFAULT


@lru_cache(maxsize=64)
def _parsed(stored: str) -> ServerRules:
    """Parse a server's stored rules. A turn reads them about ten times."""
    return _RULES.validate_json(stored)


async def save_rules(sql: Sql, guild_id: int, new: ServerRules) -> None:
    conflict = replacing("guild_id", "log_channel_id", "rules")
    stored = _RULES.dump_json(new).decode()
    await insert(sql, "servers", conflict, guild_id=guild_id, log_channel_id=new.log_channel_id, rules=stored)


async def suspend(sql: Sql, guild_id: int, suspension: Suspension) -> None:
    conflict = replacing("guild_id, member_id", "suspended_by", "ends_at", "standing", "reason")
    await insert(sql, "suspensions", conflict, guild_id=guild_id, **vars(suspension))


async def unsuspend(sql: Sql, guild_id: int, member_id: int) -> bool:
    query = f"DELETE FROM suspensions WHERE {_IN_FORCE} AND member_id = ?"
    return bool(await sql.execute(query, guild_id, clock.now(), member_id))


async def suspension(sql: Sql, guild_id: int, member_id: int) -> Suspension | None:
    query = f"SELECT * FROM suspensions WHERE {_IN_FORCE} AND member_id = ?"
    row = await first(sql, query, guild_id, clock.now(), member_id)
    return _suspension(row) if row else None


async def rules_and_suspension(sql: Sql, guild_id: int, member_id: int) -> tuple[ServerRules, Suspension | None]:
    """Read both in one query, since every message and every command needs both."""
    (row,) = await sql.fetch(
        f"""SELECT rules, suspensions.* FROM (SELECT (SELECT rules FROM servers WHERE guild_id = ?) AS rules) server
        LEFT JOIN suspensions ON {_IN_FORCE} AND member_id = ?""",
        guild_id,
        guild_id,
        clock.now(),
        member_id,
    )
    stored = _parsed(row["rules"]) if row["rules"] else _DEFAULT
    return stored, None if row["member_id"] is None else _suspension(row)


async def suspensions(sql: Sql, guild_id: int) -> list[Suspension]:
    rows = await sql.fetch(f"SELECT * FROM suspensions WHERE {_IN_FORCE} ORDER BY member_id", guild_id, clock.now())
    return list(map(_suspension, rows))


def _suspension(row: Row) -> Suspension:
    return Suspension(row["member_id"], row["suspended_by"], row["ends_at"], Standing(row["standing"]), row["reason"])


async def all_rules(sql: Sql, shards: Shards) -> dict[int, ServerRules]:
    rows = await sql.fetch(f"SELECT guild_id, rules FROM servers WHERE {served_by(shards)}")
    return {row["guild_id"]: _RULES.validate_json(row["rules"]) for row in rows}


async def with_a_digest(sql: Sql, shards: Shards) -> dict[int, ServerRules]:
    """Return the rules of the servers whose log gets a weekly digest, without reading those of all the others."""
    rows = await sql.fetch(
        f"""SELECT guild_id, rules FROM servers WHERE log_channel_id <> 0 AND {served_by(shards)}
        AND rules LIKE '%"digest_since":%' AND rules NOT LIKE '%"digest_since":0%'"""
    )
    return {row["guild_id"]: _RULES.validate_json(row["rules"]) for row in rows}
