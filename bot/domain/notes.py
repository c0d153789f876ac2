"""This module defines the notes that agents keep about a member."""

from dataclasses import dataclass, field

MAX_NOTES = 50  # of one member in one server
MAX_NOTE_LENGTH = 300


@dataclass(frozen=True)
class Note:
    """Holds one fact about a member. It is used only in front of those who could read where it was made."""

    id: int
    guild_id: int
    member_id: int
    channel_id: int
    thread_id: int  # if that was private
    call_id: int  # 0 if the member wrote it
    text: str
    used_at: int = field(default=0, compare=False)  # an id from when a request last held it, to within a day
