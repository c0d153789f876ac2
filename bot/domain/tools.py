"""Tools that the bot runs for a model."""

import hashlib
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Protocol

from bot.domain.calls import File
from bot.domain.history import Member
from bot.domain.text import Json

# The core offers these itself, wherever they apply.
HAND_OVER = "hand_over"
SEARCH_KNOWLEDGE = "search_knowledge"
REMEMBER = "remember"
CORE_TOOLS = (HAND_OVER, SEARCH_KNOWLEDGE, REMEMBER)
# The core keeps private text out of the addresses of the one, and trusts those that the other has found.
WEB_FETCH = "web_fetch"
WEB_SEARCH = "web_search"


@dataclass(frozen=True)
class Output:
    """What a tool returns: text for the model, and files for the members."""

    text: str
    files: tuple[File, ...] = ()


@dataclass(frozen=True)
class TurnContext:
    """Who a call is made for, and where. A tool gets it by annotating a parameter with this class."""

    asker: Member
    agent: str
    model: str
    guild_id: int  # 0 in direct messages, and -1 in the terminal
    channel_id: int  # the thread's parent
    thread_id: int
    files: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)  # whole texts, by name


@dataclass(frozen=True)
class Tool:
    """A function that a model can call, with the JSON schema of its arguments."""

    name: str
    description: str
    schema: Json
    run: Callable[[Json, TurnContext], Awaitable[Output]]
    optional: bool = False  # the owner has not listed it, so the model may not take tools at all
    quiet: bool = False  # its calls get no card and no record
    checks_itself: bool = False  # it takes more than its schema says
    personal: bool = False  # as its calls are
    takes_files: bool = False  # otherwise its context has none
    reads_only: bool = False  # so a call that a restart has cut short can run again
    may_destroy: bool = False  # by its own account, so it waits for a moderator unless the owner waives that


class Toolbox(Protocol):
    """How the core reaches tools."""

    async def select(self, patterns: Sequence[str]) -> list[Tool]:
        """The tools that match and are available now, in a stable order."""

    def names(self) -> list[str]:
        """Every tool known so far."""

    async def check(self, tool: Tool, arguments: Json) -> None:
        """Raise ToolError if the arguments miss the tool's schema."""


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def wire_name(name: str) -> str:
    """A name that every provider accepts. Different tools keep different names."""
    plain = name.replace(".", "__", 1)
    if re.fullmatch(r"[A-Za-z_][\w-]{0,63}", plain, re.ASCII) and "__" not in name:
        return plain
    digest = hashlib.sha256(name.encode()).hexdigest()[:8]
    return re.sub(r"^[^A-Za-z]|[^\w-]", "_", plain, flags=re.ASCII)[:55] + f"_{digest}"
