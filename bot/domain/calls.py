"""Defines a tool call, its states, and the files that it can produce."""

from dataclasses import dataclass, field, replace
from enum import StrEnum

from bot.domain.phrases import Phrase
from bot.domain.text import as_text, clean, json_object

# What one call may attach, which is what one message can carry.
MAX_FILES = 10
MAX_FILE_BYTES = 20_000_000
HIDDEN = Phrase("Hidden by a moderator.")


class CallState(StrEnum):
    """Lists the states of a tool call. The values are stored in the database, so they must not change."""

    RUNNING = "running"
    WAITING = "waiting"  # for a moderator
    APPROVED = "approved"  # and not yet started
    DONE = "done"
    FAILED = "failed"
    DENIED = "denied"
    EXPIRED = "expired"
    INTERRUPTED = "interrupted"


@dataclass(frozen=True)
class File:
    """Holds a named file in memory."""

    name: str
    media_type: str
    data: bytes = field(repr=False)
    description: str = ""  # a picture's alt text

    @property
    def is_text(self) -> bool:
        """Says whether the file holds plain text. Its media type is only what a tool has claimed."""
        return b"\0" not in self.data and not self.data.startswith(b"%PDF")


@dataclass(frozen=True)
class ToolCall:
    """Records one call of a tool. The call holds its own result, so no history can carry one without the other."""

    id: int
    name: str
    key: str  # the provider's id for the call
    arguments: str = ""
    result: str = ""
    state: CallState = CallState.RUNNING
    by_provider: bool = False
    started_at: float = 0
    ended_at: float | None = None
    decided_by: int = 0
    grantable: bool = False  # it waits under the server's own rule, so it can be allowed for the whole thread
    for_asker: bool = False  # it waits for the member who asked, and not for a moderator
    hidden: bool = False
    quiet: bool = False  # it has no card and no record
    personal: bool = False  # only later turns of the same member see its arguments
    reads_only: bool = False  # its tool is built in, and changes nothing
    begun: bool = False  # its tool has been started, and not only asked for
    caption: Phrase | None = None  # for its card, in place of a result that the bot has written for the model
    files: tuple[File, ...] = ()
    pictures: tuple[File, ...] = ()  # scaled copies of those that a provider made, for models to see
    # This is set in a prompt where a feature has filled the result with text that must not be stored. It takes the
    # result's place in a summary, and once the turn is old.
    outline: str = ""

    @property
    def settled(self) -> bool:
        return self.state not in (CallState.RUNNING, CallState.WAITING, CallState.APPROVED)

    @property
    def seconds(self) -> float | None:
        return None if self.ended_at is None else max(0.0, self.ended_at - self.started_at)

    @property
    def query(self) -> str:
        """Returns the arguments for people to read: a lone string by itself, anything else as `name: value` lines."""
        arguments = json_object(self.arguments)
        if arguments is None:
            return self.arguments
        if [type(value) for value in arguments.values()] == [str]:
            return clean(*arguments.values())
        return clean("\n".join(f"{name}: {as_text(value)}" for name, value in arguments.items()))

    def public(self) -> "ToolCall":
        """Returns the call as members and models may see it: without its content, if a moderator has hidden it."""
        if not self.hidden:
            return self
        return replace(self, arguments="", result=str(HIDDEN), caption=HIDDEN, files=(), pictures=())
