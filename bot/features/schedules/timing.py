"""This module reads a schedule's `when`, and works out the times of its runs. Nothing here looks at the clock."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from bot.domain.errors import Refusal
from bot.domain.phrases import Phrase

_DAY = "mon(?:day)?|tue(?:s|sday)?|wed(?:nesday)?|thu(?:rs|rsday)?|fri(?:day)?|sat(?:urday)?|sun(?:day)?"
_IN_WORDS = re.compile(rf"(?:daily|weekly ({_DAY})) ([01]?[0-9]|2[0-3]):([0-5][0-9])")
_CRON_FIELDS = 5
_UNREADABLE = Phrase("Write `when` as `daily 09:00`, as `weekly mon 09:00`, or as a cron line such as `30 8 * * 1-5`.")
_TOO_OFTEN = Phrase("A schedule can run at most once an hour, so the first field of its cron line must be one minute.")
_NEVER = Phrase("That cron line matches no day.")


def checked_timing(typed: str, now: float) -> str:
    """Return a `when` as it is stored, or raise a Refusal that says what is wrong with it."""
    timing = " ".join(typed.lower().split())
    if len(_cron_line(timing).split()) != _CRON_FIELDS:
        raise Refusal(_UNREADABLE)
    try:
        times = CronSim(_cron_line(timing), datetime.fromtimestamp(now, UTC))
    except CronSimError:
        raise Refusal(_UNREADABLE) from None
    if len(times.minutes) > 1:
        raise Refusal(_TOO_OFTEN)
    if next(times, None) is None:
        raise Refusal(_NEVER)
    return timing


def next_run(timing: str, zone: str, after: float) -> int:
    """Return the Unix time of the first run after this one."""
    return next(_runs(timing, zone, after))


def latest_and_next_run(timing: str, zone: str, due_at: int, now: float) -> tuple[int, int]:
    """Return the last run that has come due, of `due_at` and those after it, and the first that is still to come."""
    latest = due_at
    runs = _runs(timing, zone, due_at)
    while (following := next(runs)) <= now:
        latest = following
    return latest, following


def _runs(timing: str, zone: str, after: float) -> Iterator[int]:
    """Yield the runs' times in order.

    Where the clocks go back, a time of day counts once. Where they skip it, it counts as the end of the gap.
    """
    for moment in CronSim(_cron_line(timing), datetime.fromtimestamp(after, ZoneInfo(zone))):
        if moment.timestamp() > after:  # from within a repeated hour, CronSim also gives a time in its first pass
            after = moment.timestamp()
            yield int(after)


def _cron_line(timing: str) -> str:
    if found := _IN_WORDS.fullmatch(timing):
        day, hour, minute = found.groups(default="*")
        return f"{minute} {hour} * * {day[:3]}"
    return timing
