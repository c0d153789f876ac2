"""How a front end describes where something is said, and to whom. The core decides what follows from it."""

from dataclasses import dataclass
from enum import Enum, auto


class PlaceKind(Enum):
    """How a place relates to conversations."""

    CHANNEL = auto()  # holds none itself: a question opens a thread
    THREAD = auto()
    ONE_TO_ONE = auto()  # direct messages, or the terminal


@dataclass(frozen=True)
class Place:
    """A channel, a thread, or a chat with one person."""

    id: int
    kind: PlaceKind
    channel_id: int  # a thread's parent, and otherwise the place itself
    owner_id: int = 0  # of a thread
    opened_by_bot: bool = False
    private: bool = False
    obstacle: str = ""  # why the front end could not answer here, in its own words
    category_id: int = 0
    just_opened: bool = False  # a forum post, by the very message that is at hand

    @property
    def channel_ids(self) -> tuple[int, ...]:
        return self.channel_id, self.category_id


class Addressee(Enum):
    """To whom a message's form says that it is written."""

    BOT = auto()  # by a mention or a command
    BOTS_MESSAGE = auto()  # as a reply to one
    ANOTHER_MEMBER = auto()
    NOBODY = auto()


class Intent(Enum):
    """What a message is to the bot."""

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
    """A member's choice. What is empty stays as it would be."""

    agent: str = ""
    model: str = ""
