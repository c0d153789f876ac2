"""Watches discord.py's requests through its `http_trace`, to charge the budget and to learn each route's limits.

Our own requests run in tasks of their own, and their callers get the answer from the trace. So nobody waits while
discord.py sleeps after a bucket's last token, and nobody can cancel it during a global 429, which would hang it.
"""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import aiohttp
import discord
from cachetools import TTLCache

from bot.core.tasks import Tasks
from bot.discord_ui.delivery.pacer import Pacer, Priority, Ticket
from bot.domain.text import json_object

LONGEST_WAIT = 600  # seconds, for any one request, rate limits included
REQUEST_ERRORS = (discord.HTTPException, aiohttp.ClientError, OSError)  # what discord.py's own calls raise
_SHORTEST_GAP = 0.1
TOO_LARGE = "Discord found that too large"
_FILE_REFUSALS = {
    20009: "Discord took that for explicit content",
    40005: TOO_LARGE,
    50045: TOO_LARGE,
    50046: "Discord does not take such a file",
    400001: "Discord has limited uploads in this server",
}

# How urgent the requests of the current task are, unless it has paid for one in advance.
urgency: ContextVar[Priority] = ContextVar("urgency", default=Priority.ENDING)


class DiscordError(Exception):
    """Discord refused a request, or with status 0, did not answer it."""

    def __init__(self, status: int, code: int = 0, retry_after: float = 0) -> None:
        super().__init__(f"HTTP {status}, code {code}" if status else "no answer from Discord")
        self.status = status
        self.code = code
        self.retry_after = retry_after

    @property
    def transient(self) -> bool:
        return self.status in (0, 429) or self.status >= 500

    @property
    def about_content(self) -> bool:
        return self.code in (50035, 200000, 240000)  # malformed, blocked by AutoMod, or with a harmful link

    @property
    def about_files(self) -> str:
        """Why Discord will not have the request's files, if that is what it objects to."""
        return _FILE_REFUSALS.get(self.code, TOO_LARGE if self.status == 413 else "")


@dataclass(frozen=True)
class RouteWindow:
    """When a route may next be used."""

    earliest: float = 0
    even: float = 0  # which spreads what is left over the rest of the window


@dataclass
class _Exchange:
    bucket: str
    ticket: Ticket | None
    patience: float
    answer: asyncio.Future[Any] = field(default_factory=asyncio.Future)

    def settle(self, outcome: object) -> None:
        if not self.answer.done():
            self.answer.set_result(outcome)


_exchange: ContextVar[_Exchange | None] = ContextVar("exchange", default=None)


class Wire:
    """Runs our requests, and knows when each route may next be used."""

    def __init__(self, pacer: Pacer, tasks: Tasks) -> None:
        self.pacer = pacer
        self._tasks = tasks
        self._windows: TTLCache[str, RouteWindow] = TTLCache(20_000, 600)
        self.trace = aiohttp.TraceConfig()
        self.trace.on_request_start.append(self._on_start)
        self.trace.on_request_end.append(self._on_end)

    def window(self, bucket: str) -> RouteWindow:
        return self._windows.get(bucket) or RouteWindow()

    async def call(
        self, bucket: str, request: Callable[[], Awaitable[Any]], ticket: Ticket | None, patience: float = LONGEST_WAIT
    ) -> Any:
        """Raises DiscordError, also when a rate limit would take more than `patience` seconds."""
        if (wait := self.window(bucket).earliest - time.monotonic()) > patience:
            raise DiscordError(429, retry_after=wait)
        exchange = _Exchange(bucket, ticket, patience)
        self._tasks.spawn(self._run(exchange, request))
        try:
            async with asyncio.timeout(LONGEST_WAIT):
                outcome = await exchange.answer
        except TimeoutError:
            raise DiscordError(0) from None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def _run(self, exchange: _Exchange, request: Callable[[], Awaitable[Any]]) -> None:
        _exchange.set(exchange)
        try:
            exchange.settle(await request())
        except discord.HTTPException as error:
            exchange.settle(DiscordError(error.status, error.code))
        except (aiohttp.ClientError, OSError):
            exchange.settle(DiscordError(0))
        except Exception as error:
            exchange.settle(error)

    async def _on_start(self, _: object, trace: SimpleNamespace, sent: aiohttp.TraceRequestStartParams) -> None:
        trace.ticket = None
        if "Authorization" in sent.headers:  # answers to interactions are exempt from the limit
            exchange = _exchange.get()
            priority = urgency.get()
            if exchange and exchange.ticket and not exchange.ticket.spent:
                trace.ticket = exchange.ticket
            else:
                trace.ticket = await self.pacer.take(lambda: priority)
        trace.began = time.monotonic()

    async def _on_end(self, _: object, trace: SimpleNamespace, ended: aiohttp.TraceRequestEndParams) -> None:
        if trace.ticket:
            trace.ticket.spend()
        if (exchange := _exchange.get()) is None:
            return None
        response = ended.response
        now = time.monotonic()
        body = await response.read()
        if "X-RateLimit-Remaining" in response.headers:
            remaining = int(response.headers["X-RateLimit-Remaining"])
            reset = now + float(response.headers.get("X-RateLimit-Reset-After", 0))
            even = trace.began + max(_SHORTEST_GAP, (reset - trace.began) / (remaining + 1))
            self._windows[exchange.bucket] = RouteWindow(0 if remaining else reset, even)
        if response.ok:
            return exchange.settle(json.loads(body) if body else None)
        error = json_object(body.decode(errors="replace")) or {}
        failure = DiscordError(response.status, error.get("code", 0), error.get("retry_after", 0))
        if response.status == 429 and (error.get("global") or failure.retry_after <= exchange.patience):
            return None  # discord.py waits and sends it again
        if response.status == 429:
            self._windows[exchange.bucket] = RouteWindow(now + failure.retry_after, now + failure.retry_after)
        exchange.settle(failure)
        if failure.transient:
            raise failure  # or discord.py would repeat it behind the back of a caller who has moved on
        return None
