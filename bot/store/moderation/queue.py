"""Lists the calls and exchanges that wait for review. The migration that adds `urgency` defines their order."""

from collections.abc import Collection

from bot.domain.audit import Visibility
from bot.store.database import Sql, placeholders
from bot.store.moderation import records
from bot.store.moderation.audit import visible

MOST_COUNTED = 10_000
_TABLES = ("exchanges", "tool_calls")


async def front(sql: Sql, visibility: Visibility, *, not_of: int, except_for: Collection[int], limit: int) -> list[int]:
    """Return the ids of the most urgent items that are not this member's own, oldest first within one urgency."""
    found = []
    for table in _TABLES:
        source, arguments = _waiting(table, visibility, not_of, except_for)
        query = f"SELECT urgency, id FROM {source} ORDER BY urgency, id LIMIT ?"
        found += [(row["urgency"], row["id"]) for row in await sql.fetch(query, *arguments, limit)]
    return [subject_id for _, subject_id in sorted(found)[:limit]]


async def count(sql: Sql, visibility: Visibility, *, not_of: int, except_for: Collection[int] = ()) -> int:
    """Count the waiting items, up to MOST_COUNTED."""
    total = 0
    for table in _TABLES:
        source, arguments = _waiting(table, visibility, not_of, except_for)
        query = f"SELECT count(*) AS n FROM (SELECT 1 FROM {source} LIMIT {MOST_COUNTED}) waiting"
        total += (await sql.fetch(query, *arguments))[0]["n"]
    return min(total, MOST_COUNTED)


def _waiting(table: str, visibility: Visibility, not_of: int, except_for: Collection[int]) -> tuple[str, list[object]]:
    condition, arguments = visible(visibility)
    passed_over = (0, *except_for)
    source = f"{table} c WHERE {condition} AND urgency IS NOT NULL AND id NOT IN {placeholders(passed_over)}"
    return f"{source} AND NOT {records.own_to(table, not_of)}", [*arguments, *passed_over]
