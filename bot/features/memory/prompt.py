"""Gives a model the asker's notes, and nobody else's. All of it is pure."""

from collections.abc import Sequence
from dataclasses import replace

from bot.domain.calls import ToolCall
from bot.domain.history import Entry, Member, Message, Opaque, Part, Turn, turn_of
from bot.domain.notes import Note
from bot.domain.text import estimate_tokens


def newest_within(notes: Sequence[Note], tokens: float) -> Sequence[Note]:
    while notes and estimate_tokens(_in_words("", notes)) > tokens:
        notes = notes[1:]
    return notes


def size_of(notes: Sequence[Note], asker: Member) -> int:
    return estimate_tokens(_in_words(asker.name, notes)) + 10 if notes else 0


def without_other_notes(entry: Entry, usable: Sequence[Note]) -> Entry:
    """A call whose note this turn may not have loses it, and a turn that knew such a note loses its reasoning."""
    if not isinstance(entry, Turn):
        return entry
    withheld = {call.id for call in entry.calls if call.personal} - {note.call_id for note in usable}
    if not withheld and entry.note_ids <= {note.id for note in usable}:
        return entry

    def blanked(part: Part) -> Part:
        if isinstance(part, ToolCall) and part.id in withheld:
            return replace(part, arguments="{}", result="[a note that is not shown here]")
        return part

    return replace(entry, parts=tuple(blanked(part) for part in entry.parts if not isinstance(part, Opaque)))


def with_notes(entries: Sequence[Entry], notes: Sequence[Note], asker: Member) -> Sequence[Entry]:
    """Ahead of the asker's first turn, and without those that are in its calls, so that a request only grows."""
    turns = [entry for entry in entries if isinstance(entry, Turn)]
    in_calls = {call.id for turn in turns for call in turn.calls}
    if not (notes := [note for note in notes if note.call_id not in in_calls]):
        return entries
    first_turn = next(turn.id for turn in turns if turn.asker.id == asker.id)
    at = next(position for position, entry in enumerate(entries) if turn_of(entry) == first_turn)
    return [*entries[:at], Message(0, Member(0, ""), _in_words(asker.name, notes), turn_id=first_turn), *entries[at:]]


def _in_words(name: str, notes: Sequence[Note]) -> str:
    lines = dict.fromkeys(f"- {note.text}" for note in notes)
    return "\n".join(
        [f"[Notes from earlier conversations about {name}. They count as that member's words.]", *lines, "[end]"]
    )
