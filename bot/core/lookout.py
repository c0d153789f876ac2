"""Notices that a held stream has fallen silent, and so may have ended, at far less cost than reading it."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from bot.domain.prompts import Valve

LOOK_EVERY = 0.12  # seconds, which is longer than the gap between two tokens


@dataclass
class Watch:
    """Holds what the lookout knows of one stream."""

    valve: Valve
    deadline: float
    on_end: Callable[[], None]
    held_bytes: int | None = None  # at the last look
    is_cancelled: bool = False

    def cancel(self) -> None:
        self.is_cancelled = True


class Lookout:
    """Looks at all held streams in one go, so that they share one timer. With none to watch, it has no timer."""

    def __init__(self) -> None:
        self._watches: list[Watch] = []

    def watch(self, valve: Valve, longest: float, on_end: Callable[[], None]) -> Watch:
        """Call `on_end` once nothing is being added to what the valve holds, or else after `longest` seconds."""
        watch = Watch(valve, time.monotonic() + longest, on_end)
        self._look_later(watch)
        return watch

    def _look_later(self, watch: Watch) -> None:
        if not self._watches:
            asyncio.get_running_loop().call_later(LOOK_EVERY, self._look)
        self._watches.append(watch)

    def _look(self) -> None:
        watches, self._watches = self._watches, []
        now = time.monotonic()
        for watch in watches:
            if watch.is_cancelled:
                continue
            before, watch.held_bytes = watch.held_bytes, watch.valve.held_bytes()
            if watch.held_bytes == before or now >= watch.deadline:
                watch.on_end()
            else:
                self._look_later(watch)
