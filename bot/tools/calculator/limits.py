"""Sets the limits on size and time that keep every calculation short."""

import time
from contextvars import ContextVar

from bot.domain.errors import ToolError

MAX_LENGTH = 2000
MAX_DIGITS = 4000
MAX_ZEROS = 20_000  # between the decimal point and the first digit
MAX_SECONDS = 2

TOO_LARGE = f"the number is too large (the limit is {MAX_DIGITS:,} digits). Work with its logarithm."
TOO_SMALL = f"the number is too close to zero (the limit is 1e-{MAX_ZEROS}). Work with its logarithm."

_deadline: ContextVar[float] = ContextVar("deadline")


def start_clock() -> None:
    """Start the time limit. It counts this thread's CPU time, so a busy machine refuses no more than an idle one."""
    _deadline.set(time.thread_time() + MAX_SECONDS)


def check_clock() -> None:
    if time.thread_time() > _deadline.get():
        raise ToolError("that takes too long. Work it out in parts.")
