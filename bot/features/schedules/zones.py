"""This module finds the time zone that a member means."""

import asyncio
import functools
import zoneinfo

from bot.domain.errors import Refusal
from bot.domain.phrases import Name, Phrase
from bot.domain.text import folded

# The first two never change to summer time, which people who type them expect. The others are no places.
_MISLEADING = {"EST", "MST", "Factory", "localtime"}


async def zone_names() -> list[str]:
    """Return the names of all time zones. The first call reads them from disk."""
    return await asyncio.to_thread(_read_names)


async def zone_named(typed: str) -> str:
    """Return the name of the zone that was typed in any case, or by its city alone. Raises a Refusal for any other."""
    names = await zone_names()
    wanted = folded(typed).replace(" ", "_")
    by_name = [name for name in names if name.casefold() == wanted]
    # Etc/GMT+2 is two hours behind UTC, so GMT+2 must not find it.
    by_city = [name for name in names if name.casefold().endswith(f"/{wanted}") and not name.startswith("Etc/")]
    if len(found := by_name or by_city) != 1:
        values = {"zone": Name(typed)}
        raise Refusal(
            Phrase("{zone} is no time zone that I know. Pick a place from the list, such as Europe/Berlin.", values)
        )
    return found[0]


@functools.cache
def _read_names() -> list[str]:
    return sorted(zoneinfo.available_timezones() - _MISLEADING)
