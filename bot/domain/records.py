"""Defines the records that moderators review: tool calls and exchanges, with the actions taken on them."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from bot.domain.calls import CallState, ToolCall
from bot.domain.drafts import DraftState
from bot.domain.knowledge import Passage
from bot.domain.phrases import Phrase

MAX_NOTE = 200  # characters of a note or a reason


class Action(StrEnum):
    """Lists what someone can do to a record. The values are stored in the database."""

    FLAG = "flag"
    UNFLAG = "unflag"
    REVIEW = "review"
    HIDE = "hide"
    UNHIDE = "unhide"
    REPORT = "report"
    DISLIKE = "dislike"
    APPROVE = "approve"
    GRANT = "grant"  # an approval for the rest of the thread
    DENY = "deny"
    CORRECT = "correct"
    SEND = "send"  # this and the next two are for a draft
    EDIT = "edit"
    DISCARD = "discard"


class QueueKind(StrEnum):
    """Says why a record is in the review queue. The members are in the queue's order, as is the column `urgency`."""

    REPORTED = "reported"
    DRAFT = "draft"
    DISLIKED = "disliked"
    FLAGGED = "flagged"
    WATCHED = "watched"
    FAILED = "failed"  # or denied
    OTHER = "other"
    ROUTINE = "routine"

    @property
    def urgency(self) -> int:
        return list(QueueKind).index(self)


@dataclass(frozen=True)
class Conduct:
    """Counts how often a member's calls and exchanges have been flagged, and how often the member was suspended."""

    flags: int = 0
    suspensions: int = 0


@dataclass(frozen=True)
class Review:
    """Records one action on a record, with who took it and when."""

    action: Action
    member_id: int
    at: float
    note: str = ""


@dataclass(frozen=True)
class LookedUp:
    """Shows a moderator one search of the knowledge base.

    A passage is None if it has since been removed, or if the viewer may not read it.
    """

    query: str
    passages: Mapping[int, Passage | None]  # by number


@dataclass(frozen=True, kw_only=True)
class Circumstances:
    """Holds the fields that every record has. The question and the reply are empty once they have been deleted."""

    id: int
    guild_id: int
    channel_id: int
    conversation_id: int
    private: bool
    turn_id: int
    member_id: int
    member_name: str
    agent: str
    model: str
    in_channel: bool = False  # its turn is shown in the channel, and not in the conversation's thread
    question: str = ""
    edited: bool = False  # the question, since it was asked
    reply: str = ""
    reply_id: int = 0  # the Discord message in which the reply begins
    erased: bool = False  # at its member's request, or a manager's
    hidden: bool = False
    flagged: bool = False
    reported: bool = False
    reviewed: bool = False
    queued_as: QueueKind | None = None  # None unless it awaits review
    reviews: tuple[Review, ...] = ()
    looked_up: tuple[LookedUp, ...] = ()  # only when a moderator opens it

    @property
    def has_open_report(self) -> bool:
        return self.reported and not self.reviewed

    @property
    def shown_in(self) -> int:
        return self.channel_id if self.in_channel else self.conversation_id

    def link_to(self, message_id: int) -> str:
        """Returns the link to one of the turn's posts, or with 0, to where its conversation begins."""
        place = f"https://discord.com/channels/{self.guild_id}/{self.shown_in}"
        target = message_id or (self.conversation_id if self.in_channel else 0)
        return f"{place}/{target}" if target else place


@dataclass(frozen=True, kw_only=True)
class CallRecord(Circumstances):
    """Records a tool call for moderators. The record outlives the conversation that it came from."""

    call: ToolCall
    card_id: int = 0  # the Discord message that shows the call
    is_watched: bool = False  # the call itself holds a watched text

    @property
    def is_routine(self) -> bool:
        """Says whether this is a call of a built-in tool that only read, and that nobody has a reason to look at."""
        is_at_issue = self.reported or self.flagged or self.is_watched
        return self.call.reads_only and self.call.state is CallState.DONE and not is_at_issue

    def awaits(self, member_id: int) -> bool:
        """Says whether the call waits for the consent of this member, who asked."""
        return self.call.state is CallState.WAITING and self.call.for_asker and self.member_id == member_id


@dataclass(frozen=True, kw_only=True)
class ExchangeRecord(Circumstances):
    """Records a question and its reply for moderators, under their turn's id."""

    watched: tuple[str, ...] = ()  # the watched texts that were found in it
    calls: tuple[ToolCall, ...] = ()
    draft: DraftState = DraftState.NONE
    question_link: str = ""  # for a draft that has not been sent, which has no reply to link to


Record = CallRecord | ExchangeRecord


@dataclass(frozen=True)
class Change:
    """Records something that was done to a server's settings or to one of its members."""

    id: int
    guild_id: int
    member_id: int  # who did it, or 0 for a warning of the bot's own
    what: Phrase


@dataclass(frozen=True)
class Gap:
    """Describes a question that the knowledge base did not answer well."""

    question: str
    link: str
    reasons: frozenset[str]
    turn_id: int = 0
