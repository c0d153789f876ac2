"""Stores a running turn, and bills what it has used in the same transaction."""

from bot.core.live import LiveTurn
from bot.core.policy.budgets import bill
from bot.domain.history import Turn
from bot.store import turns
from bot.store.database import Database, Sql


async def save(db: Database, live: LiveTurn, turn: Turn | None = None) -> None:
    """Store the turn as it is now, or as it is about to be."""

    async def store(sql: Sql) -> bool:
        await bill(sql, live.conversation.guild_id, snapshot, live.saved)
        return await turns.save(sql, live.conversation, snapshot, changed_calls)

    snapshot = turn or live.turn
    saved_calls = {call.id: call for call in live.saved.calls}
    changed_calls = [call for call in snapshot.calls if saved_calls.get(call.id) != call]
    exists = await db.write(store)
    live.saved = snapshot
    if not exists:  # erased, perhaps by another process
        live.stop()
