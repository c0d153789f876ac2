"""This module lets moderators and members read, report, approve and review tool calls and exchanges."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from bot.core.feature import Features
from bot.core.live import LiveTurn
from bot.core.masking import Masker
from bot.core.policy.access import Access, Rank
from bot.core.policy.agents import Agents
from bot.core.turn.dispatcher import Dispatcher
from bot.domain.audit import Viewer, Visibility
from bot.domain.calls import CallState, ToolCall
from bot.domain.errors import Refusal
from bot.domain.phrases import Mention, Phrase, sentences
from bot.domain.records import MAX_NOTE, Action, CallRecord, Change, ExchangeRecord, Record
from bot.domain.rules import Actor
from bot.domain.text import one_line
from bot.domain.tools import matches
from bot.store import posts, rate_limits, turns
from bot.store.database import Database, Sql
from bot.store.moderation import audit, changes, exchanges, grants, records, reviews

_TOO_LATE = {
    CallState.DENIED: Phrase("This call was already denied."),
    CallState.EXPIRED: Phrase("This call expired before anyone decided."),
    CallState.INTERRUPTED: Phrase("This call was withdrawn when its reply ended."),
    CallState.FAILED: Phrase("This call has already failed."),
}
_EXCHANGES_BEFORE = 3
_NOT_ON_ONES_OWN = (Action.REVIEW, Action.UNFLAG, Action.HIDE, Action.UNHIDE)


class Gone(Refusal):
    """Refuses an action because its record has been erased, or is not for this member to see."""


@dataclass(frozen=True)
class Moderation:
    """Backs the buttons of cards and log entries. Each method checks the member's rank and thread access."""

    _db: Database
    _access: Access
    _agents: Agents
    _dispatcher: Dispatcher
    _masker: Masker
    _features: Features

    async def open(self, viewer: Viewer, subject_id: int) -> Record:
        await self._access.check(viewer.actor, Rank.MODERATOR)
        return await self.visible(viewer.visibility, subject_id)

    async def details(self, viewer: Viewer, subject_id: int) -> Record:
        """Only moderators get what has been hidden."""
        rules = await self._access.check(viewer.actor, Rank.MEMBER_OR_MODERATOR)
        record = await self.visible(viewer.visibility, subject_id)
        if rules.moderates(viewer.actor):
            return record
        if not isinstance(record, CallRecord):
            raise Refusal(Phrase("This is for moderators."))
        return replace(record, call=record.call.public(), reply="", reviews=(), looked_up=())

    async def exchanges_before(self, viewer: Viewer, record: Record) -> list[Record]:
        """Returns what led up to a record in its thread, oldest first."""
        await self._access.check(viewer.actor, Rank.MODERATOR)
        found = await self._db.read(audit.exchanges_before, viewer.visibility, record, _EXCHANGES_BEFORE)
        return list(map(self._masked, found))

    async def for_the_log(self, subject_id: int) -> Record | Change | None:
        record = await self._db.read(records.get, subject_id)
        return self._masked(record) if record else await self._db.read(changes.get, subject_id)

    async def report_call(self, actor: Actor, call_id: int) -> None:
        await self._access.check(actor, Rank.MEMBER_OR_MODERATOR)
        await self._db.write(self._complain, actor, call_id, Action.REPORT, "")

    async def reply_shown_in(self, post_id: int) -> int:
        """The id of the exchange that this post of the bot's belongs to."""
        if turn_id := await self._db.read(posts.turn_shown_in, post_id):
            return turn_id
        raise Refusal(Phrase("That is none of my replies, or no longer a stored one. Tell a moderator about it."))

    async def report_reply(self, actor: Actor, turn_id: int, action: Action, reason: str = "") -> None:
        """With a report or a dislike."""

        async def store(sql: Sql) -> None:
            await exchanges.add(sql, turn_id)  # its words may have been erased, but it is still on show
            await self._complain(sql, actor, turn_id, action, self._as_a_note(reason))

        await self._access.check(actor, Rank.MEMBER_OR_MODERATOR)
        await self._db.write(store)

    async def withdraw_dislike(self, member_id: int, turn_id: int) -> None:
        async def store(sql: Sql) -> None:
            if record := await records.get(sql, turn_id):
                await reviews.withdraw_dislike(sql, record, member_id)

        await self._db.write(store)

    async def decide(self, viewer: Viewer, call_id: int, action: Action, reason: str = "") -> None:
        """Approve, grant or deny a call. The agent is given the reason for a denial.

        A call that waits for its asker can be approved only by them, and denied by them or a moderator.
        """

        async def store(sql: Sql) -> bool:
            won = await reviews.decide(sql, call_id, actor.member.id, action, self._as_a_note(reason))
            if won and action is Action.GRANT:
                await grants.add(sql, record, actor.member.id)
            return won

        actor = viewer.actor
        record = await self._call_to_decide(viewer, call_id)
        if record.call.state is CallState.WAITING:
            if record.call.for_asker:
                if action is not Action.DENY and record.member_id != actor.member.id:
                    raise Refusal(
                        Phrase("Only the member who asked can allow this, since it could give their words away.")
                    )
            elif not actor.manages_server and await self._is_own(actor, record):
                raise Refusal(Phrase("Another moderator has to decide on your own request."))
            if action is Action.GRANT:
                await self._check_grantable(record)
        won = await self._db.write_durably(store)
        if live := self.live_turn(record.turn_id):
            live.decided.set()
        if not won:
            raise Refusal(_too_late((await self._call_to_decide(viewer, call_id)).call))

    async def review(self, viewer: Viewer, subject_id: int, action: Action, note: str = "") -> Record:
        record = await self.open(viewer, subject_id)
        if action in _NOT_ON_ONES_OWN and not await self.may_judge(viewer.actor, record):
            raise Refusal(Phrase("That is your own, so another moderator has to do this."))
        if action is Action.UNHIDE and record.erased:
            raise Refusal(Phrase("Its words have been erased, so there is nothing to show again."))
        live = self.live_turn(record.turn_id)
        hides_reply = action is Action.HIDE and isinstance(record, ExchangeRecord)
        if live and hides_reply:
            await self._dispatcher.stop(live)
        await self._db.write_durably(reviews.add, record, viewer.actor.member.id, action, self._as_a_note(note))
        if live and action in (Action.HIDE, Action.UNHIDE):
            await self._show_in(live)
        return await self.visible(viewer.visibility, subject_id)

    async def mark_reviewed(self, viewer: Viewer, subject_ids: Iterable[int]) -> int:
        """Returns how many of them this member could not."""
        refused = 0
        for subject_id in subject_ids:
            try:
                if not (await self.open(viewer, subject_id)).reviewed:
                    await self.review(viewer, subject_id, Action.REVIEW)
            except Refusal:
                refused += 1
        return refused

    async def visible(self, visibility: Visibility, subject_id: int) -> Record:
        """Returns a record, or raises Gone if it is out of sight. The caller has to check the member's rank."""
        record = await self._db.read(records.get, subject_id)
        if record is None or record.guild_id != visibility.guild_id:
            raise Gone(Phrase("This is no longer stored."))
        place = (record.guild_id, record.channel_id, record.conversation_id)
        if not visibility.covers(*place, private=record.private, asker_id=record.member_id):
            raise Gone(Phrase("This is from a place that you cannot view, or whose history you may not read."))
        record = self._masked(record)
        for feature in self._features:
            record = await feature.describe(record, visibility)
        return record

    async def may_judge(self, actor: Actor, record: Record) -> bool:
        return actor.owns_server or not await self._is_own(actor, record)

    def live_turn(self, turn_id: int) -> LiveTurn | None:
        return next((live for live in self._dispatcher.live if live.id == turn_id), None)

    async def _show_in(self, live: LiveTurn) -> None:
        stored = await self._db.read(turns.get, live.id)
        if stored and not live.running:
            live.turn = stored
        elif stored:
            for call in stored.calls:
                live.put(replace(live.call(call.id), hidden=call.hidden))

    async def _complain(self, sql: Sql, actor: Actor, subject_id: int, action: Action, note: str) -> None:
        member_id = actor.member.id
        record = await records.get(sql, subject_id)
        if record is None or record.guild_id != actor.guild_id:
            raise Gone(Phrase("This is no longer stored. Tell a moderator about it."))
        if any((review.action, review.member_id) == (action, member_id) for review in record.reviews):
            raise Refusal(Phrase("You have already reported this."))
        pings = action is Action.REPORT and await rate_limits.take_ping(sql, actor.guild_id, member_id, "report")
        await reviews.add(sql, record, member_id, action, note, alert=pings)

    async def _call_to_decide(self, viewer: Viewer, call_id: int) -> CallRecord:
        found = await self._db.read(records.get, call_id)
        is_theirs = isinstance(found, CallRecord) and found.call.for_asker and found.member_id == viewer.actor.member.id
        await self._access.check(viewer.actor, Rank.MEMBER_OR_MODERATOR if is_theirs else Rank.MODERATOR)
        record = await self.visible(viewer.visibility, call_id)
        if not isinstance(record, CallRecord):
            raise Gone(Phrase("This is no tool call."))
        return record

    async def _is_own(self, actor: Actor, record: Record) -> bool:
        has_joined_in = actor.member.id in await self._db.read(turns.requesters, record.turn_id)
        return has_joined_in or await self._db.read(records.is_own, record, actor.member.id)

    async def _check_grantable(self, record: CallRecord) -> None:
        agent = (await self._agents.roster(record.guild_id)).agents.get(record.agent)
        if agent is None or matches(record.call.name, agent.approve) or not record.call.grantable:
            raise Refusal(Phrase("The bot's owner wants each call of this tool approved by itself."))

    def _as_a_note(self, typed: str) -> str:
        return one_line(self._masker.mask(typed), MAX_NOTE)

    def _masked(self, record: Record) -> Record:
        """Only what a member writes is stored unmasked."""
        return replace(record, question=self._masker.mask(record.question))


def _too_late(call: ToolCall) -> Phrase:
    decided = Phrase("Decided by {moderator}.", {"moderator": Mention(call.decided_by)}) if call.decided_by else None
    return sentences(_TOO_LATE.get(call.state, Phrase("This call was already approved.")), decided)
