"""What moderators and members do with tool calls: find them, decide on them, and review them."""

from dataclasses import dataclass, replace

from bot.core.live import LiveTurn
from bot.core.policy.access import Access, Rank
from bot.core.policy.agents import Agents
from bot.core.turn.dispatcher import Dispatcher
from bot.domain.audit import Selection, Tally, Visibility
from bot.domain.calls import Action, CallRecord, CallState, ToolCall
from bot.domain.errors import Refusal
from bot.domain.ids import LAST_ID
from bot.domain.phrases import Mention, Phrase
from bot.domain.rules import Actor
from bot.domain.tools import Toolbox
from bot.store import audit, calls, log_entries, turns
from bot.store.database import Database

_TOO_LATE = {
    CallState.DENIED: "This call was already denied.",
    CallState.EXPIRED: "This call expired before anyone decided.",
    CallState.INTERRUPTED: "This call was withdrawn when its reply ended.",
    CallState.FAILED: "This call has already failed.",
}


@dataclass(frozen=True)
class Moderation:
    """A search shows only what the given Visibility covers. Deciding and reviewing check the member's rank."""

    _db: Database
    _access: Access
    _agents: Agents
    _toolbox: Toolbox
    _dispatcher: Dispatcher

    async def record(self, guild_id: int, call_id: int) -> CallRecord:
        record = await self._db.read(calls.get, call_id)
        if record is None or record.guild_id != guild_id:
            raise Refusal("This tool call is no longer stored.")
        return record

    async def details(self, actor: Actor, call_id: int) -> ToolCall:
        """Only moderators get what has been hidden."""
        rules = await self._access.check(actor, Rank.MEMBER_OR_MODERATOR)
        call = (await self.record(actor.guild_id, call_id)).call
        return call if rules.moderates(actor) else call.public()

    async def visible_record(self, visibility: Visibility, call_id: int) -> CallRecord:
        record = await self.record(visibility.guild_id, call_id)
        if not visibility.covers(record):
            raise Refusal("This tool call is from a channel that you cannot view.")
        return record

    async def decide(self, actor: Actor, call_id: int, *, approve: bool) -> None:
        await self._access.check(actor, Rank.MODERATOR)
        record = await self.record(actor.guild_id, call_id)
        requesters = {record.member_id, *await self._db.read(turns.requesters, record.turn_id)}
        if record.call.state is CallState.WAITING and actor.member.id in requesters and not actor.manages_server:
            raise Refusal("Another moderator has to decide on your own request.")
        state = CallState.APPROVED if approve else CallState.DENIED
        won = await self._db.write(calls.decide, call_id, state, actor.member.id)
        if live := self.live_turn(record):
            live.decided.set()
        if not won:
            record = await self.record(actor.guild_id, call_id)
            raise Refusal(_too_late(record.call))

    async def review(self, actor: Actor, call_id: int, action: Action, note: str = "") -> CallRecord:
        await self._access.check(actor, Rank.MEMBER if action is Action.REPORT else Rank.MODERATOR)
        await self.record(actor.guild_id, call_id)
        if not await self._db.write(calls.review, call_id, actor.member.id, action, note):
            raise Refusal("You have already reported this call.")
        record = await self.record(actor.guild_id, call_id)
        if live := self.live_turn(record):
            live.put(replace(live.call(call_id), hidden=record.call.hidden))
        return record

    async def search(
        self, visibility: Visibility, selection: Selection, *, before: int, limit: int, skip: int = 0
    ) -> list[CallRecord]:
        """The newest matching calls with ids below `before`."""
        return await self._db.read(audit.search, visibility, selection, before=before, limit=limit, skip=skip)

    async def has_calls_in(self, guild_id: int, channel_ids: frozenset[int]) -> bool:
        everything_there = Visibility(guild_id, 0, channel_ids, channel_ids)
        return bool(channel_ids and await self.search(everything_there, Selection(), before=LAST_ID, limit=1))

    async def tally(self, visibility: Visibility, selection: Selection) -> list[Tally]:
        return await self._db.read(audit.tally, visibility, selection)

    async def tool_names(self, visibility: Visibility) -> list[str]:
        """Of every tool that is set up or has lately been used."""
        used = await self._db.read(audit.recent_tools, visibility)
        roster = await self._agents.roster(visibility.guild_id)
        return sorted({*used, *self._toolbox.names(), *roster.server_tools()})

    async def log_backlog(self, guild_id: int) -> int:
        """How many entries the server's log channel has yet to show."""
        return await self._db.read(log_entries.backlog, guild_id)

    def live_turn(self, record: CallRecord) -> LiveTurn | None:
        for live in self._dispatcher.live:
            if any(call.id == record.call.id for call in live.turn.calls):
                return live
        return None


def _too_late(call: ToolCall) -> Phrase:
    text = _TOO_LATE.get(call.state, "This call was already approved.")
    if call.decided_by:
        return Phrase(text + " Decided by {moderator}.", {"moderator": Mention(call.decided_by)})
    return Phrase(text)
