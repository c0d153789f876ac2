"""Fetches the readable text of a page, from public addresses only."""

import socket
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import IPv6Address, ip_address, ip_network

import aiohttp

from bot.domain.errors import ToolError
from bot.parsing.files import read_document
from bot.parsing.parser import Parser, Unreadable

MAX_BYTES = 5_000_000
SECONDS = 15
_REDIRECTS = 6
_PAGE_TEXT = 120_000  # characters
_GLOBAL_UNICAST = ip_network("2000::/3")
# Python calls these global: a cloud's host agent, protocol assignments, and tunnels that wrap any IPv4 address.
_NOT_PUBLIC = [ip_network(n) for n in ("168.63.129.16/32", "192.0.0.0/24", "192.88.99.0/24", "2002::/16", "2001::/23")]


def is_public(address: str) -> bool:
    try:
        ip = ip_address(address)
    except ValueError:
        return False
    if isinstance(ip, IPv6Address) and ip not in _GLOBAL_UNICAST:
        return False
    return ip.is_global and not ip.is_multicast and not any(ip in network for network in _NOT_PUBLIC)


@dataclass(frozen=True)
class WebFetch:
    """The `web_fetch` tool. `may_reach` judges every address that it connects to."""

    parser: Parser
    may_reach: Callable[[str], bool] = is_public

    async def web_fetch(self, url: str) -> str:
        """Fetch a public web page or PDF, and return its readable text."""
        data, is_html = await self._download(url.strip() if "://" in url else f"https://{url.strip()}")
        try:
            if is_html:
                return (await self.parser.parse("html", data, _PAGE_TEXT)).decode() or "The page has no readable text."
            reading = await read_document(self.parser, data)
            return "\n".join([*(f"[Read in part: {caveat}.]" for caveat in reading.caveats), reading.text])
        except Unreadable as reason:
            raise ToolError(f"the page was not read: {reason}.") from None

    async def _download(self, url: str) -> tuple[bytes, bool]:
        refused: list[str] = []

        def guarded_socket(info: aiohttp.AddrInfoType) -> socket.socket:
            # Each connection passes here with the address that it will use, so no redirect or DNS trick avoids it.
            family, kind, protocol, _, address = info
            if not self.may_reach(str(address[0])):
                refused.append(str(address[0]))
                raise PermissionError
            return socket.socket(family, kind, protocol)

        try:
            async with (
                aiohttp.ClientSession(
                    connector=aiohttp.TCPConnector(socket_factory=guarded_socket),
                    timeout=aiohttp.ClientTimeout(total=SECONDS),
                    headers={"User-Agent": "Mozilla/5.0 (compatible; Threadwise)"},
                ) as session,
                session.get(url, max_redirects=_REDIRECTS) as response,
            ):
                if not response.ok:
                    raise ToolError(f"the site answered with status {response.status}.")
                data = bytearray()
                async for piece in response.content.iter_chunked(1 << 16):
                    data += piece
                    if len(data) > MAX_BYTES:
                        raise ToolError(f"the page is larger than {MAX_BYTES // 10**6} MB.")
                return bytes(data), "html" in response.content_type
        except TimeoutError:
            raise ToolError(f"the page took more than {SECONDS} seconds.") from None
        except aiohttp.TooManyRedirects:
            raise ToolError("the page redirects too many times.") from None
        except (aiohttp.NonHttpUrlClientError, ValueError):
            raise ToolError("only valid http and https addresses can be fetched.") from None
        except (aiohttp.ClientError, OSError):
            reason = "only public addresses can be fetched." if refused else "the site could not be reached."
            raise ToolError(reason) from None
