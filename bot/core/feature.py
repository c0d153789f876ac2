"""This module is the seam through which a feature takes part in turns. The core knows no feature by name."""

from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar, cast

from bot.core.live import LiveTurn
from bot.domain.agents import Agent
from bot.domain.audit import Visibility
from bot.domain.history import Conversation, Entry
from bot.domain.records import Record
from bot.domain.rules import Actor, Shards
from bot.domain.tools import Tool
from bot.domain.turns import Turn

T = TypeVar("T")


@dataclass(frozen=True)
class Material:
    """Describes a text that a feature has given to a model. Without an address, the text counts as private."""

    text: str
    url: str = ""


class PromptContext:
    """Adds one feature's text to one prompt. The prompt builder calls these steps in this order.

    The text is never stored with the history, so whatever has been erased or closed since is gone from later prompts.
    """

    def screen(self, entries: list[Entry]) -> list[Entry]:
        """Take out of the stored history whatever this turn may not have."""
        return entries

    def reserve(self, budget: int) -> int:
        """Return how many of the prompt's tokens `place` will need, apart from what `fill` puts into turns."""
        return 0

    async def fill(
        self, conversation: Conversation, past: list[Entry], turn: Turn, room: int
    ) -> tuple[list[Entry], Turn]:
        """Put text into past turns and the running one, where it is measured and shortened with the history."""
        return past, turn

    def place(self, entries: list[Entry]) -> list[Entry]:
        """Insert messages into the fitted history, each where it will stand in every later prompt.

        It is called again if the history then turns out too long.
        """
        return entries

    async def still_stands(self) -> bool:
        """Tell whether all of the text may still be sent. A prompt that has had to wait asks this."""
        return True


@dataclass(frozen=True)
class TerminalCommand:
    """Describes a command of `threadwise chat`. `run` takes the rest of the line, and returns the answer."""

    usage: str
    run: Callable[[Actor, str], Awaitable[str]]


class Feature:
    """Lists the hooks by which a feature attaches itself to the core. Each does nothing unless it is overridden."""

    tool_names: ClassVar[tuple[str, ...]] = ()  # of all the tools that `tools` may offer
    default_tools: ClassVar[tuple[str, ...]] = ()  # those that agents from the environment list, unless TOOLS is set

    async def highest_source_number(self, live: LiveTurn, agent: Agent) -> int:
        """Return the highest number that the feature has given a source in this thread, so that none is reused."""
        return 0

    async def prepare(self, live: LiveTurn, agent: Agent) -> None:
        """Do the feature's work before a turn's first request."""

    async def tools(self, live: LiveTurn, agent: Agent) -> Sequence[Tool]:
        """Return the tools that the feature offers this turn. The server's rules for tools apply to them too."""
        return ()

    async def limitations(self, live: LiveTurn, agent: Agent, offered: Collection[str]) -> Sequence[str]:
        """Return sentences that tell the model what it cannot do, given the names of the tools that it is offered.

        They go into the system prompt, so they must stay the same until a setting changes.
        """
        return ()

    async def prompt_context(self, live: LiveTurn, agent: Agent) -> PromptContext:
        """Return what adds the feature's text to the prompt that is about to be built."""
        return PromptContext()

    async def material_in(self, conversation: Conversation, agent: Agent, turns: Sequence[Turn]) -> Sequence[Material]:
        """Return the texts that the feature gives with these turns, which `web_fetch` must not carry out."""
        return ()

    async def has_sources(self, agent: Agent, guild_id: int, channel_id: int) -> bool:
        """Tell whether the feature looks questions up for this agent there, so that an answer can cite something."""
        return False

    async def describe(self, record: Record, visibility: Visibility) -> Record:
        """Add the feature's part to a record that a moderator opens."""
        return record

    def terminal_commands(self) -> Mapping[str, TerminalCommand]:
        """Return the feature's commands for the terminal, by a name such as `/memory`."""
        return {}

    async def run(self, shards: Shards) -> None:
        """Do the feature's background work for these shards, until the bot stops and cancels it."""

    def note_data_changed(self) -> None:
        """Take note that a member has been erased, or that a server has come back to its stored data."""


class Features:
    """Holds the features in their order, and the services that they provide to their own commands."""

    def __init__(self) -> None:
        self._features: list[Feature] = []
        self._services: dict[type, object] = {}

    def __iter__(self) -> Iterator[Feature]:
        return iter(self._features)

    def add(self, feature: Feature) -> None:
        self._features.append(feature)

    def provide(self, *services: object) -> None:
        """Make these objects available through `get`."""
        self._services |= {type(service): service for service in services}

    def get(self, kind: type[T]) -> T:
        """Return the service of this class that a feature has provided."""
        return cast(T, self._services[kind])

    async def have_sources(self, agent: Agent, guild_id: int, channel_id: int) -> bool:
        """Tell whether any feature can give this agent something to cite there."""
        return any([await feature.has_sources(agent, guild_id, channel_id) for feature in self])
