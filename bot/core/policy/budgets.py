"""Enforces the daily budgets of tokens and the monthly budgets of money, and decides whether a turn may start."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from bot.core.live import LiveTurn
from bot.core.policy.prices import Prices
from bot.core.tasks import wait_at_most
from bot.domain import clock
from bot.domain.agents import Agent
from bot.domain.calls import CallState
from bot.domain.errors import Refusal
from bot.domain.history import TERMINAL
from bot.domain.ids import DAY
from bot.domain.members import Member
from bot.domain.money import ASSUMED_PRICE, Price, is_free, month_around, paid_ceiling
from bot.domain.phrases import Moment, Phrase, sentences
from bot.domain.rules import Limits, ServerRules
from bot.domain.turns import Activity
from bot.domain.usage import Usage
from bot.store import servers, usage
from bot.store.database import Database, Sql

_LONG_ANSWER = 4000  # tokens

# Each refusal comes with what is added if the limit is the owner's ceiling.
_MEMBER = (
    Phrase("Your daily token budget is used up. It resets {when}."),
    Phrase("The bot's owner can raise it with MAX_MEMBER_TOKENS."),
)
_SERVER = (
    Phrase("This server's daily token budget is used up. It resets {when}."),
    Phrase("The bot's owner can raise it with MAX_SERVER_TOKENS."),
)
_MONEY = (
    Phrase("This server's monthly spending limit is used up. It resets {when}."),
    Phrase("The bot's owner can raise it with MAX_MONTHLY_DOLLARS."),
)


@dataclass(frozen=True)
class Allowance:
    """Holds one budget's limit, and how much of it is used. Without a limit, it covers everything."""

    used: int
    limit: int | None
    is_ceiling: bool = False  # the limit is the owner's, so the server cannot raise it
    assumed: int = 0  # how much of the money that is used stands for spending of unknown price

    @property
    def left(self) -> int:
        return max(0, (self.limit or 0) - self.used)

    def covers(self, reserved: int = 0) -> bool:
        return self.limit is None or self.used + reserved < self.limit


@dataclass(frozen=True)
class BudgetStatus:
    """Holds all the budgets that apply to a member: their own tokens, and their server's tokens and money."""

    member: Allowance
    paid: Allowance  # the member's tokens on models that are not free; it has no limit where `member` is tighter
    server: Allowance
    money: Allowance
    resets_at: int  # the tokens

    def check(self, *, free: bool = False) -> None:
        """Raise a Refusal if a budget is used up. A free model is excused only from the ceiling on paid tokens."""
        if not self.member.covers():
            raise _refusal(_MEMBER, self.member, self.resets_at)
        if not (free or self.paid.covers()):
            raise _refusal(_MEMBER, self.paid, self.resets_at)
        if not self.server.covers():
            raise _refusal(_SERVER, self.server, self.resets_at)
        if not self.money.covers():
            raise _refusal(_MONEY, self.money, month_around(clock.now())[1])


@dataclass(frozen=True, slots=True)
class _Claim:
    """Holds what is reserved for a running turn: the most that it is expected to use. Many rounds can use more."""

    payer_id: int
    tokens: int
    paid: int
    cost: int


class Budgets:
    """Refuses turns that a budget does not cover, and holds turns back while running ones may use the budget up."""

    def __init__(self, db: Database, prices: Prices, limits: Limits) -> None:
        self._db = db
        self._prices = prices
        self.limits = limits
        self._claims: dict[LiveTurn, _Claim] = {}
        self._released = asyncio.Event()

    async def status(self, guild_id: int, member: Member) -> BudgetStatus:
        return await self._db.read(status_in, guild_id, member, self.limits)

    async def check(self, guild_id: int, member: Member, agent: Agent, model: str) -> None:
        """Raise a Refusal if this member has no budget left for this model. It awaits a price only if that decides."""
        status = await self.status(guild_id, member)
        status.check(free=not status.paid.covers() and is_free(await self._prices.of(agent, model)))

    @asynccontextmanager
    async def hold(self, live: LiveTurn) -> AsyncIterator[None]:
        """Span a turn up to its billing, so that what `reserve` sets aside is released only after that."""
        try:
            yield
        finally:
            if self._claims.pop(live, None) is not None:
                self._released.set()
                self._released = asyncio.Event()

    async def reserve(self, live: LiveTurn, agent: Agent) -> None:
        """Let a turn start while budget is left. If running turns may use it up, wait to see whether they do."""
        price = self._prices.so_far(agent, live.turn.model)
        self._claims.pop(live, None)  # of the agent that this one stands in for
        while not live.turn.calls:  # a turn that goes on after a restart has been let in before
            released = self._released
            earlier = dict(self._claims)  # a turn that ends during the read may be missing from the figures
            status = await self.status(live.conversation.guild_id, live.turn.payer)
            if price is None and (status.money.limit is not None or not self._has_room(status, live, earlier, None)):
                price = await self._prices.of(agent, live.turn.model)
            status.check(free=is_free(price))
            if self._has_room(status, live, earlier, price):
                break
            live.set_activity(Activity.QUEUED)
            await wait_at_most(released, 5)
        live.set_activity(Activity.WORKING)
        self._claims[live] = _claim(live.turn.payer, agent, price)

    def _has_room(
        self, status: BudgetStatus, live: LiveTurn, earlier: Mapping[LiveTurn, _Claim], price: Price | None
    ) -> bool:
        """Say whether budget would be left if the running turns used all that they claim."""
        payer_id = live.turn.payer.id
        is_shared = status.server.limit is not None or status.money.limit is not None
        rivals = {
            other: claim
            for other, claim in {**earlier, **self._claims}.items()
            if (is_shared or claim.payer_id == payer_id)
            and other.conversation.guild_id == live.conversation.guild_id
            and not any(call.state is CallState.WAITING for call in other.turn.calls)
        }
        own = [claim for claim in rivals.values() if claim.payer_id == payer_id]
        if not status.member.covers(sum(claim.tokens for claim in own)):
            return False
        if not status.server.covers(sum(claim.tokens for claim in rivals.values())):
            return False
        return is_free(price) or (
            status.paid.covers(sum(claim.paid for claim in own))
            and status.money.covers(sum(claim.cost for claim in rivals.values()))
        )


async def status_in(sql: Sql, guild_id: int, member: Member, limits: Limits) -> BudgetStatus:
    """Read a member's budgets in one server. The owner's limits do not hold in the terminal, which is the owner's."""
    if guild_id == TERMINAL:
        limits = Limits()
    rules = await servers.rules(sql, guild_id)
    own, total = await usage.spent(sql, guild_id, member.id)
    tokens = _allowance(own, rules.tokens_for(member), limits.member_tokens)
    paid = Allowance(0, None)
    if (ceiling := paid_ceiling(tokens.limit, limits.paid_member_tokens)) is not None:
        paid = Allowance(await usage.paid_for(sql, guild_id, member.id) if own else 0, ceiling, is_ceiling=True)
    server = _allowance(total, rules.server_tokens, limits.server_tokens)
    money = await spending_in(sql, guild_id, rules, limits)
    return BudgetStatus(tokens, paid, server, money, (usage.today() + 1) * DAY)


async def spending_in(sql: Sql, guild_id: int, rules: ServerRules, limits: Limits) -> Allowance:
    """Read how much of this month's money is gone, assumed costs included. Without a limit it is not added up."""
    money = _allowance(0, rules.monthly_cost, limits.monthly_cost)
    if money.limit is None:
        return money
    start, _ = month_around(clock.now())
    spent = await usage.total_since(sql, guild_id, start // DAY)
    return replace(money, used=spent.cost + spent.assumed, assumed=spent.assumed)


def _allowance(used: int, own: int | None, ceiling: int | None) -> Allowance:
    if ceiling is not None and (own is None or ceiling <= own):
        return Allowance(used, ceiling, is_ceiling=True)
    return Allowance(used, own)


def _claim(payer: Member, agent: Agent, price: Price | None) -> _Claim:
    tokens = agent.context_tokens
    cost = (price or ASSUMED_PRICE).applied_to(Usage(input=tokens, output=_LONG_ANSWER)).cost
    return _Claim(payer.id, tokens, 0 if is_free(price) else tokens, cost)


def _refusal(wording: tuple[Phrase, Phrase], allowance: Allowance, resets_at: int) -> Refusal:
    used_up, advice = wording
    when = Moment(resets_at, relative=True)
    return Refusal(sentences(used_up.with_values(when=when), advice if allowance.is_ceiling else None))
