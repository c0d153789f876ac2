"""Classifies the errors of Discord's API, and retries requests that failed temporarily."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import aiohttp
import discord

from bot.core.tasks import delays
from bot.domain.fairness import Ticket
from bot.domain.phrases import Phrase

T = TypeVar("T")
UNKNOWN_CHANNEL = 10003
UNKNOWN_MESSAGE = 10008
OLD_MESSAGE_LIMIT = 30046
ALREADY_ANSWERED = 40060
ARCHIVED = 50083
CANNOT_REPLY = 160002
THREAD_EXISTS = 160004
LOCKED = 160005
TOO_MANY_THREADS = 160006
TOO_LARGE = Phrase("Discord found that too large")
_FILE_REFUSALS = {
    20009: Phrase("Discord took that for explicit content"),
    40005: TOO_LARGE,
    50045: TOO_LARGE,
    50046: Phrase("Discord does not take such a file"),
    400001: Phrase("Discord has limited uploads in this server"),
}
_LONGEST_BACKOFF = 15


class DiscordError(Exception):
    """Reports that Discord refused a request. Status 0 means that Discord did not answer at all."""

    def __init__(self, status: int, code: int = 0, retry_after: float = 0, *, blocked: bool = False) -> None:
        answered = Phrase("HTTP {status}, code {code}", {"status": str(status), "code": str(code)})
        self.phrase = answered if status else Phrase("no answer from Discord")
        super().__init__(str(self.phrase))
        self.status = status
        self.code = code
        self.retry_after = retry_after
        self.blocked = blocked  # every request from this address is being turned away

    @property
    def in_doubt(self) -> bool:
        """Says whether the request may have taken effect despite the error."""
        return self.status == 0 or self.status >= 500

    @property
    def transient(self) -> bool:
        return self.in_doubt or self.status == 429

    @property
    def about_content(self) -> bool:
        return self.code in (50035, 200000, 240000)  # malformed, blocked by AutoMod, or with a harmful link

    @property
    def about_files(self) -> Phrase | None:
        """Returns why Discord rejected the request's files, or None if the error is about something else."""
        return _FILE_REFUSALS.get(self.code, TOO_LARGE if self.status == 413 else None)

    @property
    def about_thread_state(self) -> bool:
        """Says whether the thread is archived and cannot be reopened, so that nothing in it can change."""
        return self.code in (ARCHIVED, TOO_MANY_THREADS)

    @property
    def about_permissions(self) -> bool:
        other_cause = self.code == LOCKED or self.about_thread_state or self.about_content or self.about_files
        return self.status == 403 and not other_cause


@contextmanager
def translated() -> Iterator[None]:
    """Converts whatever discord.py raises for a failed request into a DiscordError."""
    try:
        yield
    except discord.HTTPException as error:
        raise DiscordError(error.status, error.code) from None
    except (aiohttp.ClientError, OSError):
        raise DiscordError(0) from None


class Backoff:
    """Computes the growing delays between the retries of one request, and honours Discord's `retry_after`."""

    def __init__(self) -> None:
        self._delays = delays(first=0.25, longest=_LONGEST_BACKOFF)

    def after(self, failure: DiscordError) -> float:
        return max(next(self._delays), failure.retry_after)


async def persistently(
    request: Callable[[], Awaitable[T]],
    *,
    within: float = math.inf,
    should_retry: Callable[[DiscordError], bool] = lambda failure: failure.transient,
    ticket: Ticket | None = None,
) -> T:
    """Retries an idempotent request until it succeeds, fails permanently, or `within` seconds have passed.

    With a ticket, each try waits for its slot, and a failed one gives it back. That wait does not count as time passed.
    """
    deadline = time.monotonic() + within
    backoff = Backoff()
    while True:
        if ticket:
            remaining = deadline - time.monotonic()
            await ticket.wait()
            deadline = time.monotonic() + remaining
        try:
            with translated():
                return await request()
        except DiscordError as failure:
            wait = backoff.after(failure)
            if not should_retry(failure) or time.monotonic() + wait > deadline:
                raise
        if ticket:
            ticket.give_back()
        await asyncio.sleep(wait)
