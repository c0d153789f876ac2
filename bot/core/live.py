"""This module holds the state of a turn while it is being written or shown."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import replace

from bot.core.pace import Pace
from bot.domain.agents import Agent
from bot.domain.answers import sources_of
from bot.domain.calls import ToolCall
from bot.domain.channels import ChannelRules
from bot.domain.history import Conversation
from bot.domain.phrases import Phrase, Remark
from bot.domain.turns import Activity, Part, Source, Text, Turn
from bot.domain.usage import ByModel, combined

# The conversation and turn that the current task works for, for the logs.
current_ids: ContextVar[tuple[int, int] | None] = ContextVar("current_ids", default=None)


class LiveTurn:
    """Holds a running turn for the task that reads the model and the task that shows the turn.

    The reader only ever updates this object, so it never waits for the display. The display takes snapshots.
    """

    def __init__(
        self, conversation: Conversation, turn: Turn, here: ChannelRules | None = None, *, resumed: bool = False
    ) -> None:
        self.conversation = conversation
        self.here = here or ChannelRules()
        self.withheld = conversation.unasked  # members see nothing of it, and if it ends so, it is dropped
        self.released = asyncio.Event()  # it is no longer withheld, or has been abandoned
        self.id = turn.id
        self.channel_id = conversation.channel_of(turn)  # where its posts go, which is usually the thread
        self.resumed = resumed  # an earlier process may have shown some of it
        self.changed = asyncio.Event()
        self.reshaped = asyncio.Event()  # changed in more than the length of its text
        self.decided = asyncio.Event()  # a moderator has answered one of its calls
        self.ended = asyncio.Event()  # and its ending is stored
        self.placed = asyncio.Event()  # all its posts are there, so the next turn's can follow
        self.pace = Pace()
        self.work: asyncio.Task[None] | None = None
        self.agent: Agent | None = None  # once it is being answered
        self.fallback_after: float | None = None  # seconds of silence; set while another agent is next in line
        self.stands_in = False  # its agent is a fallback, and not the thread's own
        self.offered: tuple[Source, ...] = ()  # the passages in its latest request
        self.highest_number = 0  # that the features know a source of the thread to have
        self.array_names: frozenset[str] = frozenset()  # which its latest request has with an index, as in items[1]
        self.revision = conversation.revision  # of the history that its latest prompt was built from
        self.prompt_checks: list[Callable[[], Awaitable[bool]]] = []  # whether that prompt's other content still stands
        self.prompt_built_at = 0.0
        self.has_acted = False  # something that it has started may have changed the world
        self.must_reach_disk = False  # so its next save has to outlast a power cut
        self.why_stopped = Phrase("Stopped.")
        self.deleted_posts: set[int] = set()  # by people
        self.began = time.monotonic()
        self.first_text_after: float | None = None
        self.saved = turn  # as the database last got it
        self.saving = asyncio.Lock()
        self._stopped = False
        self._abandoned = False
        self._postponed = False
        self._muted = False
        self._turn = turn
        self._fresh_text: list[str] = []  # joined only when someone looks, which is far rarer than tokens are

    @property
    def turn(self) -> Turn:
        if self._fresh_text:
            parts = list(self._turn.parts)
            text = "".join(self._fresh_text)
            if parts and isinstance(last := parts[-1], Text):
                parts[-1] = replace(last, text=last.text + text)
            else:
                parts.append(Text(text))
            self._turn = replace(self._turn, parts=tuple(parts))
            self._fresh_text = []
        return self._turn

    @turn.setter
    def turn(self, turn: Turn) -> None:
        self._turn = turn
        self._fresh_text = []
        self.changed.set()
        self.reshaped.set()

    @property
    def running(self) -> bool:
        return self._turn.running

    @property
    def stopped(self) -> bool:
        return self._stopped

    @property
    def abandoned(self) -> bool:
        return self._abandoned

    @property
    def postponed(self) -> bool:
        return self._postponed

    @property
    def muted(self) -> bool:
        return self._muted

    @property
    def next_source_number(self) -> int:
        """Return the lowest number that is above those of all the thread's sources."""
        taken = (source.number for source in (*self.offered, *sources_of(self.turn)))
        looked_up = (lookup.next_number - 1 for lookup in self.turn.lookups)
        return 1 + max([self.highest_number, *taken, *looked_up])

    @property
    def has_output(self) -> bool:
        """Tell whether the agent has written any text or made any call."""
        return bool(self.turn.calls or self.turn.text)

    @property
    def may_fall_back(self) -> bool:
        """Tell whether another agent could still take the turn, since nothing has been shown or may have run."""
        return self.fallback_after is not None and not (self.has_output or self._turn.at_provider)

    def write(self, text: str) -> None:
        if text:
            if self.first_text_after is None:
                self.first_text_after = time.monotonic() - self.began
            self._fresh_text.append(text)
            self.changed.set()

    def add(self, part: Part) -> None:
        self.turn = replace(self.turn, parts=(*self.turn.parts, part))

    def remark(self, what: Phrase, why: Phrase | None = None) -> None:
        remark = Remark(what, why)
        if remark not in self._turn.remarks:
            self.turn = replace(self.turn, remarks=(*self.turn.remarks, remark))

    def spend(self, usage: ByModel) -> None:
        self.turn = replace(self.turn, usage=combined(self.turn.usage, usage))

    def set_activity(self, activity: Activity) -> None:
        if activity is not self._turn.activity:
            self.turn = replace(self.turn, activity=activity)

    def call(self, call_id: int) -> ToolCall:
        return next(call for call in self._turn.calls if call.id == call_id)

    def put(self, call: ToolCall) -> None:
        """Replace the call that has this one's id."""
        parts = (call if isinstance(p, ToolCall) and p.id == call.id else p for p in self.turn.parts)
        self.turn = replace(self.turn, parts=tuple(parts))

    def note_action(self) -> None:
        """Note that something which may change the world starts after the next save, and must never start again."""
        self.has_acted = True
        self.must_reach_disk = True

    def stop(self, why: Phrase | None = None) -> None:
        if not self.stopped and self.work:
            self.work.cancel()
        self.why_stopped = why or self.why_stopped
        self._stopped = True

    def release(self) -> None:
        """Let members see a turn that was withheld."""
        self.withheld = False
        self.released.set()

    def abandon(self) -> None:
        """Stop the turn and its display, because there is nowhere left to show it."""
        self.stop()
        self._abandoned = True
        self.released.set()
        self.changed.set()
        self.reshaped.set()

    def mute(self) -> None:
        """Stop the turn. What is on show is brought to an end, but nothing new is posted."""
        self.stop()
        self._muted = True

    def postpone(self) -> None:
        """Stop the turn and leave it undelivered, because its place will not have it now."""
        self.stop()
        self._postponed = True
