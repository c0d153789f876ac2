"""Defines prices and sums of money. A cost is a whole number of millionths of a dollar."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Protocol
from urllib.parse import urlsplit

from bot.domain.usage import Usage

DOLLAR = 1_000_000
_CENT = DOLLAR // 100
# A name without a domain, a bare address, or a domain that only a local network knows.
_PRIVATE_HOST = re.compile(r"[^.]*|[\d.]+|.*\.(local|localhost|internal|lan|home\.arpa)")


@dataclass(frozen=True)
class Price:
    """Holds a model's prices, in dollars per million tokens.

    Cached tokens without a price of their own cost as much as other input.
    """

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None

    def applied_to(self, usage: Usage) -> Usage:
        cost = usage.input * self.input + usage.output * self.output
        for tokens, rate in ((usage.cache_read, self.cache_read), (usage.cache_write, self.cache_write)):
            cost += tokens * (self.input if rate is None else rate)
        return replace(usage, cost=round(cost), priced=usage.total)


FREE = Price(0, 0)

# What counts against a money limit where the real price is unknown. Few models cost more.
ASSUMED_PRICE = Price(10, 50)
ASSUMED_A_MINUTE = 2 * _CENT  # of a recording
ASSUMED_A_CALL = 3 * _CENT  # of a tool that the provider runs
ASSUMED_A_PICTURE = 25 * _CENT  # that the provider's tool draws


def is_free(price: Price | None) -> bool:
    """Say whether every kind of token costs nothing. An unknown price is not free."""
    return price is not None and not (price.input or price.output or price.cache_read or price.cache_write)


def paid_ceiling(budget: int | None, ceiling: int | None) -> int | None:
    """Return the ceiling on a member's paid tokens, or None if their budget for all tokens would run out first."""
    return ceiling if ceiling is not None and (budget is None or budget > ceiling) else None


def is_private(base_url: str) -> bool:
    """Say whether an address looks like one of the owner's own machines. It may still be a gateway to a paid model."""
    return bool(_PRIVATE_HOST.fullmatch(urlsplit(base_url).hostname or ""))


class PriceList(Protocol):
    """Looks up what providers charge for their models."""

    async def look_up(self, base_url: str, model: str) -> Price | None: ...


@dataclass(frozen=True)
class Spent:
    """Sums up tokens and money. `cost` is for the `priced` tokens, and `assumed` is for all usage of unknown price."""

    tokens: int = 0
    cost: int = 0
    priced: int = 0
    assumed: int = 0

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(
            self.tokens + other.tokens, self.cost + other.cost, self.priced + other.priced, self.assumed + other.assumed
        )


def in_dollars(cost: int) -> str:
    if 0 < cost < _CENT:
        return f"${max(cost, 100) / DOLLAR:.4f}"  # so that it does not pass for free
    return f"${cost / DOLLAR:,.2f}"


def month_around(moment: float) -> tuple[int, int]:
    """Returns the Unix times at which a moment's calendar month, in UTC, begins and ends."""
    start = datetime.fromtimestamp(moment, UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    end = (start + timedelta(days=32)).replace(day=1)
    return int(start.timestamp()), int(end.timestamp())
