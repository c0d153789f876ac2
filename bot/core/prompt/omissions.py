"""Removes from a request the parts of its history that the provider has refused. Nothing here does I/O."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from bot.domain.calls import ToolCall
from bot.domain.history import Entry, Message, turn_of
from bot.domain.phrases import Phrase
from bot.domain.prompts import Prompt
from bot.domain.turns import Omission, Opaque, Text, Turn, TurnState

Omitted = Mapping[Omission, int]
PICTURE_REFUSED = Phrase("this model refused the picture")


def learned(entries: Iterable[Entry], current: Turn) -> Omitted:
    """Returns all that this turn's model has refused in the conversation. Another model gets everything again."""
    omitted: dict[Omission, int] = {}
    for turn in (*entries, current):
        if isinstance(turn, Turn) and (turn.provider, turn.model) == (current.provider, current.model):
            omitted |= {kind: max(until, omitted.get(kind, 0)) for kind, until in turn.omitted.items()}
    return omitted


def without(entries: Sequence[Entry], omitted: Omitted) -> list[Entry]:
    """Returns the history without the omitted turns and pictures.

    PROVIDER_DATA is left to the dialects, which get it as the prompt's `plain_until`.
    """
    failed = _failed_turns(entries, omitted.get(Omission.FAILED_TURNS, 0))
    failed |= _declined_turns(entries, omitted.get(Omission.DECLINED_TURNS, 0))
    blind_until = omitted.get(Omission.PICTURES, 0)
    return [
        _without_pictures(entry) if turn_of(entry) <= blind_until else entry
        for entry in entries
        if turn_of(entry) not in failed
    ]


def worth_trying(prompt: Prompt, kinds: Sequence[Omission]) -> list[Omitted]:
    """Lists the omissions to try after a refusal.

    Each kind comes alone first, so that no more is lost than necessary, and then all together. Within a kind, earlier
    turns are tried before the running one.
    """
    current = prompt.history[-1].id
    attempts: list[Omitted] = []
    if any(tool.optional for tool in prompt.tools):
        attempts.append({Omission.OPTIONAL_TOOLS: current})
    for kind in kinds:
        if _holds(prompt.history, prompt, kind, current - 1):
            attempts.append({kind: current - 1})
        if _holds([entry for entry in prompt.history if turn_of(entry) == current], prompt, kind, current):
            attempts.append({kind: current})
    together = {kind: until for attempt in attempts for kind, until in attempt.items()}
    return [*attempts, together] if len(together) > 1 else attempts


def lessened(prompt: Prompt, omitted: Omitted) -> Prompt:
    plain_until = max(prompt.plain_until, omitted.get(Omission.PROVIDER_DATA, 0))
    tools = tuple(tool for tool in prompt.tools if not (tool.optional and Omission.OPTIONAL_TOOLS in omitted))
    return replace(prompt, history=tuple(without(prompt.history, omitted)), plain_until=plain_until, tools=tools)


def barest(prompt: Prompt) -> Prompt:
    """Reduces a prompt to the running turn alone, as plain text."""
    current = prompt.history[-1].id
    alone = replace(prompt, history=tuple(entry for entry in prompt.history if turn_of(entry) == current))
    return lessened(alone, dict.fromkeys((Omission.PROVIDER_DATA, Omission.PICTURES, Omission.OPTIONAL_TOOLS), current))


def _holds(entries: Sequence[Entry], prompt: Prompt, kind: Omission, until: int) -> bool:
    covered = [entry for entry in entries if turn_of(entry) <= until]
    match kind:
        case Omission.PROVIDER_DATA:
            turns = (entry for entry in covered if isinstance(entry, Turn) and entry.id > prompt.plain_until)
            return any(map(_has_provider_data, turns))
        case Omission.PICTURES:
            return any(entry != _without_pictures(entry) for entry in covered)
        case Omission.FAILED_TURNS:
            return bool(_failed_turns(covered, until))
        case Omission.DECLINED_TURNS:
            return bool(_declined_turns(covered, until))
        case Omission.OPTIONAL_TOOLS:
            return False  # they are in no history


def _has_provider_data(turn: Turn) -> bool:
    return any(
        isinstance(part, Opaque | ToolCall) or (isinstance(part, Text) and any(block.fields for block in part.blocks))
        for part in turn.parts
    )


def _failed_turns(entries: Iterable[Entry], until: int) -> set[int]:
    turns = (entry for entry in entries if isinstance(entry, Turn))
    return {turn.id for turn in turns if turn.state is TurnState.FAILED and turn.id <= until}


def _declined_turns(entries: Iterable[Entry], until: int) -> set[int]:
    turns = (entry for entry in entries if isinstance(entry, Turn))
    return {turn.id for turn in turns if Omission.DECLINED_TURNS in turn.omitted and turn.id <= until}


def _without_pictures(entry: Entry) -> Entry:
    if isinstance(entry, Message):
        attachments = (item.unread(PICTURE_REFUSED) if item.image else item for item in entry.attachments)
        return replace(entry, attachments=tuple(attachments))
    parts = (replace(part, pictures=()) if isinstance(part, ToolCall) else part for part in entry.parts)
    return replace(entry, parts=tuple(parts))
