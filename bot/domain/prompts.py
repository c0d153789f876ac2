"""Defines the prompt that a backend is sent, and the events that the backend streams in response."""

from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Protocol

from bot.domain.agents import Agent, Provider
from bot.domain.calls import File
from bot.domain.history import Entry
from bot.domain.phrases import Phrase
from bot.domain.text import Json
from bot.domain.tools import Tool
from bot.domain.turns import Opaque, Source
from bot.domain.usage import ByModel, Usage


@dataclass(frozen=True)
class Prompt:
    """Holds everything that goes into one request to a model. Its history ends with the running turn."""

    agent: Agent
    model: str
    system: str
    history: tuple[Entry, ...]
    tools: tuple[Tool, ...] = ()
    server_tools: tuple[str | Json, ...] = ()
    missing_servers: tuple[str, ...] = ()  # the MCP servers whose tools the agent should have, and has not
    plain_until: int = 0  # turns up to this id go back as text alone
    revision: int = 0  # of the history. It rises with each edit, deletion, retry and reset


@dataclass(frozen=True, slots=True)
class TextDelta:
    """Carries the next piece of the answer's text."""

    text: str


@dataclass(frozen=True)
class TextRetracted:
    """Takes back the text since the response's last tool call, because other text replaces it."""


@dataclass(frozen=True, slots=True)
class ReasoningDelta:
    """Carries the next piece of the model's thinking, which is counted but never shown."""

    text: str


@dataclass(frozen=True)
class CallDelta:
    """Carries a piece of a tool call. The first delta with a key starts the call, and each adds to its arguments."""

    key: str
    name: str
    arguments: str = ""
    by_provider: bool = False


@dataclass(frozen=True)
class CallResult:
    """Carries the outcome of a tool call that the provider ran."""

    key: str
    text: str
    failed: bool = False


@dataclass(frozen=True)
class CallHeld:
    """Reports that the provider will not let the call with this key run until someone has approved it."""

    key: str


@dataclass(frozen=True)
class BlockEnd:
    """Ends a block: the text since the previous BlockEnd is one piece in the provider's own format."""

    fields: Json
    quotes_results: bool = False


@dataclass(frozen=True)
class Cited:
    """Reports that the answer draws on a page or a document."""

    title: str
    url: str = ""
    characters_back: int | None = None  # how far before the text's end its marker goes, if it needs one


@dataclass(frozen=True)
class SourcesOffered:
    """Lists the sources that the text may cite by number. Those that it does not cite are not shown."""

    sources: tuple[Source, ...]


@dataclass(frozen=True)
class FileMade:
    """Carries a file from the tool call with this key or, without a key, from the provider's latest call."""

    key: str
    file: File
    picture: File | None = None  # a scaled copy, if it is one


@dataclass(frozen=True)
class FileLost:
    """Reports that the provider made a file that cannot be fetched."""

    name: str
    reason: Phrase


@dataclass(frozen=True)
class FilesPending:
    """Lists the files that have yet to be fetched. The list replaces any earlier one."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class UsageReport:
    """Reports the request's tokens so far. A later report replaces an earlier one."""

    usage: Usage
    of_other_models: ByModel = field(default_factory=dict)  # such as an advisor
    includes_output: bool = True


class Cause(Enum):
    """Lists the reasons why a response can end early."""

    LENGTH = auto()
    REFUSAL = auto()
    BROKEN_OFF = auto()  # for a reason of the provider's own
    PAUSE = auto()  # the provider wants to be asked again, to go on with its own work


@dataclass(frozen=True)
class Ending:
    """Reports that the model stopped before its answer was complete."""

    cause: Cause
    detail: str = ""  # in the provider's words


Event = (
    TextDelta
    | TextRetracted
    | ReasoningDelta
    | BlockEnd
    | Cited
    | SourcesOffered
    | CallDelta
    | CallResult
    | CallHeld
    | FileMade
    | FileLost
    | FilesPending
    | Opaque
    | UsageReport
    | Ending
)


class Valve(Protocol):
    """Pauses and resumes the reading of a response, so that its tokens can collect in the socket."""

    def shut(self) -> None: ...

    def open(self) -> None: ...

    def held_bytes(self) -> int:
        """Return how much has collected, or 0 if the system cannot tell."""


OnRead = Callable[[Valve | None], None]


class Backend(Protocol):
    """Sends the core's requests to model providers, and asks them about their models."""

    def stream(self, prompt: Prompt, on_read: OnRead | None = None) -> AsyncGenerator[Event, None]:
        """Make one request. Raises ProviderError; closing the generator closes the request.

        `on_read` is called whenever all that had arrived has been taken, with a valve if it ended in text.
        """

    async def models(self, provider: Provider) -> list[str]: ...

    async def window(self, provider: Provider, model: str) -> int | None:
        """Return how many tokens the model has room for, if its server says."""
