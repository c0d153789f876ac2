"""Deletes what has grown too old, in the servers of these shards."""

import time

from bot.domain.ids import DAY, id_at
from bot.domain.rules import Shards
from bot.store import conversations, forgetting, records, usage
from bot.store.database import Sql, served_by

_BATCH = 500


async def prune(sql: Sql, shards: Shards, before: int) -> int:
    """Delete one batch of the history that is older than an id. Returns how many rows went."""
    ours = served_by(shards)
    in_ours = f"conversation_id IN (SELECT id FROM conversations WHERE {ours})"
    await sql.execute(
        f"""UPDATE conversations SET summary = '', summary_until = 0, revision = revision + 1
        WHERE summary <> '' AND {ours} AND id IN (SELECT conversation_id FROM messages WHERE id < ?)""",
        before,
    )
    has_old_messages = "conversation_id IN (SELECT conversation_id FROM messages WHERE id < ?)"
    await conversations.erase_provider_summaries(sql, f"{has_old_messages} AND {in_ours}", before)
    deleted = 0
    # A call may be a little younger than the question that its entry quotes, so it goes by its turn's age.
    for table, age in (("tool_calls", "turn_id"), ("exchanges", "id"), ("changes", "id")):
        batch = f"id IN (SELECT id FROM {table} WHERE {age} < ? AND {ours} ORDER BY {age}, id LIMIT {_BATCH})"
        deleted += await records.remove(sql, table, batch, before)
    no_turns = "NOT EXISTS (SELECT 1 FROM turns WHERE conversation_id = conversations.id)"
    for table, old in (
        ("messages", f"id < ? AND {in_ours}"),
        ("turns", f"id < ? AND {in_ours}"),
        ("notices", f"id < ? AND {ours}"),
        ("notes", f"id < ? AND {ours}"),
        ("cases", f"id < ? AND {ours} AND id NOT IN (SELECT id FROM conversations)"),
        ("channels", f"heard_until < ? AND {ours}"),
        ("conversations", f"active_at < ? AND {ours} AND {no_turns}"),
    ):
        query = f"DELETE FROM {table} WHERE id IN (SELECT id FROM {table} WHERE {old} LIMIT {_BATCH})"
        deleted += await sql.execute(query, before)
    return deleted


async def expire(sql: Sql, shards: Shards) -> bool:
    """Delete what has a life of its own, whatever the retention. True if words may have gone."""
    ours = served_by(shards)
    now = time.time()
    month_ago = id_at(now - forgetting.KEPT_DAYS * DAY)
    for table, old, limit in (
        ("usage", "day <= ?", usage.today() - usage.DAYS_BY_MEMBER),
        ("spending", "day <= ?", usage.today() - usage.DAYS_IN_TOTAL),
        ("suspensions", "ends_at < ?", now),
        ("occasions", "id < ?", month_ago),
        ("drafts", "id < ?", id_at(now - DAY)),
    ):
        await sql.execute(f"DELETE FROM {table} WHERE {old} AND {ours}", limit)
    return 0 in shards.ids and bool(await forgetting.finish(sql, month_ago))
