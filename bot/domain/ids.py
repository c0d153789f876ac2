"""Makes and reads ids in Discord's snowflake format, so that ours and Discord's sort by time and compare with dates."""

import secrets
import threading

from bot.domain import clock

LAST_ID = 2**63 - 1  # above every id, and the most that a database takes
DAY = 86_400  # seconds
_EPOCH_MS = 1_420_070_400_000
_PUT_BACK = 10  # seconds, beyond which the clock has been corrected and not merely adjusted
_latest = 0
_making = threading.Lock()  # queries make ids too, on SQLite's threads


def new_id() -> int:
    """Make an id above every earlier one of this process, unless the clock has been put back in between.

    Random low bits keep processes apart.
    """
    global _latest
    with _making:
        now = clock.now()
        if time_of(_latest) > now + _PUT_BACK:
            _latest = 0
        _latest = max(_latest + 1, id_at(now) | secrets.randbits(22))
        return _latest


def new_id_after(earlier: int) -> int:
    """Make an id above a stored one, which may be from a time when the clock was ahead."""
    made = new_id()
    return made if made > earlier else earlier + 1 + secrets.randbits(22)


def id_at(moment: float) -> int:
    """Returns the lowest id that can have been made at this Unix time."""
    return max(0, int(moment * 1000) - _EPOCH_MS) << 22


def time_of(snowflake: int) -> float:
    return ((snowflake >> 22) + _EPOCH_MS) / 1000


def id_before(discord_id: int) -> int:
    """Return the id of a millisecond earlier. It sorts first, and no real message has it."""
    return discord_id - (1 << 22)


def title_id(thread_id: int) -> int:
    """Return the id under which a thread's title is stored as a message."""
    return id_before(thread_id)
