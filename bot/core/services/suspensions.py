"""Suspends members from using the bot. Nobody can suspend a peer or a superior among a server's staff."""

from collections.abc import Collection
from dataclasses import dataclass

from bot.core.masking import Masker
from bot.core.policy.access import Access, Rank
from bot.core.turn.dispatcher import Dispatcher
from bot.domain import clock
from bot.domain.drafts import DraftState
from bot.domain.errors import Refusal
from bot.domain.phrases import Mention, Moment, Phrase
from bot.domain.records import MAX_NOTE
from bot.domain.rules import Actor, ServerRules, Standing, Suspension
from bot.domain.text import one_line
from bot.store import servers
from bot.store.database import Database, Sql
from bot.store.erasure import deletions
from bot.store.moderation import changes, drafts, grants


@dataclass(frozen=True)
class Suspensions:
    """Backs `/server suspend` and `/server unsuspend`, and records each change with who made it."""

    _db: Database
    _access: Access
    _dispatcher: Dispatcher
    _masker: Masker

    async def suspend(self, actor: Actor, target: Actor, *, hours: float | None, reason: str = "") -> Suspension:
        """Suspend a member, and take back what they have asked and not yet had answered."""
        rules = await self._access.check(actor, Rank.MODERATOR)
        standing = rules.standing_of(actor)
        if rules.standing_of(target) >= standing:
            raise Refusal(Phrase("You cannot suspend yourself, a peer or a superior. Ask someone above them."))
        if hours is not None and hours <= 0:
            raise Refusal(Phrase("Give more than 0 hours, or leave them out to suspend until it is lifted."))
        guild_id = actor.guild_id
        member_id = target.member.id
        ends_at = None if hours is None else clock.now() + hours * 3600
        reason = one_line(self._masker.mask(reason), MAX_NOTE)
        suspension = Suspension(member_id, actor.member.id, ends_at, standing, reason)
        under_way = [live for live in self._dispatcher.live if live.running and live.conversation.guild_id == guild_id]

        async def store(sql: Sql) -> Collection[int]:
            if earlier := await servers.suspension(sql, guild_id, member_id):
                _check_may_end(actor, rules, earlier)  # or a short one could stand in for lifting it
            await servers.suspend(sql, guild_id, suspension)
            await grants.withdraw_member(sql, guild_id, member_id)
            await drafts.lapse(sql, DraftState.OUTDATED, "guild_id = ? AND member_id = ?", guild_id, member_id)
            await changes.add(sql, guild_id, actor.member.id, _in_words(suspension), about_id=member_id, suspends=True)
            return await deletions.delete_unanswered(sql, guild_id, member_id, [0, *(live.id for live in under_way)])

        upset_turns = await self._db.write_durably(store)
        for live in under_way:
            if live.id in upset_turns or member_id in (live.turn.asker.id, live.turn.payer.id):
                await self._dispatcher.withdraw(live)
        return suspension

    async def lift(self, actor: Actor, member_id: int) -> bool:
        """Ends a member's suspension. Returns False if the member was not suspended."""

        async def store(sql: Sql) -> bool:
            suspension = await servers.suspension(sql, actor.guild_id, member_id)
            if suspension is None:
                return False
            _check_may_end(actor, rules, suspension)
            what = Phrase("lifted the suspension of {member}", {"member": Mention(member_id)})
            await changes.add(sql, actor.guild_id, actor.member.id, what, about_id=member_id)
            return await servers.unsuspend(sql, actor.guild_id, member_id)

        rules = await self._access.check(actor, Rank.MODERATOR)
        return await self._db.write_durably(store)

    async def in_force(self, guild_id: int) -> list[Suspension]:
        return await self._db.read(servers.suspensions, guild_id)


def _check_may_end(actor: Actor, rules: ServerRules, suspension: Suspension) -> None:
    if actor.owns_server or suspension.suspended_by == actor.member.id != suspension.member_id:
        return
    if suspension.member_id == actor.member.id:
        raise Refusal(Phrase("You cannot lift your own suspension."))
    given_as = Standing.OWNER if suspension.suspended_by == actor.server_owner_id else suspension.standing
    if given_as > rules.standing_of(actor):
        text = Phrase("That suspension was given by {superior}, who stands above you.")
        raise Refusal(text.with_values(superior=Mention(suspension.suspended_by)))


def _in_words(suspension: Suspension) -> Phrase:
    what = Phrase("suspended {member} until it is lifted")
    if suspension.ends_at:
        what = Phrase("suspended {member} until {end}", {"end": Moment(int(suspension.ends_at))})
    what = what.with_values(member=Mention(suspension.member_id))
    return Phrase("{what}: {detail}", {"what": what, "detail": suspension.reason}) if suspension.reason else what
