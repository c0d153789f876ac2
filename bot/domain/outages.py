"""Describes the times at which an outside service, such as a provider, fails everyone and not only one request."""

from dataclasses import dataclass
from enum import StrEnum

from bot.domain.phrases import Phrase


class Fault(StrEnum):
    """Says why a service cannot be used. The values are stored in the database, and are labels of a metric."""

    DOWN = "down"
    BUSY = "busy"  # a rate limit
    CREDIT = "credit"
    LOGIN = "login"  # it refuses the key or the login


@dataclass(frozen=True)
class Service:
    """Names a service by its table in the config file, such as `providers.openai`."""

    table: str
    name: str

    def __str__(self) -> str:
        return f"{self.table}.{self.name}"


@dataclass(frozen=True)
class Outage:
    """Records that a service has been failing, and since when."""

    service: Service
    fault: Fault
    cause: Phrase  # for staff. It never quotes the service, whose words may repeat a member's
    since: float


def provider_service(name: str) -> Service:
    return Service("providers", name)
