"""Charges what turns use, and warns a server whose money is running out."""

from collections.abc import Mapping
from dataclasses import dataclass

from bot.core.live import LiveTurn
from bot.core.policy.budgets import spending_in
from bot.core.policy.prices import Prices, assumed_fees, priced
from bot.domain import clock
from bot.domain.money import Price, in_dollars, month_around
from bot.domain.phrases import Phrase, sentences
from bot.domain.rules import Limits
from bot.domain.turns import Turn
from bot.domain.usage import Usage
from bot.store import servers, turns, usage
from bot.store.database import Sql
from bot.store.moderation import changes
from bot.store.usage import Bill

WARN_AT = 0.8

_NEARLY_SPENT = Phrase("This server has spent 80% of its monthly limit or more: {used} of {limit}.")
_SPENT = Phrase("This server has spent {used}, and its monthly limit is {limit}. Nothing more is answered this month.")
_ASSUMED = Phrase("Of the sum spent, {assumed} is assumed, because its real price is unknown.")


@dataclass(frozen=True)
class Billing:
    """Charges a turn's usage to its payer and its server.

    Prices are looked up first, since that can take a moment, and the charge is then made in the transaction that saves
    the turn.
    """

    _prices: Prices
    _limits: Limits

    async def prices_for(self, live: LiveTurn, turn: Turn) -> dict[str, Price | None]:
        if live.agent is None:
            return {}
        return {model: await self._prices.of(live.agent, model) for model in turn.usage}

    async def charge(self, sql: Sql, live: LiveTurn, turn: Turn, prices: Mapping[str, Price | None]) -> None:
        """Charge what the turn has used since it was last saved. A provider's own tools are charged at its end."""
        if live.agent is None:
            return
        charges = await _unbilled(sql, live, turn)
        charges = {model: priced(used, live.agent, model, prices.get(model)) for model, used in charges.items()}
        if live.saved.running and not turn.running and (fees := assumed_fees(turn, live.agent)):
            charges[turn.model] = charges.get(turn.model, Usage()) + Usage(assumed=fees)
        for model, charge in charges.items():
            await usage.add(sql, live.conversation, Bill(turn.payer.id, turn.agent, turn.provider, model), charge)
        if any(charge.cost or charge.assumed for charge in charges.values()):
            await warn_of_spending(sql, live.conversation.guild_id, self._limits)


async def _unbilled(sql: Sql, live: LiveTurn, turn: Turn) -> dict[str, Usage]:
    if turn.usage == live.saved.usage:
        return {}
    # An earlier save may have been cancelled on either side of its commit, and an erased turn has no row to tell.
    stored = await turns.usage_of(sql, turn.id)
    unbilled = {}
    for model, used in turn.usage.items():
        billed = max(stored.get(model, Usage()), live.saved.usage.get(model, Usage()), key=lambda one: one.total)
        if (more := used.beyond(billed)).total:
            unbilled[model] = more
    return unbilled


async def warn_of_spending(sql: Sql, guild_id: int, limits: Limits) -> None:
    """Tell a server's log that its money is nearly or wholly used up. Each is said once a month for each limit."""
    if guild_id <= 0:  # direct messages and the terminal have no log
        return
    money = await spending_in(sql, guild_id, await servers.rules(sql, guild_id), limits)
    if money.limit is None or money.used < WARN_AT * money.limit:
        return
    warning = _NEARLY_SPENT if money.covers() else _SPENT
    warning = warning.with_values(used=in_dollars(money.used), limit=in_dollars(money.limit))
    if money.assumed:
        warning = sentences(warning, _ASSUMED.with_values(assumed=in_dollars(money.assumed)))
    month, _ = month_around(clock.now())
    await changes.warn(sql, guild_id, "spending", f"{month} {money.limit} {money.covers()}", warning)
