"""Defines a conversation's history in a provider-neutral form: its settings, and members' messages."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from bot.domain.calls import File
from bot.domain.ids import LAST_ID
from bot.domain.members import Member
from bot.domain.phrases import Phrase
from bot.domain.turns import Turn

# These stand in for a guild id where there is no server.
DIRECT = 0
TERMINAL = -1

# The text of the question that stands for a press of Continue. Its brackets tell it from a member's own words.
GO_ON = "[pressed Continue: your last reply was cut off, so go on from exactly where it stopped, and repeat nothing]"


class Handover(StrEnum):
    """Says whether the agent answers only mentions in a thread, and why. The values are stored in the database."""

    NONE = ""
    JOINED = "joined"  # a helper has joined in unasked
    CALLED = "called"  # the helpers have been pinged
    QUIET = "quiet"  # a member has asked for that, and no helper is involved


@dataclass(frozen=True)
class Conversation:
    """Holds the settings and the state of one thread, or of a chat with one person.

    Its messages and turns are stored separately.
    """

    id: int  # the thread's
    guild_id: int
    channel_id: int  # the thread's parent
    starter_id: int
    agent: str
    model: str
    private: bool = False
    owned: bool = True  # the bot answers here without being mentioned
    pending_title: str = ""  # set until the thread exists in Discord
    invites_starter: bool = False  # nothing else makes them a member of the thread
    lacks_past: bool = False  # what was said there before the bot joined could not be read
    stored_at: int = 0  # an id
    last_asker_id: int = 0
    reset_at: int = 0  # this and the next two are turn ids
    trimmed_until: int = 0
    summary_until: int = 0
    summary: str = ""
    summary_announced: bool = False
    revision: int = 0  # rises whenever the past changes, which outdates a summary being written
    category_id: int = 0  # as of its last message
    former_agent: str = ""  # an agent that is no longer available, until the members have been told
    unasked: bool = False  # nobody has addressed the bot here, and it has not shown itself
    handover: Handover = Handover.NONE
    resumed_at: int = 0  # an id
    in_channel_until: int = 0  # questions with lower ids are answered in the channel, and not in the thread

    @property
    def has_thread(self) -> bool:
        """Says whether new questions are answered in the thread. Until then, it need not exist."""
        return self.in_channel_until != LAST_ID

    def channel_of(self, turn: Turn) -> int:
        """Returns the id of the thread or the channel in which a turn is shown."""
        return self.channel_id if turn.question_id < self.in_channel_until else self.id

    @property
    def channel_ids(self) -> tuple[int, ...]:
        return self.channel_id, self.category_id


@dataclass(frozen=True)
class Attachment:
    """Holds a message's file as text, as an image, as the reason why it could not be read, or by name only."""

    id: int
    name: str
    text: str = ""
    image: File | None = None
    problem: Phrase | None = None
    caveat: Phrase | None = None  # why the text is not all of it
    label: Phrase | None = None  # for members, if the name has words of the bot's own
    left_out: int = 0  # characters, from the very middle of the text
    page: int = 0  # if it is a picture of a document's page
    quote_id: int = 0  # if it came with a quote
    spoken: bool = False  # its text is a recording's words
    # The complete texts, if they are kept for tools. It is empty where `text` is already complete.
    whole: Mapping[str, str] = field(default_factory=dict, repr=False, hash=False)

    def unread(self, problem: Phrase) -> "Attachment":
        return Attachment(self.id, self.name, problem=problem, page=self.page, quote_id=self.quote_id)

    @property
    def body(self) -> str:
        name = f"page {self.page} of {self.name}" if self.page else self.name
        if self.problem:
            return f"[{name} was not read: {self.problem}]"
        if self.spoken:
            return f"[said aloud] {self.text}"
        if not self.text:
            return f"[image {name}]" if self.image else f"[file {name}]"
        middle = len(self.text) // 2
        gap = f"\n[… {self.left_out:,} characters are left out here, as it is too long …]\n" if self.left_out else ""
        heading = f"{name}, read in part: {self.caveat}" if self.caveat else name
        return f"[{heading}]\n{self.text[:middle]}{gap}{self.text[middle:]}\n[end]"


class QuoteKind(StrEnum):
    """Says why a message carries a quote of another. The values are stored in the database."""

    REPLY = "reply"
    LINK = "link"
    ABOVE = "above"  # it stood just above a mention, and is in no export


@dataclass(frozen=True)
class Quote:
    """Holds a copy of another message: one that a message replies to or links to, or that stood above it."""

    message_id: int
    channel_id: int
    author: Member
    text: str
    kind: QuoteKind = QuoteKind.REPLY


@dataclass(frozen=True)
class Message:
    """Holds what a member wrote, with its attachments and its quotes."""

    id: int
    author: Member
    text: str
    asks: bool = True  # otherwise it is only context
    attachments: tuple[Attachment, ...] = ()  # its own, and its quotes'
    quotes: tuple[Quote, ...] = ()
    turn_id: int = 0  # the turn that first read it
    when: str = ""  # its time in words; this field and the next are set only in a prompt
    channel: str = ""  # the name of the channel in which the messages above it were said

    @property
    def body(self) -> str:
        """Returns the message's text with its files and quotes, but without images and the messages above it."""
        replies = (f"[replying to {said}]" for said in self._quoted(QuoteKind.REPLY))
        links = (f"[the linked message, from {said}]" for said in self._quoted(QuoteKind.LINK))
        return "\n".join(filter(None, [*replies, self.text, *self._files_of(0), *links]))

    @property
    def spoken(self) -> str:
        """Returns the message as a model reads it: the messages above it, its time, its author's name, and its body."""
        own = f"{self.author.name}: {self.body}" if self.author.name else self.body
        own = f"[{self.when}] {own}" if self.when else own
        if not (above := self._quoted(QuoteKind.ABOVE)):
            return own
        channel = f"#{self.channel}" if self.channel else "this channel"
        heading = f"[said just before in {channel}: only the last few messages there, and none from other channels]"
        return "\n".join([heading, *above, "[end]", own])

    def without_quotes(self, unwanted: Collection[int]) -> "Message":
        quotes = tuple(quote for quote in self.quotes if quote.message_id not in unwanted)
        attachments = tuple(item for item in self.attachments if item.quote_id not in unwanted)
        return replace(self, quotes=quotes, attachments=attachments)

    def _quoted(self, kind: QuoteKind) -> list[str]:
        said = []
        for quote in self.quotes:
            if quote.kind is kind:
                words = "\n".join(filter(None, [quote.text, *self._files_of(quote.message_id)]))
                said.append(f"{quote.author.name}: {words}" if quote.author.name else words)
        return said

    def _files_of(self, quote_id: int) -> list[str]:
        return [item.body for item in self.attachments if item.quote_id == quote_id]

    @property
    def images(self) -> list[File]:
        return [item.image for item in self.attachments if item.image]


@dataclass(frozen=True)
class Outline:
    """Holds just enough of a stored message, a quote or a bot's post to tell whether it has changed in Discord."""

    id: int
    shown_as: int  # its own id, or its copy's
    text: str = ""
    files: int = 0
    channel_id: int = 0  # of a quoted message, or of anything else that is outside its thread


@dataclass(frozen=True)
class QuestionStanding:
    """Says where a stored question stands in Discord, so that its answer can point to it."""

    shown_as: int  # its own id, or its copy's
    in_channel: bool  # and not in the conversation's thread
    is_followed: bool  # by a stored message, or by a post of another turn


@dataclass(frozen=True)
class ProxyCopy:
    """Holds what a proxy such as PluralKit has posted in place of a member's message, or of some of its lines."""

    id: int
    text: str
    file_ids: tuple[int, ...]
    in_channel: bool  # and not in the conversation's thread


@dataclass(frozen=True)
class PostedAnswer:
    """Holds an answer that Discord shows but the database lacks, as after a restored backup or a power cut."""

    texts: Mapping[int, str]  # by post, and empty for a post without words, such as a card
    in_channel: bool = False  # and not in a thread


Entry = Message | Turn


def turn_of(entry: Entry) -> int:
    return entry.turn_id if isinstance(entry, Message) else entry.id
