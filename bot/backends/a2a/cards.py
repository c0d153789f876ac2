"""Finds an A2A agent's card, and reads from it where and how to talk to the agent."""

from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import urlsplit

from bot.domain.agents import Provider
from bot.domain.errors import ProviderError
from bot.domain.phrases import Phrase
from bot.domain.text import Json

_CARD_PATHS = ("/.well-known/agent-card.json", "/.well-known/agent.json")  # the second is from before 0.3


@dataclass(frozen=True)
class Endpoint:
    """Says where an agent takes JSON-RPC, in which version, and whether it streams."""

    address: str
    is_legacy: bool = False  # it speaks 0.3, and not 1.0
    streams: bool = True
    tenant: str = ""


def card_addresses(provider: Provider) -> Iterator[str]:
    """Yield the places where the card may be: below the agent's address, and then at the root of its host."""
    base = urlsplit(provider.base_url)
    if base.path.endswith(".json"):
        yield provider.base_url
        return
    for folder in dict.fromkeys((base.path.rstrip("/"), "")):
        for path in _CARD_PATHS:
            yield base._replace(path=folder + path).geturl()


def endpoint_in(card: Json, provider: Provider, card_address: str) -> Endpoint:
    """Read a card, and prefer version 1.0 if it offers both."""
    own = {"url": card.get("url"), "transport": card.get("preferredTransport", "JSONRPC")}
    interfaces = card.get("supportedInterfaces") or [own, *card.get("additionalInterfaces", ())]
    usable = [it for it in interfaces if it.get("url") and it.get("protocolBinding", it.get("transport")) == "JSONRPC"]
    if not usable:
        raise ProviderError(
            Phrase(
                "The card of {provider} offers no JSON-RPC, the only form of A2A that I speak.",
                {"provider": provider.name},
            )
        )
    chosen = min(usable, key=_is_legacy)
    address = _address(provider.base_url, chosen["url"], card_address)
    streams = bool((card.get("capabilities") or {}).get("streaming"))
    return Endpoint(address, _is_legacy(chosen), streams, chosen.get("tenant", ""))


def _is_legacy(interface: Json) -> bool:
    return str(interface.get("protocolVersion", "0.3")).startswith("0.")


def _address(base_url: str, named: str, card_address: str) -> str:
    """Choose the address for requests. It always has the owner's origin, so the key goes nowhere else.

    A card names the address that its agent was told, which is often wrong behind a proxy or in a container.
    """
    base, its_own = urlsplit(base_url), urlsplit(named)
    names_an_agent = base.path.strip("/") and not base.path.endswith(".json")
    is_its_card = urlsplit(card_address).path.startswith(base.path.rstrip("/"))
    if names_an_agent and not (is_its_card and its_own.path.startswith(base.path.rstrip("/"))):
        return base_url
    return base._replace(path=its_own.path or "/", query=base.query or its_own.query).geturl()
