"""Lists the calls and exchanges that wait for review. The generated column `urgency` defines their order."""

from collections.abc import Collection

from bot.domain.audit import Visibility
from bot.domain.ids import new_id
from bot.domain.records import Action, QueueKind
from bot.store.database import Sql, placeholders
from bot.store.moderation import records
from bot.store.moderation.audit import visible

MOST_COUNTED = 10_000
_TABLES = ("exchanges", "tool_calls")


async def front(
    sql: Sql,
    visibility: Visibility,
    *,
    not_of: int,
    kind: QueueKind | None = None,
    except_for: Collection[int],
    limit: int,
) -> list[int]:
    """Return the ids of the most urgent items that are not this member's own, oldest first within one urgency."""
    found = []
    for table in _TABLES:
        source, arguments = _waiting(table, visibility, not_of, kind, except_for)
        query = f"SELECT urgency, id FROM {source} ORDER BY urgency, id LIMIT ?"
        found += [(row["urgency"], row["id"]) for row in await sql.fetch(query, *arguments, limit)]
    return [subject_id for _, subject_id in sorted(found)[:limit]]


async def count(
    sql: Sql, visibility: Visibility, *, not_of: int, kind: QueueKind | None = None, except_for: Collection[int] = ()
) -> int:
    """Count the waiting items, up to MOST_COUNTED."""
    total = 0
    for table in _TABLES:
        source, arguments = _waiting(table, visibility, not_of, kind, except_for)
        query = f"SELECT count(*) AS n FROM (SELECT 1 FROM {source} LIMIT {MOST_COUNTED}) waiting"
        total += (await sql.fetch(query, *arguments))[0]["n"]
    return min(total, MOST_COUNTED)


async def clear_routine_calls(sql: Sql, visibility: Visibility, *, not_of: int, limit: int) -> list[int]:
    """Mark the newest routine calls as reviewed by the member whose visibility this is, and return their ids."""
    source, arguments = _waiting("tool_calls", visibility, not_of, QueueKind.ROUTINE, ())
    has_joined_in = """EXISTS (SELECT 1 FROM messages m
        WHERE m.conversation_id = c.conversation_id AND m.turn_id = c.turn_id AND m.asks = 1 AND m.author_id = ?)"""
    rows = await sql.fetch(
        f"""UPDATE tool_calls SET reviewed = 1
        WHERE id IN (SELECT id FROM {source} AND NOT {has_joined_in} ORDER BY id DESC LIMIT ?) RETURNING id""",
        *arguments,
        not_of,
        limit,
    )
    await sql.execute_many(
        "INSERT INTO reviews (id, subject_id, guild_id, member_id, action, note) VALUES (?, ?, ?, ?, ?, '')",
        [(new_id(), row["id"], visibility.guild_id, visibility.member_id, Action.REVIEW) for row in rows],
    )
    return [row["id"] for row in rows]


def _waiting(
    table: str, visibility: Visibility, not_of: int, kind: QueueKind | None, except_for: Collection[int]
) -> tuple[str, list[object]]:
    condition, arguments = visible(visibility)
    passed_over = (0, *except_for)
    of_its_kind = "urgency IS NOT NULL" if kind is None else f"urgency = {kind.urgency}"
    source = f"{table} c WHERE {condition} AND {of_its_kind} AND id NOT IN {placeholders(passed_over)}"
    return f"{source} AND NOT {records.own_to(table, not_of)}", [*arguments, *passed_over]
