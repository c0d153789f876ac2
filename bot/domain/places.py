"""Defines how a front end describes where a message was written, and to whom. The core decides what follows."""

from dataclasses import dataclass
from enum import Enum, auto

from bot.domain.phrases import Phrase


class PlaceKind(Enum):
    """Says how a place relates to conversations: it opens threads for them, or is one itself."""

    CHANNEL = auto()  # holds none itself: a question opens a thread
    THREAD = auto()
    ONE_TO_ONE = auto()  # direct messages, or the terminal


@dataclass(frozen=True)
class Place:
    """Describes a channel, a thread, or a chat with one person."""

    id: int
    kind: PlaceKind
    channel_id: int  # a thread's parent, and otherwise the place itself
    owner_id: int = 0  # of a thread
    opened_by_bot: bool = False
    private: bool = False
    obstacle: Phrase | None = None  # why the front end could not answer here, in its own words
    category_id: int = 0
    just_opened: bool = False  # it is a forum post that the current message has opened
    takes_replies: bool = False  # it is a channel in which the current message could be answered without a thread
    from_its_channel: bool = False  # the current message is in this thread's channel, and replies to an answer there

    @property
    def channel_ids(self) -> tuple[int, ...]:
        return self.channel_id, self.category_id

    @property
    def is_ours(self) -> bool:
        """Says whether the bot answers in this thread or chat, or in one opened from here, without being addressed."""
        return self.kind is not PlaceKind.THREAD or self.opened_by_bot


@dataclass(frozen=True)
class Surroundings:
    """Holds the names that members see around a conversation. What does not exist or is not known is empty.

    A thread's title is not among them, because it keeps words that a member has since edited away.
    """

    bot_name: str = ""
    server: str = ""
    channel: str = ""  # a thread's parent
    topic: str = ""


class Addressee(Enum):
    """Says to whom a message is addressed, judging by its mentions and by what it replies to."""

    BOT = auto()  # by a mention or a command
    BOTS_MESSAGE = auto()  # as a reply to one
    ANOTHER_MEMBER = auto()
    NOBODY = auto()


class Intent(Enum):
    """Says how the bot treats a message: as a question, as context, or not at all."""

    CALL = auto()  # a question that names the bot
    QUESTION = auto()
    OPEN_QUESTION = auto()  # to nobody in particular, so a refusal is kept quiet
    CONTEXT = auto()  # kept in the history, but not answered
    IGNORE = auto()

    @property
    def asks(self) -> bool:
        return self.expects_a_reply or self is Intent.OPEN_QUESTION

    @property
    def expects_a_reply(self) -> bool:
        return self in (Intent.CALL, Intent.QUESTION)


@dataclass(frozen=True)
class Pick:
    """Holds a member's choice of agent and model. An empty field means that no choice was made."""

    agent: str = ""
    model: str = ""
