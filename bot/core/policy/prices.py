"""What tokens cost: by the owner's price, else as the provider reports it, else by its list price."""

import asyncio
import logging
from dataclasses import replace

from cachetools import TTLCache

from bot.core.tasks import Tasks
from bot.domain.agents import Agent, Provider
from bot.domain.ids import DAY
from bot.domain.money import Price, PriceList
from bot.domain.usage import Usage

log = logging.getLogger(__name__)


class Prices:
    """Looks each list price up once a day at most."""

    def __init__(self, price_list: PriceList, tasks: Tasks) -> None:
        self._list = price_list
        self._tasks = tasks
        self._lookups: TTLCache[tuple[str, str], asyncio.Task[Price | None]] = TTLCache(1000, DAY)

    def prepare(self, agent: Agent, model: str) -> None:
        """Begin the look-up while the model works."""
        if not _owners_price(agent, model):
            self._lookup(agent.provider, model)

    async def of(self, agent: Agent, model: str) -> Price | None:
        return _owners_price(agent, model) or await asyncio.shield(self._lookup(agent.provider, model))

    def _lookup(self, provider: Provider, model: str) -> asyncio.Task[Price | None]:
        key = (provider.name, model)
        if key not in self._lookups:
            self._lookups[key] = self._tasks.spawn(self._look_up(provider, model))
        return self._lookups[key]

    async def _look_up(self, provider: Provider, model: str) -> Price | None:
        if provider.kind == "demo":
            return Price(0, 0)
        try:
            return await self._list.look_up(provider.base_url, model)
        except (OSError, TimeoutError) as error:
            log.warning("Could not read the table of prices: %s.", error or "it took too long")
            self._lookups.pop((provider.name, model), None)
            return None


def priced(usage: Usage, agent: Agent, model: str, price: Price | None) -> Usage:
    """With its cost, as far as that can be known. `price` is what `Prices.of` gave."""
    if price is None:
        return usage
    whole = price.applied_to(usage)
    if _owners_price(agent, model) or not usage.priced:
        return whole
    unreported = max(0, usage.total - usage.priced) / usage.total
    return replace(whole, cost=usage.cost + round(whole.cost * unreported))


def _owners_price(agent: Agent, model: str) -> Price | None:
    """A model that the provider brings in itself, such as an advisor, is none of the agent's."""
    return agent.prices.get(model, agent.price if agent.offers(model) else None)
