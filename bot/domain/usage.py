"""Counts tokens, by the kinds that providers price differently."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from operator import attrgetter


@dataclass(frozen=True, slots=True)
class Usage:
    """Holds the tokens that requests used, and what they cost. No token is in more than one of the four kinds."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    estimated: int = 0  # how many of all those no provider has reported
    cost: int = 0  # in millionths of a dollar
    priced: int = 0  # how many of the tokens that cost is for
    assumed: int = 0  # what counts against a money limit where the price is unknown, in millionths of a dollar

    @property
    def total(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.output

    @property
    def paid(self) -> int:
        """Count the tokens that were not free. The usage has to be priced, and of one model."""
        return self.total if self.cost or self.assumed else 0

    def __neg__(self) -> "Usage":
        return Usage(*(-own for own in _counts(self)))

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(own + more for own, more in zip(_counts(self), _counts(other), strict=True)))

    def beyond(self, other: "Usage") -> "Usage":
        """Returns by how much each of these counts exceeds the other usage's, or 0 where it does not."""
        return Usage(*(max(0, own - less) for own, less in zip(_counts(self), _counts(other), strict=True)))


ByModel = Mapping[str, Usage]
_counts = attrgetter(*(field.name for field in fields(Usage)))  # like `astuple`, without its deep copies


def estimated(*, input: int = 0, output: int = 0) -> Usage:
    return Usage(input=input, output=output, estimated=input + output)


def combined(*usages: ByModel) -> dict[str, Usage]:
    sums: dict[str, Usage] = {}
    for by_model in usages:
        for model, usage in by_model.items():
            if usage.total:
                sums[model] = sums.get(model, Usage()) + usage
    return sums
