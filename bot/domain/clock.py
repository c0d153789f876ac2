"""Tells the time as Discord has it, even where the machine's own clock is wrong.

The bot compares its own ids and times with those of Discord's messages. With a wrong clock it would take new messages
for erased ones, or a young history for one that is due to be deleted. Until Discord has answered a request, and in the
terminal, the machine's clock is all that there is.
"""

import time

_TOLERANCE = 2  # seconds by which the machine's clock may differ, and still be used
_start_of_monotonic: float | None = None  # Discord's time when `time.monotonic()` was 0


def now() -> float:
    """Return the Unix time."""
    machine = time.time()
    if _start_of_monotonic is None:
        return machine
    discords = _start_of_monotonic + time.monotonic()
    return machine if abs(machine - discords) < _TOLERANCE else discords


def set_between(earliest: float, latest: float) -> None:
    """Note that the true time is now within these bounds. A clock that agrees with them is left as it is."""
    global _start_of_monotonic
    agreeing = (reading for reading in (time.time(), now()) if earliest - 1 <= reading <= latest + 1)
    _start_of_monotonic = next(agreeing, (earliest + latest) / 2) - time.monotonic()


def machine_error() -> float:
    """Return by how many seconds the machine's clock is ahead, or if negative, behind."""
    return time.time() - now()
