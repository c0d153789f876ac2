"""Builds the request for one run of an AG-UI agent."""

from collections.abc import Iterator, Mapping, Sequence
from uuid import uuid4

from bot.backends.ag_ui import interrupts
from bot.backends.ag_ui.messages import RESULT, messages_of
from bot.backends.ag_ui.reader import RunReader
from bot.backends.ag_ui.snapshots import Snapshots
from bot.backends.dialect import parse
from bot.backends.failures import with_quote
from bot.backends.remote import RemoteDialect
from bot.domain.calls import CallState, ToolCall
from bot.domain.errors import ProviderError
from bot.domain.phrases import Phrase
from bot.domain.prompts import Event, Prompt
from bot.domain.text import Json
from bot.domain.tools import api_name
from bot.domain.turns import Opaque, Part, Turn


class AgUi(RemoteDialect):
    """Sends an AG-UI agent the history and the bot's tools, and reads the events of its run.

    An agent with a memory merges messages by id. So for as long as a `threadId` is kept, the agent gets its own
    messages back under its own ids, and none that it has dropped.
    """

    def __init__(self, prompt: Prompt) -> None:
        super().__init__(prompt)
        self._kept = self._kept_thread()
        self._thread_id: str = self._kept.get("thread") or str(uuid4())
        self._stopped_turn = self._turn_to_resume()
        waiting = self._waiting_calls()
        dropped = set(self._kept.get("dropped", ()))
        whole = messages_of(prompt.history, self._ids_in, waiting)
        self._messages = [message for message in whole if message["id"] not in dropped]
        self._reader = RunReader(Snapshots(self._messages, dropped), prompt.tools, waiting, self.turn)

    @property
    def address(self) -> str:
        return self.prompt.agent.provider.base_url

    def request_headers(self) -> dict[str, str]:
        return super().request_headers() | {"Accept": "text/event-stream"}

    def request(self) -> Json:
        tools = [
            {"name": api_name(tool.name), "description": tool.description, "parameters": tool.schema}
            for tool in self.prompt.tools
        ]
        run = {"threadId": self._thread_id, "runId": str(uuid4()), "protocolVersion": "1.0"}
        return run | {"messages": self._messages, "tools": tools, "context": [], "state": {}, "forwardedProps": {}}

    def body(self) -> Json:
        body = super().body()
        if self._stopped_turn is None:
            return body
        reply = None if self._stopped_turn is self.turn else self.reply
        return interrupts.resumed(body, self._kept["interrupts"], self.turn.calls, reply)

    def read(self, frame: str) -> Iterator[Event]:
        event = parse(frame)
        yield from self._reader.read(event)
        if event.get("type") == "RUN_FINISHED":
            self.complete = self.over = True
            bookmark = self._reader.bookmark() | {"thread": self._thread_id}
            yield Opaque(bookmark, bound_to="" if self._is_outdated() else self.digest)

    def read_whole(self, body: Json) -> Iterator[Event]:
        raise ProviderError(
            with_quote(Phrase("The agent's address answered with something other than AG-UI events."), body)
        )

    def _kept_thread(self) -> Json:
        """Return the bookmark's data for the thread that this run continues, or nothing for a new thread."""
        own = self.bookmark_in(self.turn, self.turn.parts)
        if own is None:
            return self.left_off()
        # Only its own thread can take the decision on a held call, even if the history has changed meanwhile.
        return own.data if own.bound_to == self.digest or own.data["interrupts"] else {}

    def _is_outdated(self) -> bool:
        """Tell whether the thread was kept for a held call's sake, so that the next turn must not use it."""
        own = self.bookmark_in(self.turn, self.turn.parts)
        return bool(self._kept and own and own.bound_to != self.digest)

    def _turn_to_resume(self) -> Turn | None:
        if not self._kept.get("interrupts"):
            return None
        return self.turn if self.bookmark_in(self.turn, self.turn.parts) else self.previous_turn

    def _waiting_calls(self) -> list[ToolCall]:
        """Return the agent's calls that an interrupt has left without a result. It refuses one from anyone else."""
        if self._stopped_turn is None:
            return []
        held = {key for interrupt in self._kept["interrupts"] for key in interrupt["calls"]}
        return [
            call
            for call in self._stopped_turn.calls
            if call.by_provider and (call.key in held or not call.settled or call.state is CallState.INTERRUPTED)
        ]

    def _ids_in(self, turn: Turn, parts: Sequence[Part]) -> Mapping[str, str] | None:
        """Return the agent's ids for one round of a turn, or None if the round has to go as plain text."""
        bookmark = self.bookmark_in(turn, parts)
        if bookmark is None or "thread" not in bookmark.data:
            return None
        if bookmark.data["thread"] != self._thread_id:
            return {}
        # The result of a held call comes in a later round.
        later = [part.data["ids"] for part in turn.parts if isinstance(part, Opaque)]
        results = {slot: own for ids in later for slot, own in ids.items() if slot.startswith(RESULT)}
        return {**results, **bookmark.data["ids"]}
