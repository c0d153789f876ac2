"""Defines the filters of a moderator's search, and the rule for which records a member may see."""

from dataclasses import dataclass

from bot.domain.calls import CallState
from bot.domain.ids import LAST_ID
from bot.domain.rules import Actor

REVIEW_STATUSES = ("flagged", "reported", "unreviewed", "reviewed", "hidden")
STATUSES = (*REVIEW_STATUSES, *(state.value for state in CallState if state is not CallState.APPROVED))


@dataclass(frozen=True)
class Visibility:
    """Says which channels and threads of a server one member may read.

    Every command and button that shows a thread's content applies this one rule.
    """

    guild_id: int
    member_id: int
    channels: frozenset[int] | None  # None for an administrator, who sees all, even what has been deleted
    private_threads_in: frozenset[int] = frozenset()
    inside_id: int = 0  # the thread in which they ask, which proves that they have access to it

    def covers(self, guild_id: int, channel_id: int, thread_id: int, *, private: bool, asker_id: int) -> bool:
        if guild_id != self.guild_id or self.channels is None:
            return guild_id == self.guild_id
        let_in = channel_id in self.private_threads_in or asker_id == self.member_id or thread_id == self.inside_id
        return channel_id in self.channels and (not private or let_in)


@dataclass(frozen=True)
class Viewer:
    """Pairs a member who wants to see a record with what that member may read."""

    actor: Actor
    visibility: Visibility


@dataclass(frozen=True)
class ResultPage:
    """Selects one page of search results.

    Pages are anchored to an id, so they stay the same while other hits come and go.
    """

    size: int
    from_id: int = LAST_ID
    upwards: bool = False  # towards newer ones
    skip: int = 0


@dataclass(frozen=True)
class Selection:
    """Holds the filters of a search. Each filter that is set narrows the results."""

    text: str = ""
    member_id: int = 0
    tool: str = ""
    status: str = ""  # one of STATUSES
    since: int = 0  # an id


@dataclass(frozen=True)
class Tally:
    """Counts how often one member had one agent call one tool, and how often that failed."""

    tool: str
    agent: str
    member_id: int
    calls: int
    failed: int


@dataclass(frozen=True)
class QuestionCounts:
    """Counts the questions of a period, the members who asked them, and the answers that failed."""

    questions: int
    askers: int
    failed: int


@dataclass(frozen=True)
class OpenPost:
    """Describes a thread in a help channel that nobody has marked as solved."""

    id: int
    link: str
    awaits_a_person: bool  # the helpers were called, and none has replied
