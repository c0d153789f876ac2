"""Builds the HTTP client that all providers share: aiohttp under the httpx API, which halves the CPU per token."""

import socket
import sys
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

if sys.platform == "linux":
    import fcntl
    import termios

_KEEP_ALIVE = 4  # seconds. Many servers close an idle connection after five, which would leave a request in doubt
_BATCH = 32_768  # bytes that get through a shut valve, so that no burst is held up
_socket: ContextVar[socket.socket | None] = ContextVar("socket", default=None)  # of the task's latest response


def http_client() -> httpx.AsyncClient:
    return httpx.AsyncClient(transport=_Transport(), headers={"User-Agent": "Threadwise"})


class _Transport(httpx.AsyncBaseTransport):
    """Sends httpx's requests through aiohttp, and attaches the socket to each response.

    httpx ignores the environment's proxies when it is given a transport, so this class applies them.
    """

    def __init__(self) -> None:
        trusted = httpx.create_ssl_context()
        # Streams are long, so the pool has no cap.
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE, ssl=trusted)
        session = aiohttp.ClientSession(
            connector=connector, cookie_jar=aiohttp.DummyCookieJar(), middlewares=(_note_socket,)
        )
        self._direct = AiohttpTransport(verify=trusted, client=session)
        self._proxied = {
            scheme: AiohttpTransport(verify=trusted, client=session, proxy=proxy) for scheme, proxy in _proxies()
        }

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        transport = self._proxied.get(request.url.scheme)
        if transport is None or urllib.request.proxy_bypass(request.url.netloc.decode()):
            transport = self._direct
        response = await transport.handle_async_request(request)
        response.extensions["socket"] = _socket.get()
        return response

    async def aclose(self) -> None:
        await self._direct.aclose()


def _proxies() -> Iterator[tuple[str, httpx.Proxy]]:
    addresses = urllib.request.getproxies()
    for scheme in ("http", "https"):
        if address := addresses.get(scheme) or addresses.get("all"):
            yield scheme, httpx.Proxy(address if "://" in address else f"http://{address}")


async def _note_socket(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    response = await send(request)
    transport = response.connection and response.connection.transport
    _socket.set(transport.get_extra_info("socket") if transport else None)
    return response


@dataclass
class SocketValve:
    """Batches the reads of a streaming socket, to save CPU.

    While the valve is shut, the kernel collects what arrives without waking the bot. A hang-up still gets through.
    Pausing the connection would not do: under TLS the bot would still wake, and lose what came before a hang-up.
    """

    connection: socket.socket | None

    def shut(self) -> None:
        self._wake_at(_BATCH)

    def open(self) -> None:
        self._wake_at(1)

    def held_bytes(self) -> int:
        if self.connection and sys.platform == "linux":
            with suppress(OSError, ValueError):
                return int.from_bytes(fcntl.ioctl(self.connection.fileno(), termios.FIONREAD, bytes(4)), sys.byteorder)
        return 0

    def _wake_at(self, size: int) -> None:
        if self.connection and sys.platform == "linux":  # where lowering the mark reports what is already there
            with suppress(OSError, ValueError):  # the socket has been closed
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, size)


@contextmanager
def valve_of(response: httpx.Response) -> Iterator[SocketValve]:
    valve = SocketValve(response.extensions.get("socket"))
    try:
        yield valve
    finally:
        valve.open()
        valve.connection = None  # the socket goes on to serve other requests
