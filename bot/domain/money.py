"""Prices and sums. A cost is a whole number of millionths of a dollar."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Protocol

from bot.domain.usage import Usage

DOLLAR = 1_000_000
_CENT = DOLLAR // 100


@dataclass(frozen=True)
class Price:
    """In dollars a million tokens. Cached tokens without a price of their own cost as much as other input."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None

    def applied_to(self, usage: Usage) -> Usage:
        cost = usage.input * self.input + usage.output * self.output
        for tokens, rate in ((usage.cache_read, self.cache_read), (usage.cache_write, self.cache_write)):
            cost += tokens * (self.input if rate is None else rate)
        return replace(usage, cost=round(cost), priced=usage.total)


class PriceList(Protocol):
    """How the core learns what providers ask for their models."""

    async def look_up(self, base_url: str, model: str) -> Price | None: ...


@dataclass(frozen=True)
class Spent:
    """Tokens, and what those of them cost whose price is known."""

    tokens: int = 0
    cost: int = 0
    priced: int = 0

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(self.tokens + other.tokens, self.cost + other.cost, self.priced + other.priced)


def in_dollars(cost: int) -> str:
    if 0 < cost < _CENT:
        return f"${max(cost, 100) / DOLLAR:.4f}"  # so that it does not pass for free
    return f"${cost / DOLLAR:,.2f}"


def month_around(moment: float) -> tuple[int, int]:
    """When this calendar month began in UTC, and when the next one will."""
    start = datetime.fromtimestamp(moment, UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)
    end = (start + timedelta(days=32)).replace(day=1)
    return int(start.timestamp()), int(end.timestamp())
