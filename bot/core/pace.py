"""Times the reading of a model's stream to the edits that show it.

Tokens come dozens of times a second and are shown once a second at best. Waking for each is most of a reply's CPU.
"""

import asyncio
import time

from bot.core.lookout import Lookout, Watch
from bot.core.tasks import wait_at_most
from bot.domain.prompts import Valve

_CATCHING_UP = 0.005  # seconds; what has arrived is read at once, so this only ends the wait for nothing
_FRESH = 0.01  # seconds


class Pace:
    """Pauses the reading of a model's stream while the display could not show new text anyway.

    A display that never calls `hold` gets each token as it arrives.
    """

    def __init__(self) -> None:
        self._valve: Valve | None = None
        self._longest = 0.0  # seconds for which the valve stays shut at a time
        self._lookout: Lookout | None = None
        self._opening: asyncio.TimerHandle | Watch | None = None
        self._has_read = asyncio.Event()
        self._read_at = 0.0

    @property
    def is_holding_text(self) -> bool:
        return self._opening is not None

    @property
    def has_unread_text(self) -> bool:
        return bool(self._valve and self._opening and self._valve.held_bytes())

    def note_read(self, valve: Valve | None) -> None:
        """Records that all that has arrived has been read. The stream passes its valve only while plain text flows."""
        self._has_read.set()
        self._read_at = time.monotonic()
        if valve is not self._valve:
            self._open()
            self._valve = valve
        self._shut()

    def hold(self, longest: float, lookout: Lookout | None = None) -> None:
        """Pauses reading because the display is busy.

        The stream is still read every `longest` seconds, since its end or a tool call may be waiting there. With
        a `lookout`, it is also read as soon as it falls silent.
        """
        self._lookout = lookout
        self._longest = longest
        self._shut()

    def release(self) -> None:
        """Resumes reading, because the display is waiting for more text."""
        self._longest = 0
        self._open()

    async def catch_up(self) -> None:
        """Reads the text that has collected, just before the display shows the turn."""
        if self._opening and time.monotonic() > self._read_at + _FRESH:
            self._has_read.clear()
            self._open()
            await wait_at_most(self._has_read, _CATCHING_UP)

    def _shut(self) -> None:
        if self._valve and self._longest and not self._opening:
            self._valve.shut()
            if self._lookout:
                self._opening = self._lookout.watch(self._valve, self._longest, self._open)
            else:
                self._opening = asyncio.get_running_loop().call_later(self._longest, self._open)

    def _open(self) -> None:
        if self._valve and self._opening:
            self._opening.cancel()
            self._opening = None
            self._valve.open()
