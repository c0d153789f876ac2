"""This module writes and parses the stored result of a call that has read messages.

The result has a count and a link to each message, and none of their words. Cards, the log and exports show it as it is.
Each prompt fetches the words anew, so that edits, deletions and closed channels hold in later turns.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bot.domain.calls import CallState, ToolCall
from bot.domain.history import Entry
from bot.domain.ids import time_of
from bot.domain.members import Member
from bot.domain.text import spoken_time
from bot.domain.turns import Turn

READ_CHANNEL = "read_channel"
SEARCH_MESSAGES = "search_messages"
TOOL_NAMES = (READ_CHANNEL, SEARCH_MESSAGES)
_REFERENCE = re.compile(r"(?m)^(\d{1,9}) · .*\nhttps://discord\.com/channels/\d+/(\d{1,19})/(\d{1,19})$")


@dataclass(frozen=True)
class ChatMessage:
    """Holds a message from one of the server's channels, as text. It is kept only in memory."""

    id: int
    channel_id: int  # or its thread's
    author: Member
    text: str
    reply_to: int = 0  # a message's id
    channel: str = ""  # the name of its channel, or of its thread's parent
    thread: str = ""  # what a model is told of its thread, if it is in one


@dataclass(frozen=True)
class Reference:
    """Points to a message that a call has read, with the number by which an answer cites it."""

    number: int
    channel_id: int
    message_id: int

    def link(self, guild_id: int) -> str:
        return f"https://discord.com/channels/{guild_id}/{self.channel_id}/{self.message_id}"


@dataclass(frozen=True)
class Result:
    """Holds what is stored of one call."""

    summary: str  # one line, which says how many messages were found and what was left out
    references: Sequence[Reference]  # oldest first

    def as_text(self, guild_id: int) -> str:
        lines = (f"{it.number} · {spoken_time(time_of(it.message_id))}\n{it.link(guild_id)}" for it in self.references)
        return "\n".join([self.summary, "", *lines]).strip()


def parse(text: str) -> Result:
    references = [Reference(*map(int, found)) for found in _REFERENCE.findall(text)]
    return Result(text.partition("\n")[0], references)


def result_of(call: ToolCall) -> Result | None:
    """Return the result of a call that has found messages, unless a moderator has hidden it or it has been erased."""
    if call.name not in TOOL_NAMES or call.by_provider or call.hidden or call.state is not CallState.DONE:
        return None
    result = parse(call.result)
    return result if result.references else None


def references_in(entries: Iterable[Entry]) -> list[Reference]:
    results = (result_of(call) for entry in entries if isinstance(entry, Turn) for call in entry.calls)
    return [reference for result in results if result for reference in result.references]
