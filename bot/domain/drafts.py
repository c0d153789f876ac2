"""Defines what can become of a draft: an answer that staff read before members see it."""

from collections.abc import Mapping
from enum import StrEnum

from bot.domain.ids import DAY

LIFETIME = DAY  # seconds for which a draft waits


class DraftState(StrEnum):
    """Says whether an exchange's answer is a draft, and what became of it. The values are stored in the database."""

    NONE = ""
    WRITING = "writing"
    UNFINISHED = "unfinished"  # it failed or was stopped, so staff never got it
    WAITING = "waiting"
    SENT = "sent"
    EDITED = "edited"  # and sent
    DISCARDED = "discarded"
    OUTDATED = "outdated"  # its question has changed or gone, or its member was suspended
    ANSWERED = "answered"  # by a helper or a moderator
    EXPIRED = "expired"

    @property
    def is_unsent(self) -> bool:
        return self not in (DraftState.NONE, DraftState.SENT, DraftState.EDITED)

    @property
    def has_lapsed(self) -> bool:
        return self in (DraftState.OUTDATED, DraftState.ANSWERED, DraftState.EXPIRED)


DraftCounts = Mapping[int, Mapping[DraftState, int]]  # by channel
