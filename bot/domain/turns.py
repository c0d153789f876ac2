"""Defines a turn, which is one answer of an agent, and its parts, in a provider-neutral form."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from bot.domain.calls import ToolCall
from bot.domain.members import Member
from bot.domain.phrases import Phrase, Remark
from bot.domain.text import Json
from bot.domain.usage import ByModel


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
