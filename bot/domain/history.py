"""Defines a conversation's history in a provider-neutral form: members' messages and the agent's turns."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from bot.domain.calls import File, ToolCall
from bot.domain.ids import LAST_ID
from bot.domain.phrases import Phrase, Remark
from bot.domain.text import Json
from bot.domain.usage import ByModel

# These stand in for a guild id where there is no server.
DIRECT = 0
TERMINAL = -1


@dataclass(frozen=True)
class Member:
    """Identifies a person, with the name and the roles that they had at the time."""

    id: int
    name: str
    role_ids: frozenset[int] = frozenset()

    def tagged(self) -> "Member":
        """Returns the member with a short number added to the name, which tells them from a namesake."""
        return replace(self, name=f"{self.name} (#{self.id % 9973:04})")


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

    def channel_of(self, turn: "Turn") -> int:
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


@dataclass(frozen=True)
class Source:
    """Describes a page or a document that an answer draws on, with the number by which the text cites it."""

    number: int
    title: str
    url: str = ""
    invites: str = ""  # the codes of the Discord invites that its passage holds, with spaces between them


@dataclass(frozen=True)
class Citation:
    """Records that a text refers to a source, and where."""

    source: Source
    position: int | None = None  # where its marker goes, unless the text has its own marker or link


@dataclass(frozen=True)
class Block:
    """Delimits a stretch of text that the provider sent as one piece, and wants back as one."""

    end: int
    fields: Json  # what came with it
    quotes_results: bool = False  # the fields repeat what a tool of the provider's found


@dataclass(frozen=True)
class Text:
    """Holds text that the model wrote, with its citations. `answers.readable` prepares it for people."""

    text: str
    citations: tuple[Citation, ...] = ()
    blocks: tuple[Block, ...] = ()


@dataclass(frozen=True)
class Opaque:
    """Holds provider data, such as signatures, that is sent back unread, and only to the provider that made it."""

    data: Json
    call_key: str = ""  # set if it repeats the content of a call that the provider ran
    bound_to: str = ""  # a digest of all that came before it, if it is valid only after exactly that
    is_summary: bool = False  # of the conversation before it, so it is erased with any part of that


@dataclass(frozen=True)
class Break:
    """Separates two rounds of a turn: here the model was asked again, with the results of its calls."""


Part = Text | ToolCall | Opaque | Break


class TurnState(StrEnum):
    """Says whether a turn is running, or how it ended. The values are stored in the database."""

    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    STOPPED = "stopped"
    INTERRUPTED = "interrupted"
    REPLACED = "replaced"


class Activity(StrEnum):
    """Says what a running turn is doing while it has no new text to show."""

    WORKING = "working"
    QUEUED = "queued"
    THINKING = "thinking"
    SUMMARISING = "summarising"


class Omission(StrEnum):
    """Lists the things in a history that a provider may refuse, and that a request can do without."""

    PROVIDER_DATA = "provider_data"  # everything but plain text: signatures, and calls in the API's own form
    PICTURES = "pictures"
    FAILED_TURNS = "failed_turns"  # with their questions
    DECLINED_TURNS = "declined_turns"  # likewise; each of them says so in its own `omitted`
    OPTIONAL_TOOLS = "optional_tools"  # for a model that takes no tools


@dataclass(frozen=True)
class Lookup:
    """Records the passages that one knowledge search gave a turn, and the numbers by which the thread cites them."""

    passage_ids: tuple[int, ...]  # the best first
    first_number: int = 1  # the lowest that the thread had not used before
    query: str = ""  # empty for the search of the question itself
    numbers: tuple[int, ...] = ()  # of each passage, and then of those for which there turned out to be no room

    @property
    def numbered(self) -> dict[int, int]:
        return dict(zip(self.numbers, self.passage_ids, strict=False))

    @property
    def next_number(self) -> int:
        return max(self.first_number, 1 + max(self.numbers, default=0))


def passages_by_number(lookups: Iterable[Lookup]) -> dict[int, int]:
    """Return the id of the passage that each number stands for. Where two lookups disagree, the later one counts."""
    return {number: passage_id for lookup in lookups for number, passage_id in lookup.numbered.items()}


@dataclass(frozen=True)
class Turn:
    """Holds one answer of the agent, to all of one member's messages that were waiting for one."""

    id: int
    conversation_id: int
    question_id: int
    asker: Member
    agent: str
    model: str
    provider: str
    state: TurnState = TurnState.RUNNING
    parts: tuple[Part, ...] = ()
    notice: Phrase | None = None  # why it ended early
    remarks: tuple[Remark, ...] = ()
    thought_seconds: float = 0
    may_continue: bool = False  # it was cut off by the length limit, in a place where it can go on
    usage: ByModel = field(default_factory=dict)  # all at its provider
    retried_by: Member | None = None  # if that was not the asker
    attempts: int = 0
    hidden: bool = False  # by a moderator, in which case its text has been left out
    corrected: bool = False  # by staff
    omitted: Mapping[Omission, int] = field(default_factory=dict)  # from every turn up to this id, for this model
    lookups: tuple[Lookup, ...] = ()
    note_ids: frozenset[int] = frozenset()  # of the notes that its requests held
    replaces: int = 0  # the answer that this retry takes the place of, if it succeeds
    draft: bool = False  # it is for staff to send, and until then no part of any history
    at_provider: bool = False  # a provider that runs tools of its own has been sent its request
    activity: Activity = Activity.WORKING  # this field and those below it are not stored with the turn
    heard: tuple[str, ...] = ()  # the words of the recordings that it answers
    material: str = ""  # the passages that a prompt gives ahead of its question

    @property
    def running(self) -> bool:
        return self.state is TurnState.RUNNING

    @property
    def payer(self) -> Member:
        return self.retried_by or self.asker

    @property
    def tokens(self) -> int:
        return sum(usage.total for usage in self.usage.values())

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def cards(self) -> list[ToolCall]:
        """Returns the tool calls that are shown to people as cards."""
        return [call for call in self.calls if not call.quiet]

    @property
    def texts(self) -> list[Text]:
        return [part for part in self.parts if isinstance(part, Text)]

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.texts if part.text.strip())


Entry = Message | Turn


def turn_of(entry: Entry) -> int:
    return entry.turn_id if isinstance(entry, Message) else entry.id
