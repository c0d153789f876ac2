"""What moderators search for, and what they may find."""

from dataclasses import dataclass

from bot.domain.calls import CallRecord, CallState

MARKS = ("flagged", "reported", "unreviewed", "reviewed", "hidden")
STATUSES = (*MARKS, *(state.value for state in CallState if state is not CallState.APPROVED))


@dataclass(frozen=True)
class Visibility:
    """What of a server one member can see."""

    guild_id: int
    member_id: int
    channels: frozenset[int] | None  # None for an administrator, who sees all, even what has been deleted
    private_threads_in: frozenset[int] = frozenset()

    def covers(self, record: CallRecord) -> bool:
        if record.guild_id != self.guild_id or self.channels is None:
            return record.guild_id == self.guild_id
        let_in = record.channel_id in self.private_threads_in or record.member_id == self.member_id
        return record.channel_id in self.channels and (not record.private or let_in)


@dataclass(frozen=True)
class Selection:
    """The filters of a search. Each that is set narrows it."""

    text: str = ""
    member_id: int = 0
    tool: str = ""
    status: str = ""  # one of STATUSES
    since: int = 0  # an id


@dataclass(frozen=True)
class Tally:
    """How often one member had one agent call one tool."""

    tool: str
    agent: str
    member_id: int
    calls: int
    failed: int
