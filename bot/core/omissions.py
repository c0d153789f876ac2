"""What a request leaves out of its history, because the provider has refused it. All of it is pure."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from bot.domain.calls import ToolCall
from bot.domain.history import Attachment, Entry, Message, Omission, Opaque, Text, Turn, TurnState
from bot.domain.prompts import Prompt
from bot.store.history import turn_of

Omitted = Mapping[Omission, int]
PICTURE_REFUSED = "this model refused the picture"


def learned(entries: Iterable[Entry], current: Turn) -> Omitted:
    """All that this turn's model has refused in the conversation so far. Another model gets everything again."""
    omitted: dict[Omission, int] = {}
    for turn in (*entries, current):
        if isinstance(turn, Turn) and (turn.provider, turn.model) == (current.provider, current.model):
            omitted |= {kind: max(until, omitted.get(kind, 0)) for kind, until in turn.omitted.items()}
    return omitted


def without(entries: Sequence[Entry], omitted: Omitted) -> list[Entry]:
    """PROVIDER_DATA is left to the dialects, which get it as the prompt's `plain_until`."""
    failed = _failed_turns(entries, omitted.get(Omission.FAILED_TURNS, 0))
    blind_until = omitted.get(Omission.PICTURES, 0)
    return [
        _without_pictures(entry) if turn_of(entry) <= blind_until else entry
        for entry in entries
        if turn_of(entry) not in failed
    ]


def lesser_prompts(prompt: Prompt, kinds: Sequence[Omission]) -> Iterator[tuple[Prompt, Omitted]]:
    """Ever smaller versions of the prompt, each with all that it leaves out. The running turn gives way last."""
    current = prompt.history[-1].id
    omitted: dict[Omission, int] = {}
    for kind in kinds:
        for until in (current - 1, current):
            if not _holds(prompt, kind, until):
                continue
            omitted = omitted | {kind: until}
            plain_until = max(prompt.plain_until, omitted.get(Omission.PROVIDER_DATA, 0))
            prompt = replace(prompt, history=tuple(without(prompt.history, omitted)), plain_until=plain_until)
            yield prompt, omitted


def _holds(prompt: Prompt, kind: Omission, until: int) -> bool:
    covered = [entry for entry in prompt.history if turn_of(entry) <= until]
    match kind:
        case Omission.PROVIDER_DATA:
            turns = (entry for entry in covered if isinstance(entry, Turn) and entry.id > prompt.plain_until)
            return any(map(_has_provider_data, turns))
        case Omission.PICTURES:
            return any(entry != _without_pictures(entry) for entry in covered)
        case Omission.FAILED_TURNS:
            return bool(_failed_turns(covered, until))


def _has_provider_data(turn: Turn) -> bool:
    return any(
        isinstance(part, Opaque | ToolCall) or (isinstance(part, Text) and any(block.fields for block in part.blocks))
        for part in turn.parts
    )


def _failed_turns(entries: Iterable[Entry], until: int) -> set[int]:
    turns = (entry for entry in entries if isinstance(entry, Turn))
    return {turn.id for turn in turns if turn.state is TurnState.FAILED and turn.id <= until}


def _without_pictures(entry: Entry) -> Entry:
    if isinstance(entry, Message):
        attachments = (
            Attachment(item.id, item.name, problem=PICTURE_REFUSED) if item.image else item
            for item in entry.attachments
        )
        return replace(entry, attachments=tuple(attachments))
    parts = (replace(part, pictures=()) if isinstance(part, ToolCall) else part for part in entry.parts)
    return replace(entry, parts=tuple(parts))
