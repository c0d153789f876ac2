"""Defines what is due at a set time: a member's reminders, and a server's schedules."""

from dataclasses import dataclass
from enum import Enum, auto

REMIND = "remind"
MAX_REMINDERS = 25  # for one member in one server
MAX_REMINDER_LENGTH = 500
MAX_SCHEDULES = 25
MAX_SCHEDULE_NAME = 40
MAX_PROMPT = 4000  # all that a form takes
FAILURES_TO_PAUSE = 3  # in a row


@dataclass(frozen=True)
class Reminder:
    """Holds a text with which one member is to be pinged once."""

    id: int
    guild_id: int
    channel_id: int  # the thread's parent
    shown_in: int  # the thread, or the channel if the answer was given there
    member_id: int
    turn_id: int  # which set it
    question_id: int  # of that turn
    due_at: int  # Unix time
    text: str


@dataclass(frozen=True)
class Schedule:
    """Holds a prompt that is asked at set times in a new thread, in the name of the manager who saved it."""

    id: int
    guild_id: int
    name: str
    member_id: int
    channel_id: int
    timing: str  # such as "daily 09:00", or a cron line
    zone: str = "UTC"
    agent: str = ""  # empty for the one that would answer the manager in that channel
    prompt: str = ""
    due_at: int = 0  # the Unix time of the first run that has not begun
    failures: int = 0  # in a row
    # These describe the run whose outcome is not known yet.
    run_id: int = 0  # an id from when it began
    run_due_at: int = 0
    run_thread_id: int = 0  # once its question is stored

    @property
    def is_paused(self) -> bool:
        return self.failures >= FAILURES_TO_PAUSE


class RunOutcome(Enum):
    """Says what has become of the question that a schedule has asked."""

    PENDING = auto()
    ANSWERED = auto()
    CALLED_OFF = auto()  # by a person, which is neither a success nor a failure
    FAILED = auto()
    NOT_SHOWN = auto()  # its thread could not be opened or written in
