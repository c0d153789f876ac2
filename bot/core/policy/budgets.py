"""Daily token budgets: what is left of them, whether a turn may start, and what it is billed."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from bot.core.live import LiveTurn
from bot.core.tasks import wait_at_most
from bot.domain.calls import CallState
from bot.domain.errors import Refusal
from bot.domain.history import TERMINAL, Activity, Member, Turn
from bot.domain.ids import DAY
from bot.domain.phrases import Moment, Phrase
from bot.domain.rules import Limits
from bot.domain.usage import Usage
from bot.store import servers, turns, usage
from bot.store.database import Database, Sql


@dataclass(frozen=True)
class Allowance:
    """One budget, and how much of it is gone today."""

    used: int
    limit: int | None

    @property
    def left(self) -> int:
        return max(0, (self.limit or 0) - self.used)

    def covers(self, reserved: int = 0) -> bool:
        return self.limit is None or self.used + reserved < self.limit


@dataclass(frozen=True)
class BudgetStatus:
    """The two budgets that bound a member: their own, and their server's."""

    member: Allowance
    server: Allowance
    resets_at: int

    def check(self) -> None:
        when = {"when": Moment(self.resets_at, relative=True)}
        if not self.member.covers():
            raise Refusal(Phrase("Your daily token budget is used up. It resets {when}.", when))
        if not self.server.covers():
            raise Refusal(Phrase("This server's daily token budget is used up. It resets {when}.", when))


class Budgets:
    """Holds turns back while those that are running may use the budget up."""

    def __init__(self, db: Database, limits: Limits) -> None:
        self._db = db
        self._limits = limits
        self._reserved: dict[LiveTurn, int] = {}
        self._released = asyncio.Event()

    async def status(self, guild_id: int, member: Member) -> BudgetStatus:
        async def read(sql: Sql) -> BudgetStatus:
            rules = await servers.rules(sql, guild_id)
            own, total = await usage.spent(sql, guild_id, member.id)
            return BudgetStatus(
                Allowance(own, _lower(rules.tokens_for(member), limits.member_tokens)),
                Allowance(total, _lower(rules.server_tokens, limits.server_tokens)),
                (usage.today() + 1) * DAY,
            )

        limits = Limits() if guild_id == TERMINAL else self._limits  # whoever has the terminal owns the bot
        return await self._db.read(read)

    @asynccontextmanager
    async def hold(self, live: LiveTurn) -> AsyncIterator[None]:
        """Spans a turn up to its billing, so that what `reserve` sets aside is released only after that."""
        try:
            yield
        finally:
            if self._reserved.pop(live, None) is not None:
                self._released.set()
                self._released = asyncio.Event()

    async def reserve(self, live: LiveTurn, may_cost: int) -> None:
        """Let a turn start while budget is left. If running turns may use it up, wait to see whether they do."""
        guild_id = live.conversation.guild_id
        payer = live.turn.payer
        while True:
            released = self._released
            status = await self.status(guild_id, payer)
            status.check()
            if status.member.limit is None and status.server.limit is None:
                break
            # A turn that ended during the read may be in neither the figures nor the reservations.
            if not released.is_set() and self._has_room(status, guild_id, payer):
                break
            live.set_activity(Activity.QUEUED)
            await wait_at_most(released, 5)
        live.set_activity(Activity.WORKING)
        self._reserved[live] = may_cost

    def _has_room(self, status: BudgetStatus, guild_id: int, payer: Member) -> bool:
        rivals = [
            (other.turn.payer.id, tokens)
            for other, tokens in self._reserved.items()
            if other.conversation.guild_id == guild_id
            and not any(call.state is CallState.WAITING for call in other.turn.calls)
        ]
        own = sum(tokens for member_id, tokens in rivals if member_id == payer.id)
        return status.member.covers(own) and status.server.covers(sum(tokens for _, tokens in rivals))


async def bill(sql: Sql, guild_id: int, turn: Turn, last_saved: Turn) -> None:
    """Charge what the turn has used since it was last saved. Run it in the transaction that saves it again."""
    # An earlier save may have been cancelled on either side of its commit, and an erased turn has no row to tell.
    stored = await turns.usage_of(sql, turn.id)
    for model, used in turn.usage.items():
        billed = stored.get(model, Usage())
        if last_saved.usage.get(model, Usage()).total > billed.total:
            billed = last_saved.usage[model]
        unbilled = used.beyond(billed)
        if unbilled.total:
            await usage.add(sql, guild_id, turn.payer.id, turn.provider, model, unbilled)


def _lower(*limits: int | None) -> int | None:
    return min((limit for limit in limits if limit is not None), default=None)
