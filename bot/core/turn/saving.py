"""This module stores a running turn, and bills what it has used in the same transaction."""

from dataclasses import dataclass

from bot.core.live import LiveTurn
from bot.core.policy.billing import Billing
from bot.domain.turns import Turn
from bot.store import calls, turns
from bot.store.database import Database, Sql


@dataclass(frozen=True)
class TurnSaver:
    """Writes a turn's progress to the database. Nothing else does."""

    _db: Database
    _billing: Billing

    async def save(self, live: LiveTurn, turn: Turn | None = None) -> None:
        """Store the turn as it is now, or as it is about to be."""
        async with live.saving:  # so that of many calls that end together, one stores them all
            if (turn or live.turn) is not live.saved:
                await self._save(live, turn)

    async def _save(self, live: LiveTurn, turn: Turn | None) -> None:
        async def store(sql: Sql) -> bool:
            await self._billing.charge(sql, live, snapshot, prices)
            if dropped := saved_calls.keys() - {call.id for call in snapshot.calls}:  # with an incomplete response
                await calls.remove(sql, dropped)
            return await turns.save(sql, live.conversation, snapshot, changed_calls)

        prices = await self._billing.prices_for(live, turn or live.turn)
        snapshot = turn or live.turn
        saved_calls = {call.id: call for call in live.saved.calls}
        changed_calls = [call for call in snapshot.calls if saved_calls.get(call.id) is not call]
        write = self._db.write_durably if live.must_reach_disk else self._db.write
        live.must_reach_disk = False
        exists = await write(store)
        live.saved = snapshot
        if not exists:  # erased, perhaps by another process
            live.stop()
