"""Provides asyncio helpers: an owner for background tasks, locks by key, timed waits and backoff delays."""

import asyncio
import logging
from collections.abc import Coroutine, Hashable, Iterator
from contextlib import suppress
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from bot.domain.errors import ThreadwiseError

log = logging.getLogger(__name__)
T = TypeVar("T")


class Tasks:
    """Owns background tasks. Unlike in a TaskGroup, one that fails is logged and the others go on."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()
        self._closed = False

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work, name=getattr(work, "__qualname__", None))
        self._running.add(task)
        task.add_done_callback(self._finished)
        if self._closed:
            task.cancel()
        return task

    async def join(self) -> None:
        while self._running:
            await asyncio.wait(self._running)

    async def close(self) -> None:
        """Cancels all tasks and waits for them to end. Any task that is spawned later is cancelled at once."""
        self._closed = True
        while self._running:
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running)

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log_failure(task.get_name(), error)


class Locks:
    """Provides a first-come, first-served lock for each key. A lock exists only while it is held or awaited."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    def __getitem__(self, key: Hashable) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())


async def wait_at_most(event: asyncio.Event, seconds: float) -> None:
    """Return when the event is set or the time is up."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


def delays(*, first: float, longest: float, factor: float = 2) -> Iterator[float]:
    """Yields exponentially growing delays for retries, up to `longest`, without end."""
    delay = first
    while True:
        yield delay
        delay = min(delay * factor, longest)


def log_failure(what: str, error: BaseException) -> None:
    """Logs an error. Only an unexpected one, which means a bug, gets a traceback."""
    if isinstance(error, ThreadwiseError):
        log.error("%s", error)
    else:
        log.error("%s failed", what, exc_info=error)
