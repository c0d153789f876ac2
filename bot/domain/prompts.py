"""What a backend is asked, and the events that it answers with."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from bot.domain.agents import Agent, Provider
from bot.domain.history import Entry, Opaque
from bot.domain.text import Json
from bot.domain.tools import Tool


@dataclass(frozen=True)
class Prompt:
    agent: Agent
    model: str
    system: str
    history: tuple[Entry, ...]
    tools: tuple[Tool, ...] = ()
    server_tools: tuple[str | Json, ...] = ()


@dataclass(frozen=True, slots=True)
class TextDelta:
    text: str


@dataclass(frozen=True, slots=True)
class ReasoningDelta:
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
class Usage:
    """The request's tokens so far, in and out. A later figure replaces an earlier one."""

    tokens: int


class Ending(Enum):
    """The model stopped for another reason than being done."""

    LENGTH = auto()
    REFUSAL = auto()
    PAUSE = auto()  # the provider wants to be asked again, to go on with its own tools


Event = TextDelta | ReasoningDelta | CallDelta | CallResult | Opaque | Usage | Ending


class Backend(Protocol):
    def stream(self, prompt: Prompt) -> AsyncGenerator[Event, None]:
        """Make one request. Raises ProviderError; closing the generator closes the request."""

    async def models(self, provider: Provider) -> list[str]: ...
