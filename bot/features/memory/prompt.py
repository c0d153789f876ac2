"""This module gives a model the asker's notes, and nobody else's."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from bot.core.feature import PromptContext
from bot.domain.calls import ToolCall
from bot.domain.history import Entry, Message, turn_of
from bot.domain.members import Member
from bot.domain.notes import Note
from bot.domain.text import estimate_tokens
from bot.domain.turns import Opaque, Part, Turn


@dataclass
class NotesContext(PromptContext):
    """Puts as many of the asker's newest notes into a prompt as fit a fifth of it, and keeps all other notes out."""

    _asker: Member
    _usable: Sequence[Note]
    _load_again: Callable[[], Awaitable[Sequence[Note]]]
    _given: Sequence[Note] = ()

    def screen(self, entries: list[Entry]) -> list[Entry]:
        return [_without_other_notes(entry, self._usable) for entry in entries]

    def reserve(self, budget: int) -> int:
        notes = self._usable
        while notes and estimate_tokens(_in_words("", notes)) > budget / 5:
            notes = notes[1:]
        self._given = notes
        return estimate_tokens(_in_words(self._asker.name, notes)) + 10 if notes else 0

    def place(self, entries: list[Entry]) -> list[Entry]:
        return _with_notes(entries, self._given, self._asker)

    async def still_stands(self) -> bool:
        return not self._usable or set(self._usable) <= set(await self._load_again())


def _without_other_notes(entry: Entry, usable: Sequence[Note]) -> Entry:
    """Blank each call whose note this turn may not have, and drop the reasoning of a turn that knew such a note."""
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


def _with_notes(entries: list[Entry], notes: Sequence[Note], asker: Member) -> list[Entry]:
    """Insert the notes that no call holds ahead of the asker's first turn, so that a request only grows."""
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
