"""Shares scarce work, such as reading files, fairly between servers and between the members of each server.

Code says once whom it works for, with `working_for`. Every FairQueue that it then meets, however deep, goes by that.
"""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncIterator, Hashable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from weakref import WeakSet

from bot.domain.errors import QueueFull
from bot.domain.phrases import Phrase

WAITING_PER_MEMBER = 200
WAITING_PER_SERVER = 1000
WAITING_IN_ALL = 5000


@dataclass(frozen=True)
class _Requester:
    """Names whom work is done for. All direct messages count as one server."""

    guild_id: int = 0
    member: Hashable = 0


_NOBODY = _Requester()
_requester = ContextVar("requester", default=_NOBODY)
_time_limit: ContextVar[tuple[object, asyncio.Timeout] | None] = ContextVar("time_limit", default=None)
_queues: "WeakSet[FairQueue]" = WeakSet()


@contextmanager
def working_for(guild_id: int, member: Hashable) -> Iterator[None]:
    """Count the work within as a member's. Where no member has asked for it, name what else takes turns in a server."""
    token = _requester.set(_Requester(guild_id, member))
    try:
        yield
    finally:
        _requester.reset(token)


@asynccontextmanager
async def timeout_of_work(seconds: float) -> AsyncIterator[None]:
    """Act like `asyncio.timeout`, but do not count the time that this task waits in a FairQueue."""
    async with asyncio.timeout(seconds) as timeout:
        token = _time_limit.set((asyncio.current_task(), timeout))
        try:
            yield
        finally:
            _time_limit.reset(token)


def queue_lengths() -> dict[str, int]:
    """Return how many are waiting in each of the process's queues, by its name."""
    lengths: Counter[str] = Counter()
    for queue in _queues:
        lengths[queue.name] += queue.waiting
    return dict(lengths)


class FairQueue:
    """Gives out a few slots: to each waiting server in rotation, and within a server to each waiting member.

    Keep `per_server` below `at_once`, and `per_member` below `per_server`. Then one server or member never holds every
    slot, so another starts at once, however long the running work takes.
    """

    def __init__(self, name: str, *, at_once: int, per_server: int, per_member: int) -> None:
        self.name = name
        self.at_once = at_once
        self._per_server = per_server
        self._per_member = per_member
        self._running: list[_Requester] = []
        self._waiting: dict[int, dict[_Requester, deque[asyncio.Event]]] = {}  # each dict is in the order of rotation
        self._waiting_by_server: Counter[int] = Counter()
        self.waiting = 0
        _queues.add(self)

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        """Wait for a slot and hold it. Raises QueueFull at once if too many are waiting."""
        with Ticket(self) as ticket:
            await ticket.wait()
            yield

    async def _acquire(self, requester: _Requester) -> None:
        self._check_room(requester)
        admitted = asyncio.Event()
        self._waiting.setdefault(requester.guild_id, {}).setdefault(requester, deque()).append(admitted)
        self._waiting_by_server[requester.guild_id] += 1
        self.waiting += 1
        self._admit()
        try:
            with _clock_stopped():
                await admitted.wait()
        except asyncio.CancelledError:
            if admitted.is_set():
                self._release(requester)
            else:
                self._remove(requester, admitted)
            raise

    def _release(self, requester: _Requester) -> None:
        self._running.remove(requester)
        self._admit()

    def _check_room(self, requester: _Requester) -> None:
        of_member = len(self._waiting.get(requester.guild_id, {}).get(requester, ()))
        of_server = self._waiting_by_server[requester.guild_id]
        is_crowded = of_server > 0 and self.waiting >= WAITING_IN_ALL  # a crowd elsewhere shuts no server out
        if of_member >= WAITING_PER_MEMBER or of_server >= WAITING_PER_SERVER or is_crowded:
            raise QueueFull(Phrase("too many others are already waiting their turn, so try again in a few minutes"))

    def _admit(self) -> None:
        while len(self._running) < self.at_once and (requester := self._next()):
            # Taking an entry out and putting it in again sends it to the back of the rotation.
            members = self._waiting[requester.guild_id] = self._waiting.pop(requester.guild_id)
            line = members[requester] = members.pop(requester)
            admitted = line[0]
            self._remove(requester, admitted)
            self._running.append(requester)
            admitted.set()

    def _next(self) -> _Requester | None:
        for guild_id, members in self._waiting.items():
            if sum(own.guild_id == guild_id for own in self._running) < self._per_server:
                for requester in members:
                    if self._running.count(requester) < self._per_member:
                        return requester
        return None

    def _remove(self, requester: _Requester, admitted: asyncio.Event) -> None:
        members = self._waiting[requester.guild_id]
        members[requester].remove(admitted)
        self._waiting_by_server[requester.guild_id] -= 1
        self.waiting -= 1
        if not members[requester]:
            del members[requester]
        if not members:
            del self._waiting[requester.guild_id], self._waiting_by_server[requester.guild_id]


class Ticket:
    """Holds one slot of a FairQueue for work that may step aside, and gives it back at the end of a `with` block."""

    def __init__(self, queue: FairQueue) -> None:
        self._queue = queue
        self._holder: _Requester | None = None

    async def wait(self) -> None:
        """Return when the ticket has a slot. Raises QueueFull at once if too many are waiting."""
        if self._holder is None:
            requester = _requester.get()
            await self._queue._acquire(requester)
            self._holder = requester

    def give_back(self) -> None:
        if holder := self._holder:
            self._holder = None
            self._queue._release(holder)

    def __enter__(self) -> "Ticket":
        return self

    def __exit__(self, *details: object) -> None:
        self.give_back()


@contextmanager
def _clock_stopped() -> Iterator[None]:
    task, timeout = _time_limit.get() or (None, None)
    deadline = timeout.when() if timeout and task is asyncio.current_task() and not timeout.expired() else None
    if timeout is None or deadline is None:
        yield
        return
    now = asyncio.get_running_loop().time
    remaining = deadline - now()
    timeout.reschedule(None)
    try:
        yield
    finally:
        timeout.reschedule(now() + remaining)
