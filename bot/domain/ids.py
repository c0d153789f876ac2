"""Ids in Discord's snowflake format, so that ours and Discord's sort by time and compare with dates."""

import secrets
import time

LAST_ID = 2**63 - 1  # above every id, and the most that a database takes
DAY = 86_400  # seconds
_EPOCH_MS = 1_420_070_400_000
_latest = 0


def new_id() -> int:
    """An id above every earlier one of this process. Random low bits keep processes apart."""
    global _latest
    _latest = max(_latest + 1, id_at(time.time()) | secrets.randbits(22))
    return _latest


def id_at(moment: float) -> int:
    """The lowest id that can have been made at this Unix time."""
    return max(0, int(moment * 1000) - _EPOCH_MS) << 22


def time_of(snowflake: int) -> float:
    return ((snowflake >> 22) + _EPOCH_MS) / 1000


def title_id(thread_id: int) -> int:
    """For a thread's title as a message. A millisecond earlier sorts first, and no real message has it."""
    return thread_id - (1 << 22)
