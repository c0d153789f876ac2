"""What moderators and members do to a tool call."""

from dataclasses import replace

from bot.core.live import LiveTurn
from bot.core.turn.dispatcher import Dispatcher
from bot.domain.calls import Action, CallRecord, CallState
from bot.domain.errors import Refusal
from bot.domain.rules import Actor
from bot.store import calls, turns
from bot.store.database import Database

_ALREADY = {
    CallState.DENIED: "was already denied",
    CallState.EXPIRED: "expired before anyone decided",
    CallState.INTERRUPTED: "was withdrawn when its reply ended",
    CallState.FAILED: "has already failed",
}


class Moderation:
    def __init__(self, db: Database, dispatcher: Dispatcher) -> None:
        self._db = db
        self._dispatcher = dispatcher

    async def record(self, guild_id: int, call_id: int) -> CallRecord:
        record = await self._db.read(calls.get, call_id)
        if record is None or record.guild_id != guild_id:
            raise Refusal("This tool call is no longer stored.")
        return record

    async def decide(self, actor: Actor, call_id: int, *, approve: bool) -> None:
        record = await self.record(actor.guild_id, call_id)
        askers = {record.member_id, *await self._db.read(turns.askers, record.conversation_id, record.turn_id)}
        if record.call.state is CallState.WAITING and actor.member.id in askers and not actor.manages_server:
            raise Refusal("Another moderator has to decide on your own request.")
        state = CallState.APPROVED if approve else CallState.DENIED
        won = await self._db.write(calls.decide, call_id, state, actor.member.id)
        if live := self.live_turn(record):
            live.decided.set()
        if not won:
            call = (await self.record(actor.guild_id, call_id)).call
            by = f" Decided by <@{call.decided_by}>." if call.decided_by else ""
            raise Refusal(f"This call {_ALREADY.get(call.state, 'was already approved')}.{by}")

    async def review(self, actor: Actor, call_id: int, action: Action, note: str = "") -> CallRecord:
        await self.record(actor.guild_id, call_id)
        if not await self._db.write(calls.review, call_id, actor.member.id, action, note):
            raise Refusal("You have already reported this call.")
        record = await self.record(actor.guild_id, call_id)
        if live := self.live_turn(record):
            live.put(replace(live.call(call_id), hidden=record.call.hidden))
        return record

    def live_turn(self, record: CallRecord) -> LiveTurn | None:
        holding = (live for live in self._dispatcher.live if any(c.id == record.call.id for c in live.turn.calls))
        return next(holding, None)
