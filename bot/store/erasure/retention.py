"""Deletes what has grown too old, in the servers of these shards."""

from collections.abc import Iterator

from bot.domain import clock
from bot.domain.guilds import GRACE_DAYS
from bot.domain.ids import DAY, id_at
from bot.domain.rules import Shards
from bot.store import conversations
from bot.store.database import Sql, served_by
from bot.store.erasure import member_erasure
from bot.store.moderation import drafts, records
from bot.store.table_rules import AFTER_GRACE, Expires, Pruned
from bot.store.tables import TABLES

_BATCH = 500


async def prune(sql: Sql, shards: Shards, before: int, *, spare_in_use: bool = False) -> int:
    """Delete one batch of the history that is older than an id, and return how many rows went.

    With `spare_in_use`, a conversation or a note that has been used since then stays whole.
    """
    ours = served_by(shards)
    unused = _idle_since(before) if spare_in_use else "TRUE"
    in_ours = f"conversation_id IN (SELECT id FROM conversations WHERE {ours} AND {unused})"
    await sql.execute(
        f"""UPDATE conversations SET summary = '', summary_until = 0, revision = revision + 1
        WHERE summary <> '' AND {ours} AND {unused} AND id IN (SELECT conversation_id FROM messages WHERE id < ?)""",
        before,
    )
    has_old_messages = "conversation_id IN (SELECT conversation_id FROM messages WHERE id < ?)"
    await conversations.erase_provider_summaries(sql, f"{has_old_messages} AND {in_ours}", before)
    deleted = 0
    not_in_use = f"NOT EXISTS (SELECT 1 FROM conversations WHERE id = record.conversation_id AND NOT ({unused}))"
    # A call may be a little younger than the question that its entry quotes, so it goes by its turn's age.
    for table, age, free in (
        ("tool_calls", "turn_id", not_in_use),
        ("exchanges", "id", not_in_use),
        ("changes", "id", "TRUE"),
    ):
        old = f"SELECT id FROM {table} record WHERE {age} < ? AND {ours} AND {free}"
        deleted += await records.remove(sql, table, f"id IN ({old} ORDER BY {age}, id LIMIT {_BATCH})", before)
    no_turns = "NOT EXISTS (SELECT 1 FROM turns WHERE conversation_id = conversations.id)"
    for table, old in (
        ("messages", f"id < ? AND {in_ours}"),
        ("turns", f"id < ? AND {in_ours}"),
        ("conversations", f"active_at < ? AND {ours} AND {unused} AND {no_turns}"),
        *_declared_as_pruned(ours, before, spare_in_use=spare_in_use),
    ):
        query = f"DELETE FROM {table} WHERE id IN (SELECT id FROM {table} WHERE {old} LIMIT {_BATCH})"
        deleted += await sql.execute(query, before)
    return deleted


def _declared_as_pruned(ours: str, before: int, *, spare_in_use: bool) -> Iterator[tuple[str, str]]:
    """Yield each table whose rule is `Pruned`, with the condition for its old rows. That takes `before` as argument."""
    for table in reversed(TABLES):
        if isinstance(rule := table.retention, Pruned):
            unused = f"{rule.last_used} < {before:d}" if spare_in_use and rule.last_used else "TRUE"
            yield table.name, f"{rule.age} < ? AND {table.in_servers(ours)} AND {unused} AND ({rule.only_if})"


def _idle_since(moment: int) -> str:
    """Return the condition that a row of `conversations` has had no message and no turn since this id."""
    newer = f"WHERE conversation_id = conversations.id AND newer.id >= {moment:d}"
    return f"""active_at < {moment:d} AND NOT EXISTS (SELECT 1 FROM messages newer {newer})
        AND NOT EXISTS (SELECT 1 FROM turns newer {newer})"""


async def expire(sql: Sql, shards: Shards) -> bool:
    """Delete what has a fixed lifetime, whatever the retention. Returns whether members' words may have gone."""
    ours = served_by(shards)
    now = clock.now()
    grace_is_over = f"id < {id_at(now - GRACE_DAYS * DAY):d} AND {ours}"
    gone_for_good = f"guild_id IN (SELECT guild_id FROM departures WHERE {grace_is_over})"
    may_have_held_words = 0
    await drafts.lapse_expired(sql, ours)
    for table in reversed(TABLES):
        if isinstance(rule := table.retention, Expires):
            query = f"DELETE FROM {table.name} WHERE {rule.age} <= ? AND {table.in_servers(ours)}"
            expired = await sql.execute(query, rule.unit(now - rule.days * DAY))
            if any(personal.words for personal in table.on_forget):
                may_have_held_words += expired
        if table.on_leave == AFTER_GRACE:
            await sql.execute(f"DELETE FROM {table.name} WHERE {table.in_servers(gone_for_good)}")
    may_have_held_words += await sql.execute(f"DELETE FROM departures WHERE {grace_is_over}")
    if 0 in shards.ids:
        may_have_held_words += await member_erasure.finish(sql, id_at(now - member_erasure.KEPT_DAYS * DAY))
    return bool(may_have_held_words)
