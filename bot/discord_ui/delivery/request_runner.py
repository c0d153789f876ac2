"""Watches discord.py's requests through its `http_trace`, to charge the budget and to learn each route's limits.

The bot's own requests run in separate tasks, and their callers get the response from the trace. So no caller waits
while discord.py sleeps after a bucket's last token, and no caller can cancel discord.py during a global 429, which
would hang it.
"""

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, TypeVar

import aiohttp
from cachetools import TTLCache

from bot.core.tasks import Tasks
from bot.discord_ui.delivery.failures import OLD_MESSAGE_LIMIT, DiscordError, translated
from bot.discord_ui.delivery.pacer import Pacer, Priority, Ticket
from bot.domain import clock
from bot.domain.text import json_object

log = logging.getLogger(__name__)
T = TypeVar("T")
LONGEST_WAIT = 600  # seconds, for any one request, rate limits included
_READ_SECONDS = 60
_SHORTEST_GAP = 0.1
_FIRST_GUESS = 2  # seconds, for a block that does not say how long it lasts
_LONGEST_GUESS = 60

# The priority of the current task's requests. It does not apply to a request that already has a ticket.
urgency: ContextVar[Priority] = ContextVar("urgency", default=Priority.ENDING)


@dataclass(frozen=True)
class RouteWindow:
    """Says when a route may next be used, as times on the monotonic clock."""

    earliest: float = 0
    even: float = 0  # the time that spreads the remaining requests evenly over the window


@dataclass
class _PendingRequest:
    """Connects a request that runs in its own task with the caller that awaits its outcome."""

    bucket: str  # empty for one of discord.py's own methods, whose result is not the plain JSON
    ticket: Ticket | None
    patience: float
    # None once the caller has moved on. Timers and connections keep this object alive, and would keep the response too.
    answer: asyncio.Future[Any] | None = None

    @property
    def is_awaited(self) -> bool:
        return self.answer is not None and not self.answer.done()

    def settle(self, outcome: object) -> None:
        if self.answer and not self.answer.done():
            self.answer.set_result(outcome)


_pending_request: ContextVar[_PendingRequest | None] = ContextVar("pending_request", default=None)


class RequestRunner:
    """Runs the bot's REST requests, and tracks when each route may next be used."""

    def __init__(self, pacer: Pacer, tasks: Tasks) -> None:
        self.pacer = pacer
        self._tasks = tasks
        self._windows: TTLCache[str, RouteWindow] = TTLCache(20_000, 600)
        self._blocked_until = 0.0
        self._guess = _FIRST_GUESS
        self.trace = aiohttp.TraceConfig()
        self.trace.on_request_start.append(self._on_start)
        self.trace.on_request_end.append(self._on_end)

    def window(self, bucket: str) -> RouteWindow:
        return self._windows.get(bucket) or RouteWindow()

    async def call(
        self, bucket: str, request: Callable[[], Awaitable[Any]], ticket: Ticket | None, patience: float = LONGEST_WAIT
    ) -> Any:
        """Runs a request and returns its JSON. Raises DiscordError on failure, and also when a rate limit would take
        more than `patience` seconds.
        """
        if (wait := self.window(bucket).earliest - time.monotonic()) > patience:
            raise DiscordError(429, retry_after=wait)
        return await self._outcome(_PendingRequest(bucket, ticket, patience), request, LONGEST_WAIT)

    async def read(self, request: Callable[[], Awaitable[T]]) -> T:
        """Run one of discord.py's fetches. It raises DiscordError at the first failure, and is safe to cancel."""
        result: T = await self._outcome(_PendingRequest("", None, _READ_SECONDS / 2), request, _READ_SECONDS)
        return result

    async def _outcome(self, pending: _PendingRequest, request: Callable[[], Awaitable[Any]], seconds: float) -> Any:
        self._check_not_blocked()
        pending.answer = asyncio.get_running_loop().create_future()
        self._tasks.spawn(self._run(pending, request))
        try:
            async with asyncio.timeout(seconds):
                outcome = await pending.answer
        except TimeoutError:
            raise DiscordError(0) from None
        finally:
            pending.answer = None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def _run(self, pending: _PendingRequest, request: Callable[[], Awaitable[Any]]) -> None:
        _pending_request.set(pending)
        try:
            with translated():
                pending.settle(await request())
        except Exception as error:
            pending.settle(error)

    def _check_not_blocked(self) -> None:
        if (wait := self._blocked_until - time.monotonic()) > 0:
            raise DiscordError(429, retry_after=wait, blocked=True)

    async def _on_start(self, _: object, trace: SimpleNamespace, sent: aiohttp.TraceRequestStartParams) -> None:
        trace.ticket = None
        if "Authorization" in sent.headers:  # answers to interactions are exempt from the limit
            pending = _pending_request.get()
            priority = urgency.get()
            if pending and pending.ticket and not pending.ticket.spent:
                trace.ticket = pending.ticket
            else:
                trace.ticket = await self.pacer.take(lambda: priority)
            self._check_not_blocked()
            if pending and not pending.is_awaited:
                raise DiscordError(0)  # its caller has moved on, and may have sent something newer
        elif _is_follow_up(sent.url.path):
            self._check_not_blocked()
        trace.began = time.monotonic()

    async def _on_end(self, _: object, trace: SimpleNamespace, ended: aiohttp.TraceRequestEndParams) -> None:
        if trace.ticket:
            trace.ticket.spend()
            _set_the_clock(ended.response, trace.began)
        elif not _is_follow_up(ended.url.path):
            return None
        response = ended.response
        body = await response.read()
        error = {} if response.ok else json_object(body.decode(errors="replace")) or {}
        if response.status == 429 and not ("retry_after" in error and "Via" in response.headers):
            self._block(response.headers.get("Retry-After", str(error.get("retry_after", ""))))
            self._check_not_blocked()
        if (pending := _pending_request.get()) is None:
            return None
        if pending.bucket:
            self._learn_window(pending.bucket, response, trace.began)
        if response.ok:
            self._guess = _FIRST_GUESS
            return pending.settle(json.loads(body) if body else None) if pending.bucket else None
        failure = DiscordError(response.status, error.get("code", 0), error.get("retry_after", 0))
        if response.status == 429 and failure.code != OLD_MESSAGE_LIMIT:  # which must not hold up newer messages
            if error.get("global") or failure.retry_after <= pending.patience:
                return None  # discord.py waits and sends it again
            if pending.bucket:
                reopens = time.monotonic() + failure.retry_after
                self._windows[pending.bucket] = RouteWindow(reopens, reopens)
        pending.settle(failure)
        if failure.transient:
            raise failure  # or discord.py would repeat it behind the back of a caller who has moved on
        return None

    def _learn_window(self, bucket: str, response: aiohttp.ClientResponse, began: float) -> None:
        if "X-RateLimit-Remaining" in response.headers:
            remaining = int(response.headers["X-RateLimit-Remaining"])
            reset = time.monotonic() + float(response.headers.get("X-RateLimit-Reset-After", 0))
            even = began + max(_SHORTEST_GAP, (reset - began) / (remaining + 1))
            self._windows[bucket] = RouteWindow(0 if remaining else reset, even)

    def _block(self, retry_after: str) -> None:
        """Pauses all requests after a 429 from Cloudflare, which is any 429 that is not Discord's own.

        Such a block covers every route, and further requests prolong it.
        """
        stated = float(retry_after) if retry_after.replace(".", "", 1).isdecimal() else 0
        seconds = stated or self._guess
        if self._blocked_until <= time.monotonic():
            log.warning("Discord is turning this address away. Waiting for %.0f seconds.", seconds)
            self._guess = min(2 * self._guess, _LONGEST_GUESS)
        self._blocked_until = max(self._blocked_until, time.monotonic() + seconds)


def _set_the_clock(response: aiohttp.ClientResponse, began: float) -> None:
    """Corrects the bot's clock from a response's Date header.

    The header has whole seconds, and was written at some moment since the request began.
    """
    if sent_at := _unix_time(response.headers.get("Date", "")):
        clock.set_between(sent_at, sent_at + 1 + time.monotonic() - began)


@lru_cache(maxsize=2)  # all responses of one second have the same header
def _unix_time(header: str) -> int | None:
    date = parsedate_tz(header)
    return mktime_tz(date) if date else None


def _is_follow_up(path: str) -> bool:
    """Says whether a path is that of an interaction's follow-up, which has to wait during a block.

    An interaction's first response is never held back, since it has only one chance.
    """
    return path.startswith("/api/") and "/webhooks/" in path
