"""Measures a history in tokens, and makes it smaller. All of it is pure."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby

from bot.domain.calls import ToolCall
from bot.domain.history import Entry, Message, Opaque, Part, Text, Turn
from bot.domain.prompts import Prompt
from bot.domain.text import clip, estimate_tokens
from bot.store.history import turn_of

_FRAMING = 10  # tokens that a wire format spends on each message or call
_IMAGE = 1200


def size(entries: Iterable[Entry]) -> int:
    total = 0
    for entry in entries:
        if isinstance(entry, Message):
            total += _FRAMING + estimate_tokens(entry.author.name + entry.body) + _IMAGE * len(entry.images)
        else:
            total += sum(map(_part_size, entry.parts))
    return total


def _part_size(part: Part) -> int:
    match part:
        case Text():
            return _FRAMING + estimate_tokens(part.text)
        case ToolCall():
            return 5 * _FRAMING + estimate_tokens(part.name + part.arguments + part.result)
        case Opaque():
            return len(json.dumps(part.data)) // 5  # much of it is base 64 of something smaller
    return 0


def prompt_size(prompt: Prompt) -> int:
    tools = json.dumps([(tool.name, tool.description, tool.schema) for tool in prompt.tools])
    return estimate_tokens(prompt.system + tools) + 2 * _FRAMING * len(prompt.tools) + size(prompt.history)


def shorten(turn: Turn, limit: int | None) -> Turn:
    """The turn as a model may see it: without what moderators have hidden, and with results cut to `limit`."""
    if not turn.calls:
        return turn
    calls = {call.id: call.public() for call in turn.calls}
    if limit is not None:
        calls = {n: replace(call, result=clip(call.result, limit, " [shortened]")) for n, call in calls.items()}
    # The provider's own copy of a call would undo all that, and it refuses a copy that has no result.
    altered = {
        call.key
        for call in turn.calls
        if limit is not None or call.hidden or (not turn.running and call.state not in ("done", "failed"))
    }
    parts = (
        calls[part.id] if isinstance(part, ToolCall) else part
        for part in turn.parts
        if not (isinstance(part, Opaque) and part.call_key in altered)
    )
    return replace(turn, parts=tuple(parts))


def split_recent(entries: Sequence[Entry], tokens: float, count: float) -> tuple[list[Entry], list[Entry]]:
    """Older entries, and as many of the newest whole turns as fit both bounds."""
    recent: list[Entry] = []
    for _, group in groupby(reversed(entries), turn_of):
        exchange = list(group)
        tokens, count = tokens - size(exchange), count - len(exchange)
        if tokens < 0 or count < 0:
            break
        recent += exchange
    return list(entries[: len(entries) - len(recent)]), recent[::-1]
