"""Prices tokens by the owner's price, the provider's report, the list price, or else an assumed price."""

import asyncio
import logging
from dataclasses import replace

from cachetools import TTLCache

from bot.core.tasks import Tasks
from bot.domain.agents import Agent, Provider
from bot.domain.ids import DAY
from bot.domain.money import ASSUMED_A_CALL, ASSUMED_A_PICTURE, ASSUMED_PRICE, FREE, Price, PriceList, is_private
from bot.domain.turns import Turn
from bot.domain.usage import Usage

log = logging.getLogger(__name__)


class Prices:
    """Finds the price of an agent's model. Each list price is looked up once a day at most."""

    def __init__(self, price_list: PriceList, tasks: Tasks) -> None:
        self._list = price_list
        self._tasks = tasks
        self._lookups: TTLCache[tuple[str, str], asyncio.Task[Price | None]] = TTLCache(1000, DAY)

    def so_far(self, agent: Agent, model: str) -> Price | None:
        """Return the price without waiting, and begin its look-up. Until that has ended, the price is unknown."""
        if price := _given_price(agent, model):
            return price
        lookup = self._lookup(agent.provider, model)
        return lookup.result() if lookup.done() else None

    async def of(self, agent: Agent, model: str) -> Price | None:
        """Return the model's price, or None if it is unknown. The provider may still report what a request cost."""
        return _given_price(agent, model) or await asyncio.shield(self._lookup(agent.provider, model))

    def _lookup(self, provider: Provider, model: str) -> asyncio.Task[Price | None]:
        key = (provider.name, model)
        if key not in self._lookups:
            self._lookups[key] = self._tasks.spawn(self._look_up(provider, model))
        return self._lookups[key]

    async def _look_up(self, provider: Provider, model: str) -> Price | None:
        try:
            return await self._list.look_up(provider.base_url, model)
        except (OSError, TimeoutError, ValueError) as error:
            log.warning("Could not read the table of prices: %s.", str(error) or "it took too long")
            self._lookups.pop((provider.name, model), None)
            return None


def priced(usage: Usage, agent: Agent, model: str, price: Price | None) -> Usage:
    """Return the usage with its cost, and an assumed cost for tokens of unknown price. `price` is from `Prices.of`."""
    whole = (price or ASSUMED_PRICE).applied_to(usage)
    if _given_price(agent, model):
        return whole
    reported = _reported(usage, agent)
    rest = round(whole.cost * max(0, usage.total - reported) / usage.total)
    if price is None:
        return replace(usage, priced=reported, assumed=rest)
    return replace(whole, cost=usage.cost + rest)


def assumed_fees(turn: Turn, agent: Agent) -> int:
    """Return what is assumed for the tools that the provider ran. The owner's price or a reported cost covers them."""
    if _given_price(agent, turn.model) or _reported(turn.usage.get(turn.model, Usage()), agent):
        return 0
    theirs = (call.name for call in turn.calls if call.by_provider)
    return sum(ASSUMED_A_PICTURE if name == "image_generation" else ASSUMED_A_CALL for name in theirs)


def _reported(usage: Usage, agent: Agent) -> int:
    """Count the tokens whose cost the provider has told. A private gateway's 0 may only mean that it has no price."""
    return usage.priced if usage.cost or not is_private(agent.provider.base_url) else 0


def _given_price(agent: Agent, model: str) -> Price | None:
    """Return the owner's price, or the demo's. A model that the provider brings in, such as an advisor, has neither."""
    owners = agent.prices.get(model, agent.price if agent.offers(model) else None)
    return owners or (FREE if agent.provider.kind == "demo" else None)
