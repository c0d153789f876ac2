"""What moderators search for, and what they may find."""

from dataclasses import dataclass

from bot.domain.calls import CallState
from bot.domain.ids import LAST_ID
from bot.domain.rules import Actor

MARKS = ("flagged", "reported", "unreviewed", "reviewed", "hidden")
STATUSES = (*MARKS, *(state.value for state in CallState if state is not CallState.APPROVED))


@dataclass(frozen=True)
class Visibility:
    """What of a server one member may read. It is the one rule for every command and button that shows a thread."""

    guild_id: int
    member_id: int
    channels: frozenset[int] | None  # None for an administrator, who sees all, even what has been deleted
    private_threads_in: frozenset[int] = frozenset()
    inside_id: int = 0  # the thread from which they ask, which shows that they are let into it

    def covers(self, guild_id: int, channel_id: int, thread_id: int, *, private: bool, asker_id: int) -> bool:
        if guild_id != self.guild_id or self.channels is None:
            return guild_id == self.guild_id
        let_in = channel_id in self.private_threads_in or asker_id == self.member_id or thread_id == self.inside_id
        return channel_id in self.channels and (not private or let_in)


@dataclass(frozen=True)
class Viewer:
    """A member who wants to see something, with what they may see."""

    actor: Actor
    visibility: Visibility


@dataclass(frozen=True)
class ResultPage:
    """Some hits of a search. They are counted from an id, so that pages stay the same while other hits come and go."""

    size: int
    from_id: int = LAST_ID
    upwards: bool = False  # towards newer ones
    skip: int = 0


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
