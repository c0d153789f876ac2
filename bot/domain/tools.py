"""Defines the tools that the bot runs for a model, and what a tool receives and returns."""

import hashlib
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Protocol

from bot.domain.blocklist import Blocklist
from bot.domain.calls import File
from bot.domain.fairness import FairQueue
from bot.domain.members import Member
from bot.domain.phrases import Phrase
from bot.domain.text import Json

SEARCH_KNOWLEDGE = "search_knowledge"  # its stored calls have no result, since a Lookup stands for that
# The core keeps private text out of web_fetch's addresses, and trusts the addresses that web_search has found.
WEB_FETCH = "web_fetch"
WEB_SEARCH = "web_search"
MAX_FILE_CHARACTERS = 25_000_000  # that tools get of one conversation's files; beyond that, the oldest are dropped
CHART = "chart"  # its card shows the picture's title in place of its query and its result


@dataclass(frozen=True)
class Output:
    """Holds what a tool returns: text for the model, and files for the members."""

    text: str
    files: tuple[File, ...] = ()
    caption: Phrase | None = None  # which a built-in tool's card shows in place of the text, in the server's language


@dataclass(frozen=True)
class TurnContext:
    """Tells a tool for whom it is called, and where. A tool gets it by annotating a parameter with this class."""

    asker: Member
    agent: str
    model: str
    guild_id: int  # 0 in direct messages, and -1 in the terminal
    channel_id: int  # the thread's parent
    thread_id: int
    files: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)  # whole texts, by name
    blocklist: Blocklist = field(default_factory=Blocklist)  # for a tool that draws words, which no post can blank


@dataclass(frozen=True)
class Tool:
    """Describes a function that a model can call, with the JSON schema of its arguments."""

    name: str
    description: str
    schema: Json
    run: Callable[[Json, TurnContext], Awaitable[Output]]
    optional: bool = False  # the owner has not listed it, so the model may not take tools at all
    quiet: bool = False  # its calls get no card and no record
    checks_itself: bool = False  # it validates its own arguments, and accepts more than its schema says
    personal: bool = False  # only the same member's turns see the arguments of its calls
    takes_files: bool = False  # otherwise its context has none
    reads_only: bool = False  # it is built in and changes nothing, so its calls are routine, and can run again
    may_destroy: bool = False  # by its own account, so it waits for a moderator unless the owner waives that
    guidance: str = ""  # for the system prompt, which has it once however many tools share it
    queue: FairQueue | None = None  # in which its calls take turns, before their files are loaded


@dataclass(frozen=True)
class MissingServer:
    """Names an MCP server whose tools a turn has to go without."""

    name: str
    is_starting: bool  # otherwise it has failed


class Toolbox(Protocol):
    """Gives the core the configured tools, and validates the arguments of their calls."""

    async def select(self, patterns: Sequence[str]) -> list[Tool]:
        """Returns the tools that match the patterns and are available now, in a stable order."""

    async def wait_for_servers(self, patterns: Sequence[str], seconds: float) -> None:
        """Waits until the MCP servers for these patterns have started or failed, which `select` does only briefly."""

    async def report_missing(self, patterns: Sequence[str], guild_id: int) -> list[MissingServer]:
        """Returns the MCP servers that `select` got no tools from. This guild's staff are told of those that fail."""

    def names(self) -> list[str]:
        """Returns the name of every tool known so far."""

    async def check(self, tool: Tool, arguments: Json) -> None:
        """Raise ToolError if the arguments miss the tool's schema."""


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def api_name(name: str) -> str:
    """Converts a tool's name to one that every provider's API accepts. Different tools keep different names."""
    plain = name.replace(".", "__", 1)
    if re.fullmatch(r"[A-Za-z_][\w-]{0,63}", plain, re.ASCII) and "__" not in name:
        return plain
    digest = hashlib.sha256(name.encode()).hexdigest()[:8]
    return re.sub(r"^[^A-Za-z]|[^\w-]", "_", plain, flags=re.ASCII)[:55] + f"_{digest}"
