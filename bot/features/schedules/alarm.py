"""This module starts work when its stored time has come."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from bot.core.tasks import Tasks, log_failure, wait_at_most
from bot.domain import clock
from bot.domain.errors import StorageError

LOOK_SECONDS = 30  # at most, between two looks. So a clock that is corrected delays nothing by more than that
_AT_ONCE = 10

Agenda = Callable[[int], Awaitable[Mapping[int, int]]]  # gives the Unix times that are due by a Unix time, by id


class Alarm:
    """Calls `work` with the id of each thing that is due, at every look, for as long as that stays on the agenda.

    The agenda is read from the database, so a restart loses nothing. No id is worked on twice at once.
    """

    def __init__(self) -> None:
        self._wanted = asyncio.Event()
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._in_hand: set[int] = set()
        self._due: set[int] = set()

    def look_now(self) -> None:
        self._wanted.set()

    async def run(self, agenda: Agenda, work: Callable[[int], Awaitable[None]], tasks: Tasks) -> None:
        """Keep looking at the agenda, until cancelled."""
        while True:
            self._wanted.clear()
            next_look = clock.now() + LOOK_SECONDS
            try:
                for due_id, due_at in (await agenda(int(next_look))).items():
                    if due_at > clock.now():
                        next_look = min(next_look, due_at)
                        continue
                    self._due.add(due_id)
                    if due_id not in self._in_hand:
                        self._in_hand.add(due_id)
                        tasks.spawn(self._see_to(due_id, work))
            except StorageError as error:
                log_failure("Looking for what is due", error)
            await wait_at_most(self._wanted, min(LOOK_SECONDS, next_look - clock.now()))

    async def _see_to(self, due_id: int, work: Callable[[int], Awaitable[None]]) -> None:
        try:
            async with self._slots:
                while due_id in self._due:  # a look during the work may have had news for it
                    self._due.discard(due_id)
                    await work(due_id)
        finally:
            self._in_hand.discard(due_id)
