"""Defines the settings that a manager can give a channel or a category, and the outcomes of its questions."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

WHOLE_SERVER = 0  # stands in place of a channel's id for the settings that every channel inherits


class Answers(StrEnum):
    """Lists which messages the bot can be set to answer in a channel. The values are stored in the database."""

    MENTIONS = "mentions"
    EVERYTHING = "everything"
    CITED = "cited"  # the same, but an answer that cites no passage is not shown


class Replies(StrEnum):
    """Lists where the bot can be set to answer a text channel's messages. The values are stored in the database."""

    THREAD = "thread"
    CHANNEL = "channel"  # until someone replies to the answer, which opens the thread


@dataclass(frozen=True)
class ChannelRules:
    """Holds the settings of one channel or category.

    A field that is None is inherited. The names of the fields are the keys under which they are stored.
    """

    agent: str | None = None
    locked: bool | None = None
    answers: Answers | None = None
    answers_since: float | None = None  # so that catching up answers nothing from before it was set
    helpers: int | None = None  # a role
    solved_tag: str | None = None  # a tag's id, or for a whole category, its name
    replies: Replies | None = None
    review: bool | None = None  # an answer that nobody has asked the bot for is a draft

    def over(self, wider: "ChannelRules") -> "ChannelRules":
        return replace(wider, **{name: value for name, value in vars(self).items() if value is not None})

    @property
    def answers_unasked(self) -> bool:
        return self.answers not in (None, Answers.MENTIONS)

    @property
    def replies_in_channel(self) -> bool:
        """Says whether answers stay in the channel. Helpers take over and solve threads, so they always get one."""
        return self.replies is Replies.CHANNEL and not self.helpers

    @property
    def is_for_help(self) -> bool:
        return self.answers_unasked or bool(self.helpers)


def nearest(from_the_narrowest: Iterable[ChannelRules]) -> ChannelRules:
    found = ChannelRules()
    for wider in from_the_narrowest:
        found = found.over(wider)
    return found


@dataclass(frozen=True)
class Outcomes:
    """Counts what became of one channel's questions. Each question is in exactly one of the first four counts."""

    channel_id: int
    solved_by_agent: int = 0
    handed_over: int = 0
    solved_otherwise: int = 0  # with no answer from the agent or a helper
    still_open: int = 0
    solved_after_handover: int = 0  # of those handed over
    median_wait: float | None = None  # seconds until a person's first reply

    @property
    def questions(self) -> int:
        return self.solved_by_agent + self.handed_over + self.solved_otherwise + self.still_open
