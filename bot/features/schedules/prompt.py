"""This module tells a model the time zones of the members who ask it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from bot.core.feature import PromptContext
from bot.domain.history import Entry, Message
from bot.domain.ids import time_of
from bot.domain.members import Member

_TOKENS_A_NOTE = 40


@dataclass
class ZonesContext(PromptContext):
    """Puts a note with each asker's zone ahead of their first question, so that a request only grows."""

    _zones: Mapping[int, str]  # by member

    def reserve(self, budget: int) -> int:
        return _TOKENS_A_NOTE * len(self._zones)

    def place(self, entries: list[Entry]) -> list[Entry]:
        untold = dict(self._zones)
        placed: list[Entry] = []
        for entry in entries:
            if isinstance(entry, Message) and entry.asks and (zone := untold.pop(entry.author.id, "")):
                offset = datetime.fromtimestamp(time_of(entry.id), ZoneInfo(zone)).strftime("%z")
                note = f"[The time zone of {entry.author.name} is {zone}, at this time UTC{offset}.]"
                placed.append(Message(0, Member(0, ""), note, turn_id=entry.turn_id))
            placed.append(entry)
        return placed
