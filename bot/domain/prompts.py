"""What a backend is asked, and the events that it answers with."""

from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Protocol

from bot.domain.agents import Agent, Provider
from bot.domain.calls import File
from bot.domain.history import Entry, Opaque, Source
from bot.domain.text import Json
from bot.domain.tools import Tool
from bot.domain.usage import ByModel, Usage


@dataclass(frozen=True)
class Prompt:
    """All that goes into one request. Its history ends with the turn that is running."""

    agent: Agent
    model: str
    system: str
    history: tuple[Entry, ...]
    tools: tuple[Tool, ...] = ()
    server_tools: tuple[str | Json, ...] = ()
    plain_until: int = 0  # turns up to this id go back as text alone


@dataclass(frozen=True, slots=True)
class TextDelta:
    """More of the answer."""

    text: str


@dataclass(frozen=True, slots=True)
class ReasoningDelta:
    """More of the model's thinking, which is counted but never shown."""

    text: str


@dataclass(frozen=True)
class CallDelta:
    """The first with a key starts a call. Each adds to its arguments."""

    key: str
    name: str
    arguments: str = ""
    by_provider: bool = False


@dataclass(frozen=True)
class CallResult:
    """The outcome of a call that the provider ran."""

    key: str
    text: str
    failed: bool = False


@dataclass(frozen=True)
class BlockEnd:
    """The text since the last of these is one of the provider's own pieces."""

    fields: Json
    quotes_results: bool = False


@dataclass(frozen=True)
class Cited:
    """The answer draws on this page or document."""

    title: str
    url: str = ""
    characters_back: int | None = None  # how far before the end of the text its mark goes, if it needs one


@dataclass(frozen=True)
class SourcesOffered:
    """The text may refer to these by their numbers. Those to which it does not are not shown."""

    sources: tuple[Source, ...]


@dataclass(frozen=True)
class FileMade:
    """A file from the call with this key, or with no key, from the provider's latest call."""

    key: str
    file: File
    picture: File | None = None  # a scaled copy, if it is one


@dataclass(frozen=True)
class FileLost:
    """The provider made a file that cannot be had."""

    name: str
    reason: str


@dataclass(frozen=True)
class FilesPending:
    """The files that have yet to be fetched. It replaces any earlier list."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class UsageReport:
    """The request's tokens so far. A later report replaces an earlier one."""

    usage: Usage
    of_other_models: ByModel = field(default_factory=dict)  # such as an advisor
    includes_output: bool = True


class Cause(Enum):
    """Why a response ended early."""

    LENGTH = auto()
    REFUSAL = auto()
    BROKEN_OFF = auto()  # for a reason of the provider's own
    PAUSE = auto()  # the provider wants to be asked again, to go on with its own work


@dataclass(frozen=True)
class Ending:
    """The model stopped for another reason than being done."""

    cause: Cause
    detail: str = ""  # in the provider's words


Event = (
    TextDelta
    | ReasoningDelta
    | BlockEnd
    | Cited
    | SourcesOffered
    | CallDelta
    | CallResult
    | FileMade
    | FileLost
    | FilesPending
    | Opaque
    | UsageReport
    | Ending
)


class Valve(Protocol):
    """A way to let a response pile up unread."""

    def shut(self) -> None: ...

    def open(self) -> None: ...


OnRead = Callable[[Valve | None], None]


class Backend(Protocol):
    """How the core reaches models."""

    def stream(self, prompt: Prompt, on_read: OnRead | None = None) -> AsyncGenerator[Event, None]:
        """Make one request. Raises ProviderError; closing the generator closes the request.

        `on_read` is called whenever all that had arrived has been taken, with a valve if it ended in text.
        """

    async def models(self, provider: Provider) -> list[str]: ...

    async def window(self, provider: Provider, model: str) -> int | None:
        """Return how many tokens the model has room for, if its server says."""
