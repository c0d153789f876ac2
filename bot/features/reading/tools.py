"""This module defines `read_channel` and `search_messages`, and decides how much of what they find is given."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bot.core.live import LiveTurn
from bot.domain import clock
from bot.domain.errors import ToolError
from bot.domain.ids import id_at
from bot.domain.phrases import Phrase, plural, sentences
from bot.domain.text import Json, clean
from bot.domain.tools import Output, Tool, TurnContext
from bot.features.reading.results import READ_CHANNEL, SEARCH_MESSAGES, ChatMessage, Reference, Result

MAX_MESSAGES = 150  # for one call, whose links then just fit a stored result
MAX_HITS = 25
MAX_CHARACTERS = 20_000  # of the messages of one call
_COUNTED_HITS = 2 * MAX_HITS + 1
_MAX_QUERY = 1024  # characters, which is Discord's limit

_CHANNEL = {"type": "string", "description": "A channel's name, mention or id"}
_READ_DESCRIPTION = (
    "Read the newest messages of one of this server's channels or public threads. Use it for what was said, decided "
    "or missed, also in the channel that you are in. If it finds no such channel, it lists those that you can read."
)
_READ_SCHEMA = {
    "type": "object",
    "properties": {"channel": _CHANNEL, "hours": {"type": "number", "description": "How many hours to go back"}},
    "required": ["channel"],
}
_SEARCH_DESCRIPTION = (
    "Search this server's messages, of any age. It finds those that have all of the words, so give one to three key "
    "words and not a question. Without a channel, it searches all that you can read."
)
_SEARCH_SCHEMA = {
    "type": "object",
    "properties": {"text": {"type": "string", "description": "The words to find"}, "channel": _CHANNEL},
    "required": ["text"],
}


@dataclass(frozen=True)
class Found:
    """Holds the messages that may be given, out of all that were looked at. Nothing in it counts a hidden one."""

    messages: Sequence[ChatMessage]  # newest first
    place: str  # in words, as in "#raids"
    is_all: bool = True  # otherwise there are, or may be, older ones
    caveat: str = ""  # a sentence on what was not looked at


class Reader(Protocol):
    """Reads a server for one turn. It raises ToolError, in the same words for what is hidden and what is missing."""

    async def read(self, channel: str, since_id: int) -> Found:
        """Return a channel's newest messages. A `since_id` of 0 sets no limit on their age."""

    async def search(self, text: str, channel: str, limit: int) -> Found:
        """Return the newest messages that have these words, in one channel or else in all."""


class _Arguments(BaseModel):
    """Validates a call's arguments, and takes the liberties that models do: an id as a number, or null for nothing."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)


class _ReadArguments(_Arguments):
    """Validates the arguments of `read_channel`."""

    channel: str = Field(max_length=200)
    hours: float | None = Field(None, ge=0, le=1e6)


class _SearchArguments(_Arguments):
    """Validates the arguments of `search_messages`."""

    text: str = Field(min_length=1, max_length=_MAX_QUERY)
    channel: str | None = Field(None, max_length=200)


A = TypeVar("A", bound=_Arguments)


@dataclass(frozen=True)
class ReadingTools:
    """Runs both tools for one turn."""

    _live: LiveTurn
    _open_reader: Callable[[], Awaitable[Reader]]  # for each call, since the rules may have changed

    def both(self) -> list[Tool]:
        return [
            Tool(READ_CHANNEL, _READ_DESCRIPTION, _READ_SCHEMA, self._read, checks_itself=True, reads_only=True),
            Tool(
                SEARCH_MESSAGES, _SEARCH_DESCRIPTION, _SEARCH_SCHEMA, self._search, checks_itself=True, reads_only=True
            ),
        ]

    async def _read(self, arguments: Json, context: TurnContext) -> Output:
        asked = _validated(_ReadArguments, arguments)
        since_id = id_at(clock.now() - 3600 * asked.hours) if asked.hours else 0
        found = await (await self._open_reader()).read(asked.channel, since_id)
        period = f" from the last {asked.hours:g} h" if asked.hours else ""
        return self._output(found, MAX_MESSAGES, period)

    async def _search(self, arguments: Json, context: TurnContext) -> Output:
        asked = _validated(_SearchArguments, arguments)
        found = await (await self._open_reader()).search(asked.text, asked.channel or "", _COUNTED_HITS)
        return self._output(found, MAX_HITS, " with those words")

    def _output(self, found: Found, limit: int, which: str) -> Output:
        given = _within_bounds(found.messages, limit)
        summary = summary_of(found, len(given), which)
        first = self._live.next_source_number
        self._live.highest_number = first + len(given) - 1
        numbered = enumerate(reversed(given), first)
        references = [Reference(number, message.channel_id, message.id) for number, message in numbered]
        caption = plural("Found {count} message.", "Found {count} messages.", len(given))
        if len(given) < len(found.messages) or not found.is_all:
            caption = sentences(caption, Phrase("Older ones were left out."))
        return Output(Result(summary, references).as_text(self._live.conversation.guild_id), caption=caption)


def summary_of(found: Found, given: int, which: str) -> str:
    """Say how many messages are given, and how many are not."""
    count = {0: "no messages", 1: "1 message"}.get(given, f"{given} messages")
    sentences = [f"Found {count}{which} in {found.place}."]
    if left_out := len(found.messages) - given:
        number = f"{left_out}" if found.is_all else f"at least {left_out}"
        sentences.append(f"These are the newest. Older ones were left out: {number}.")
    elif not found.is_all:
        sentences.append("Older messages were not looked at.")
    return " ".join([*sentences, found.caveat]).strip()


def _within_bounds(newest_first: Sequence[ChatMessage], limit: int) -> Sequence[ChatMessage]:
    characters = 0
    for count, message in enumerate(newest_first[:limit]):
        characters += len(message.text)
        if characters > MAX_CHARACTERS:
            return newest_first[:count]
    return newest_first[:limit]


def _validated(kind: type[A], arguments: Json) -> A:
    try:
        return kind.model_validate({name: clean(it) if isinstance(it, str) else it for name, it in arguments.items()})
    except ValidationError as error:
        raise ToolError("; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())) from None
