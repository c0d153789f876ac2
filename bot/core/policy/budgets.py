"""Daily budgets of tokens and monthly ones of money: what is left of them, and whether a turn may start."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from bot.core.live import LiveTurn
from bot.core.policy.prices import Prices
from bot.core.tasks import wait_at_most
from bot.domain.agents import Agent
from bot.domain.calls import CallState
from bot.domain.errors import Refusal
from bot.domain.history import TERMINAL, Activity, Member
from bot.domain.ids import DAY
from bot.domain.money import month_around
from bot.domain.phrases import Moment, Phrase
from bot.domain.rules import Limits, ServerRules
from bot.domain.usage import Usage
from bot.store import servers, usage
from bot.store.database import Database, Sql


@dataclass(frozen=True)
class Allowance:
    """One budget, and how much of it is gone."""

    used: int
    limit: int | None

    @property
    def left(self) -> int:
        return max(0, (self.limit or 0) - self.used)

    def covers(self, reserved: int = 0) -> bool:
        return self.limit is None or self.used + reserved < self.limit


@dataclass(frozen=True)
class BudgetStatus:
    """The budgets that bound a member: their own tokens, and their server's tokens and money."""

    member: Allowance
    server: Allowance
    money: Allowance
    resets_at: int  # the tokens

    def check(self) -> None:
        when = {"when": Moment(self.resets_at, relative=True)}
        if not self.member.covers():
            raise Refusal(Phrase("Your daily token budget is used up. It resets {when}.", when))
        if not self.server.covers():
            raise Refusal(Phrase("This server's daily token budget is used up. It resets {when}.", when))
        if not self.money.covers():
            when = {"when": Moment(month_around(time.time())[1], relative=True)}
            raise Refusal(Phrase("This server's monthly spending limit is used up. It resets {when}.", when))


class Budgets:
    """Holds turns back while those that are running may use the budget up."""

    def __init__(self, db: Database, prices: Prices, limits: Limits) -> None:
        self._db = db
        self._prices = prices
        self._limits = limits
        self._reserved: dict[LiveTurn, Usage] = {}
        self._released = asyncio.Event()

    async def status(self, guild_id: int, member: Member) -> BudgetStatus:
        async def read(sql: Sql) -> BudgetStatus:
            rules = await servers.rules(sql, guild_id)
            own, total = await usage.spent(sql, guild_id, member.id)
            return BudgetStatus(
                Allowance(own, _lower(rules.tokens_for(member), limits.member_tokens)),
                Allowance(total, _lower(rules.server_tokens, limits.server_tokens)),
                await spending_in(sql, guild_id, rules, limits),
                (usage.today() + 1) * DAY,
            )

        limits = Limits() if guild_id == TERMINAL else self._limits  # whoever has the terminal owns the bot
        return await self._db.read(read)

    async def check(self, guild_id: int, member: Member, agent: Agent, model: str) -> None:
        """Raise a Refusal if a budget that holds for this member on this model is used up."""
        (await self.status(guild_id, member)).check()

    @asynccontextmanager
    async def hold(self, live: LiveTurn) -> AsyncIterator[None]:
        """Spans a turn up to its billing, so that what `reserve` sets aside is released only after that."""
        try:
            yield
        finally:
            if self._reserved.pop(live, None) is not None:
                self._released.set()
                self._released = asyncio.Event()

    async def reserve(self, live: LiveTurn, agent: Agent) -> None:
        """Let a turn start while budget is left. If running turns may use it up, wait to see whether they do."""
        guild_id = live.conversation.guild_id
        payer = live.turn.payer
        may_use = Usage(input=agent.context_tokens)
        self._prices.prepare(agent, live.turn.model)
        while not live.turn.calls:  # a turn that goes on after a restart has been let in before
            released = self._released
            status = await self.status(guild_id, payer)
            status.check()
            if status.member.limit is None and status.server.limit is None and status.money.limit is None:
                break
            if status.money.limit is not None and (price := await self._prices.of(agent, live.turn.model)):
                may_use = price.applied_to(may_use)
            # A turn that ended during the read may be in neither the figures nor the reservations.
            if not released.is_set() and self._has_room(status, guild_id, payer):
                break
            live.set_activity(Activity.QUEUED)
            await wait_at_most(released, 5)
        live.set_activity(Activity.WORKING)
        self._reserved[live] = may_use

    def _has_room(self, status: BudgetStatus, guild_id: int, payer: Member) -> bool:
        rivals = [
            (other.turn.payer.id, held)
            for other, held in self._reserved.items()
            if other.conversation.guild_id == guild_id
            and not any(call.state is CallState.WAITING for call in other.turn.calls)
        ]
        own = sum(held.total for member_id, held in rivals if member_id == payer.id)
        total = sum((held for _, held in rivals), Usage())
        return status.member.covers(own) and status.server.covers(total.total) and status.money.covers(total.cost)


async def spending_in(sql: Sql, guild_id: int, rules: ServerRules, limits: Limits) -> Allowance:
    """Of this month's money. Without a limit it is not added up."""
    limit = _lower(rules.monthly_cost, limits.monthly_cost)
    if limit is None:
        return Allowance(0, None)
    start, _ = month_around(time.time())
    return Allowance((await usage.total_since(sql, guild_id, start // DAY)).cost, limit)


def _lower(*limits: int | None) -> int | None:
    return min((limit for limit in limits if limit is not None), default=None)
