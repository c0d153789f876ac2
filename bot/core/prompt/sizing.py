"""Measures a history in tokens, and makes it smaller. Nothing here does I/O."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby

from bot.domain.calls import ToolCall
from bot.domain.history import Entry, Message, turn_of
from bot.domain.prompts import Prompt
from bot.domain.text import Json, clip, estimate_tokens
from bot.domain.turns import Block, Break, Opaque, Part, Text, Turn

_FRAMING = 10  # tokens that a provider's format spends on each message or call
IMAGE_TOKENS = 1200


def size(entries: Iterable[Entry]) -> int:
    total = 0
    for entry in entries:
        if isinstance(entry, Message):
            total += _FRAMING + estimate_tokens(entry.spoken) + IMAGE_TOKENS * len(entry.images)
        else:
            copied = {part.call_key for part in entry.parts if isinstance(part, Opaque)}
            total += sum(_part_size(part, copied) for part in entry.parts)
            total += _FRAMING + estimate_tokens(entry.material) if entry.material else 0
    return total


def _part_size(part: Part, copied: set[str]) -> int:
    """Estimates a part's tokens. `copied` has the keys of the calls for which the provider's own copy is sent back."""
    match part:
        case Text():
            return _FRAMING + estimate_tokens(part.text) + sum(_data_size(block.fields) for block in part.blocks)
        case ToolCall():
            words = estimate_tokens(part.name + part.arguments + part.result)
            return 5 * _FRAMING + IMAGE_TOKENS * len(part.pictures) + (0 if part.key in copied else words)
        case Opaque():
            return _data_size(part.data)
        case Break():
            return 0


def _data_size(data: Json) -> int:
    return len(json.dumps(data)) // 5  # much of it is base 64 of something smaller


def prompt_size(prompt: Prompt) -> int:
    tools = json.dumps([(tool.name, tool.description, tool.schema) for tool in prompt.tools])
    return estimate_tokens(prompt.system + tools) + 2 * _FRAMING * len(prompt.tools) + size(prompt.history)


def shorten(turn: Turn, limit: int | None) -> Turn:
    """Returns the turn as a model may see it: without what moderators have hidden, and with results cut to `limit`."""
    if not turn.calls:
        return turn
    # The provider's own copy of a call would undo all that, and it refuses a copy that has no result.
    altered = {
        call.key
        for call in turn.calls
        if limit is not None or call.hidden or (not turn.running and call.state not in ("done", "failed"))
    }
    parts: list[Part] = []
    for part in turn.parts:
        if isinstance(part, ToolCall):
            parts.append(part.public() if limit is None else _cut(part.public(), limit))
        elif isinstance(part, Text) and altered:
            blocks = (Block(block.end, {}) if block.quotes_results else block for block in part.blocks)
            parts.append(replace(part, blocks=tuple(blocks)))
        elif not (isinstance(part, Opaque) and part.call_key in altered):
            parts.append(part)
    return replace(turn, parts=tuple(parts))


def without_material(turn: Turn) -> Turn:
    """Returns an old turn without the texts that features have put into it."""
    parts = (replace(p, result=p.outline) if isinstance(p, ToolCall) and p.outline else p for p in turn.parts)
    return replace(turn, material="", parts=tuple(parts))


def _cut(call: ToolCall, limit: int) -> ToolCall:
    return replace(call, result=clip(call.result, limit, " [shortened]"), pictures=())


def for_provider(turn: Turn, provider: str) -> Turn:
    """Removes from a turn the data that only another provider would be sent, so that it is not counted."""
    if turn.provider == provider:
        return turn
    parts = (replace(part, blocks=()) if isinstance(part, Text) else part for part in turn.parts)
    return replace(turn, parts=tuple(part for part in parts if not isinstance(part, Opaque)))


def split_recent(entries: Sequence[Entry], tokens: float, count: float) -> tuple[list[Entry], list[Entry]]:
    """Splits a history into its older entries, and as many of the newest whole turns as fit both bounds."""
    recent: list[Entry] = []
    for _, group in groupby(reversed(entries), turn_of):
        exchange = list(group)
        tokens = tokens - size(exchange)
        count = count - len(exchange)
        if tokens < 0 or count < 0:
            break
        recent += exchange
    return list(entries[: len(entries) - len(recent)]), recent[::-1]
