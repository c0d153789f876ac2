"""Fetches from addresses that someone other than the owner has given, and refuses any address that is not public."""

import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from ipaddress import IPv6Address, ip_address, ip_network

import aiohttp

from bot.domain.errors import PhrasedError
from bot.domain.phrases import Phrase

MAX_BYTES = 5_000_000
SECONDS = 15
AGENT = "Threadwise"

_GLOBAL_UNICAST = ip_network("2000::/3")
# Python calls these global: a cloud's host agent, protocol assignments, and tunnels that wrap any IPv4 address.
_NOT_PUBLIC = [ip_network(n) for n in ("168.63.129.16/32", "192.0.0.0/24", "192.88.99.0/24", "2002::/16", "2001::/23")]


class NotFetched(PhrasedError):
    """Signals that a request failed or was refused. The message gives the reason."""


class TooLarge(NotFetched):
    """Signals that a body was not downloaded because of its size."""


def is_public(address: str) -> bool:
    try:
        ip = ip_address(address)
    except ValueError:
        return False
    if isinstance(ip, IPv6Address) and ip not in _GLOBAL_UNICAST:
        return False
    return ip.is_global and not ip.is_multicast and not any(ip in network for network in _NOT_PUBLIC)


class AddressGuard:
    """Opens HTTP sessions that connect only to the IP addresses that `may_reach` allows."""

    def __init__(self, may_reach: Callable[[str], bool]) -> None:
        self._may_reach = may_reach
        self._has_refused = False

    @asynccontextmanager
    async def session(self) -> AsyncIterator[aiohttp.ClientSession]:
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(socket_factory=self._socket),
            timeout=aiohttp.ClientTimeout(total=SECONDS),
            headers={"User-Agent": f"Mozilla/5.0 (compatible; {AGENT})"},
        ) as session:
            yield session

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn whatever goes wrong with a request inside this block into NotFetched."""
        self._has_refused = False
        try:
            yield
        except TimeoutError:
            raise NotFetched(Phrase("the page took more than {seconds} seconds", {"seconds": SECONDS})) from None
        except aiohttp.TooManyRedirects:
            raise NotFetched(Phrase("the page redirects too many times")) from None
        except (aiohttp.NonHttpUrlClientError, ValueError):
            raise NotFetched(Phrase("only valid http and https addresses can be fetched")) from None
        except (aiohttp.ClientError, OSError):
            if self._has_refused:
                raise NotFetched(Phrase("only public addresses can be fetched")) from None
            raise NotFetched(Phrase("the site could not be reached")) from None

    def _socket(self, info: aiohttp.AddrInfoType) -> socket.socket:
        # Each connection passes here with the address that it will use, so no redirect or DNS trick avoids it.
        family, kind, protocol, _, address = info
        if not self._may_reach(str(address[0])):
            self._has_refused = True
            raise PermissionError
        return socket.socket(family, kind, protocol)


async def body_of(response: aiohttp.ClientResponse, limit: int = MAX_BYTES) -> bytes:
    """Read a response's body, or raise TooLarge. One that announces too large a size is not downloaded at all."""
    too_large = TooLarge(Phrase("the page is larger than {size} MB", {"size": limit // 10**6}))
    if (response.content_length or 0) > limit:
        raise too_large
    data = bytearray()
    async for piece in response.content.iter_chunked(1 << 16):
        data += piece
        if len(data) > limit:
            raise too_large
    return bytes(data)
