"""This module has `threadwise login`, which signs the bot in to an MCP server.

The browser ends at an address on 127.0.0.1. If it runs on this machine, a listener takes that address. If it runs on
another, the owner pastes the address instead.
"""

import asyncio
import os
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from urllib.parse import parse_qsl

from aiohttp import web
from mcp.client import oauth

from bot.config.load import Config
from bot.core.masking import Masker
from bot.domain.errors import SetupError
from bot.domain.phrases import verbatim
from bot.engines.urls import open_database
from bot.tools.mcp.causes import explained
from bot.tools.mcp.connection import Connection
from bot.tools.mcp.failures import McpFailure
from bot.tools.mcp.oauth import Login

_WAIT_SECONDS = 600


async def log_in(config: Config, name: str, scopes: Sequence[str], port: int) -> None:
    table = config.mcp.get(name)
    if table is None:
        raise SetupError(f"There is no [mcp.{name}]. The MCP servers are: {', '.join(config.mcp) or 'none'}.")
    if not (table.oauth or table.client_secret):
        raise SetupError(f"[mcp.{name}] takes no login. If it has a `url`, add `oauth = true` to it.")
    masker = Masker(config.secrets)
    async with open_database(config.settings.database_url, None, config.settings.database_keys) as db:
        login = Login(name, table, db)
        connection = Connection(name, table)
        try:
            await login.forget_issuer()
            if table.oauth:
                await _ask_a_person(login, scopes, port)
            async with connection.opened(login.auth, masker):
                tools = await connection.list_tools()
        except McpFailure as failure:
            raise SetupError(masker.mask(f"The login to {name} failed: {failure}.")) from None
    print(f"The bot is signed in to {name}. Tools: {len(tools)}. A running bot takes the login up within a minute.")


async def _ask_a_person(login: Login, scopes: Sequence[str], port: int) -> None:
    async with _redirects(port) as redirects:
        with explained(login.name, login.table):
            auth = await login.of_a_person(f"http://127.0.0.1:{port}/{{issuer_hash}}/callback")
            request = await auth.start_authorization(session_id="terminal", additional_scopes=scopes)
            print(f"Open this address in a browser, on any machine, and sign in:\n\n{request.url}\n")
            print("If the browser then says that it cannot reach 127.0.0.1, paste its address here.", flush=True)
            if _has_a_browser():
                _in_the_background(lambda: webbrowser.open(request.url))
            address = await redirects.with_state(request.state)
            try:
                await auth.finish_authorization(address, session_id="terminal")
            except oauth.AuthorizationFailedError as error:
                raise McpFailure(verbatim(str(error)), error.description or "") from None


@dataclass(frozen=True)
class _Redirects:
    """Collects the addresses that a browser has asked for or that the owner has pasted."""

    _addresses: asyncio.Queue[str]

    def add(self, address: str) -> None:
        with suppress(asyncio.QueueFull):
            self._addresses.put_nowait(address)

    async def with_state(self, state: str) -> str:
        """Wait for the address that answers the request with this state."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_WAIT_SECONDS):
                while True:
                    address = await self._addresses.get()
                    query = dict(parse_qsl(address.partition("?")[2].partition("#")[0]))
                    if query.get("state") == state and query.keys() & {"code", "error"}:
                        return address if "://" in address.partition("?")[0] else f"http://{address}"
                    print("That is not the address at which this login ended. Paste the whole of it.", flush=True)
        raise McpFailure(verbatim("nobody signed in within ten minutes"))


@asynccontextmanager
async def _redirects(port: int) -> AsyncIterator[_Redirects]:
    redirects = _Redirects(asyncio.Queue(10))
    loop = asyncio.get_running_loop()

    async def receive(request: web.Request) -> web.Response:
        redirects.add(f"http://127.0.0.1:{port}{request.raw_path}")
        return web.Response(text="You can close this tab. The terminal says whether the login has worked.")

    def read_input() -> None:
        # Unbuffered, because a thread that holds the lock of sys.stdin makes Python crash as it exits.
        with suppress(OSError, RuntimeError), open(0, "rb", buffering=0, closefd=False) as typed:
            for line in typed:
                if address := line.decode(errors="replace").strip("\"'<> \t\r\n"):
                    loop.call_soon_threadsafe(redirects.add, address)

    app = web.Application()
    app.router.add_get("/{issuer}/callback", receive)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, "127.0.0.1", port).start()
        except OSError as error:
            raise SetupError(f"Cannot listen on port {port} ({error.strerror}). Choose another with --port.") from None
        _in_the_background(read_input)
        yield redirects
    finally:
        await runner.cleanup()


def _has_a_browser() -> bool:
    """Without a display, Linux would open a text browser in this very terminal."""
    return sys.platform != "linux" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))


def _in_the_background(work: Callable[[], object]) -> None:
    """Start work that may block for good, and so must not keep the process alive."""
    threading.Thread(target=work, daemon=True).start()
