"""Shares one budget of requests among all threads, which keeps the bot under Discord's global rate limit."""

import asyncio
import bisect
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

_BACKGROUND_DELAY = 10  # seconds by which background work yields, so that it is late under load but never starved
_REORDERING = 0.1  # seconds between looks at whose priority has changed


class Priority(IntEnum):
    """Ranks requests by urgency. A lower value is more urgent."""

    FIRST_TEXT = 0
    ENDING = 1
    UPDATE = 2
    BACKGROUND = 3


class Ticket:
    """Grants the right to make one request.

    A ticket counts against the budget until a second after the response, because only the response proves that the
    request has arrived. Without a response, that second starts half a second after the ticket was granted.
    """

    def __init__(self, give_back: Callable[[], None]) -> None:
        self.spent = False
        self._give_back = give_back
        self._expiry = asyncio.get_running_loop().call_later(0.5, self.spend)

    def spend(self) -> None:
        if not self.spent:
            self.spent = True
            self._expiry.cancel()
            asyncio.get_running_loop().call_later(1, self._give_back)


@dataclass(eq=False)
class _Waiter:
    """Represents one caller in the queue for a ticket."""

    ask_priority: Callable[[], Priority]  # asked repeatedly, since a turn may end while it waits
    since: float
    granted: asyncio.Future[Ticket]
    priority: Priority

    def sort_key(self) -> tuple[Priority, float]:
        if self.priority is Priority.BACKGROUND:
            return Priority.UPDATE, self.since + _BACKGROUND_DELAY
        return self.priority, self.since


class Pacer:
    """Hands out tickets for requests, the most urgent first."""

    def __init__(self, per_second: int) -> None:
        self._size = self._free = per_second
        # Tickets are evenly spaced, so that a reply's first text never finds the second's budget used up.
        self._spacing = 1.05 / per_second
        self._reserve = per_second // 50  # tickets kept for the first text of a reply
        self._next_at = 0.0
        self._waiters: list[_Waiter] = []  # in order
        self._ordered_at = 0.0
        self._timer: asyncio.TimerHandle | None = None

    @property
    def waiting(self) -> int:
        return len(self._waiters)

    @property
    def has_spare(self) -> bool:
        return not self._waiters and self._free > self._size * 0.6

    async def take(self, priority: Callable[[], Priority]) -> Ticket:
        waiter = _Waiter(priority, time.monotonic(), asyncio.get_running_loop().create_future(), priority())
        bisect.insort(self._waiters, waiter, key=_Waiter.sort_key)
        self._grant()
        return await waiter.granted

    def _give_back(self) -> None:
        self._free += 1
        self._grant()

    def _tick(self) -> None:
        self._timer = None
        self._grant()

    def _reorder(self, now: float) -> None:
        if now > self._ordered_at + _REORDERING:
            self._ordered_at = now
            for waiter in [own for own in self._waiters if own.ask_priority() is not own.priority]:
                self._waiters.remove(waiter)
                waiter.priority = waiter.ask_priority()
                bisect.insort(self._waiters, waiter, key=_Waiter.sort_key)

    def _grant(self) -> None:
        while self._waiters and self._free:
            now = time.monotonic()
            self._reorder(now)
            waiter = self._waiters[0]
            if not waiter.granted.cancelled():
                if waiter.priority is not Priority.FIRST_TEXT:
                    if self._free <= self._reserve:
                        return
                    # While most of the budget is unused, a small burst harms nobody.
                    if now < self._next_at and self._free < self._size * 0.4:
                        self._timer = self._timer or asyncio.get_running_loop().call_later(
                            self._next_at - now, self._tick
                        )
                        return
                self._free -= 1
                self._next_at = min(max(self._next_at, now - self._spacing) + self._spacing, now + 3 * self._spacing)
                waiter.granted.set_result(Ticket(self._give_back))
            del self._waiters[0]
