"""Reads the events of one AG-UI run."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from uuid import uuid4

from bot.backends.ag_ui.interrupts import Interrupt, interrupts_in
from bot.backends.ag_ui.messages import CALL, RESULT, TEXT
from bot.backends.ag_ui.results import result_events
from bot.backends.ag_ui.snapshots import Snapshots
from bot.backends.remote import agent_failure, as_json_block
from bot.domain.calls import ToolCall
from bot.domain.errors import ProviderError
from bot.domain.phrases import Phrase
from bot.domain.prompts import CallDelta, CallHeld, Event, ReasoningDelta, TextDelta, UsageReport
from bot.domain.text import Json, as_text, json_object
from bot.domain.tools import Tool, api_name
from bot.domain.turns import Turn
from bot.domain.usage import Usage


@dataclass
class _Call:
    """Holds what has arrived of one tool call of this run."""

    name: str
    arguments: str = ""
    has_result: bool = False


@dataclass
class _Text:
    """Holds what has arrived of one text message of this run, and the slot in which the next run sends it back."""

    slot: str
    text: str = ""


class RunReader:
    """Turns a run's events into the bot's, and collects the agent's ids for the bookmark.

    The agent's calls and the bot's look alike. A call is the bot's if it names an offered tool and gets no result.
    """

    def __init__(self, snapshots: Snapshots, tools: Sequence[Tool], waiting: Collection[ToolCall], turn: Turn) -> None:
        self._snapshots = snapshots
        self._offered = {api_name(tool.name) for tool in tools}
        # A call that waited in this turn has its card. One from the turn before gets a new card when it goes on.
        self._with_cards = {call.key: call for call in waiting if call in turn.calls}
        self._of_the_turn_before = {call.key: call for call in waiting if call not in turn.calls}
        self._ids: dict[str, str] = {}  # by slot
        self._calls: dict[str, _Call] = {}
        self._texts: dict[str, _Text] = {}  # by message id
        self._muted: set[str] = set()  # messages that are not the agent's own, or that a snapshot has already brought
        self._message_id = ""  # this and the next stand in where a chunk has no id
        self._key = ""
        self._writing = ""  # the message whose text came last, unless a call has come since
        self._of_langgraph: list[object] = []
        self._interrupts: list[Interrupt] = []

    def read(self, event: Json) -> Iterator[Event]:
        match event.get("type"):
            case "TEXT_MESSAGE_START" | "TEXT_MESSAGE_CONTENT" | "TEXT_MESSAGE_CHUNK":
                self._message_id = event.get("messageId") or self._message_id or str(uuid4())
                if event.get("role") not in (None, "assistant"):
                    self._muted.add(self._message_id)
                if self._message_id not in self._muted:
                    yield from self._write(self._message_id, as_text(event.get("delta")))
            case "REASONING_MESSAGE_CONTENT" | "REASONING_MESSAGE_CHUNK" | "THINKING_TEXT_MESSAGE_CONTENT":
                yield ReasoningDelta(as_text(event.get("delta")))
            case "TOOL_CALL_START" | "TOOL_CALL_ARGS" | "TOOL_CALL_CHUNK":
                self._key = event.get("toolCallId") or self._key
                name, arguments = as_text(event.get("toolCallName")), as_text(event.get("delta"))
                yield from self._call(self._key, name, arguments, event.get("parentMessageId"))
            case "TOOL_CALL_RESULT":
                yield from self._result(event, event.get("messageId"))
            case "MESSAGES_SNAPSHOT":
                yield from self._snapshot(event["messages"])
            case "CUSTOM" if event.get("name") == "on_interrupt":
                self._of_langgraph.append(event.get("value"))
            case "RUN_ERROR":
                yield from _usage_in(event)
                raise agent_failure(event.get("message"))
            case "RUN_FINISHED":
                yield from _usage_in(event)
                yield from self._finish(event)
            case _:
                pass  # state, steps, raw events, and types that are newer than this code

    def bookmark(self) -> Json:
        interrupts = [interrupt.stored() for interrupt in self._interrupts]
        return {"ids": self._ids, "dropped": sorted(self._snapshots.dropped), "interrupts": interrupts}

    def _write(self, message_id: str, text: str) -> Iterator[Event]:
        if not text:
            return
        slot = f"{TEXT}{len(self._calls)}"
        self._ids.setdefault(slot, message_id)
        self._texts.setdefault(message_id, _Text(slot)).text += text
        yield TextDelta(text if self._writing in ("", message_id) else f"\n\n{text}")
        self._writing = message_id

    def _call(self, key: str, name: str, arguments: str, parent_id: str | None) -> Iterator[Event]:
        if key in self._with_cards:  # some agents announce a held call again
            return
        if key not in self._calls:
            self._calls[key] = _Call(name)
            self._ids[CALL + key] = parent_id or self._writing or str(uuid4())
            self._writing = ""
        call = self._calls[key]
        if not call.has_result:
            call.arguments += arguments
            yield CallDelta(key, call.name, arguments, by_provider=call.name not in self._offered)

    def _result(self, result: Json, message_id: str | None) -> Iterator[Event]:
        key = result["toolCallId"]
        if key not in self._calls and (earlier := self._of_the_turn_before.get(key)):
            yield from self._call(key, earlier.name, earlier.arguments, None)
        if message_id:
            self._ids[RESULT + key] = message_id
        if held := self._with_cards.pop(key, None):
            is_awaited = not held.settled  # a denied call keeps the moderator's reason
        elif call := self._calls.get(key):
            is_awaited = not call.has_result
            call.has_result = True
        else:
            is_awaited = False
        if is_awaited:
            yield from result_events(key, result.get("content"), as_text(result.get("error")))

    def _snapshot(self, messages: Sequence[Json]) -> Iterator[Event]:
        """Show what is only in the snapshot, and adopt the snapshot's ids for what was streamed under others."""
        for message in self._snapshots.news_in(messages):
            if message["role"] == "tool":
                yield from self._result(message, message["id"])
            elif message["role"] == "assistant":
                yield from self._message(message)
        for message in messages:
            slots = (CALL + call["id"] for call in message.get("toolCalls") or ())
            self._ids |= {slot: message["id"] for slot in slots if slot in self._ids}
        self._snapshots.note_dropped(messages, self._ids.values())

    def _message(self, message: Json) -> Iterator[Event]:
        text = as_text(message.get("content"))
        if text.strip() and message["id"] not in self._texts:
            same = [streamed for streamed in self._texts.values() if streamed.text.strip() == text.strip()]
            if same:
                self._ids[same[-1].slot] = message["id"]
            else:
                self._muted.add(message["id"])
                yield from self._write(message["id"], text)
        for call in message.get("toolCalls") or ():
            if call["id"] not in self._calls:
                function = call["function"]
                yield from self._call(call["id"], function["name"], as_text(function["arguments"]), message["id"])

    def _finish(self, event: Json) -> Iterator[Event]:
        outcome = event.get("outcome") or {}
        if outcome.get("type") == "cancelled":
            raise ProviderError(Phrase("The agent cancelled its work on this."))
        open_calls = {
            key: {"name": call.name, "args": json_object(call.arguments or "{}")}
            for key, call in self._calls.items()
            if not call.has_result
        }
        self._interrupts = interrupts_in(outcome, self._of_langgraph, open_calls)
        for interrupt in self._interrupts:
            if not any(interrupt.question in streamed.text for streamed in self._texts.values()):
                yield from self._write(str(uuid4()), interrupt.question)
            for key in interrupt.calls:
                if key not in open_calls:
                    raise ProviderError(
                        Phrase("The agent wants approval for a call that it has not shown, so none was given.")
                    )
                yield CallHeld(key)
        if not (self._texts or self._calls or self._interrupts) and (result := event.get("result")):
            yield TextDelta(result if isinstance(result, str) else as_json_block(result))


def _usage_in(event: Json) -> Iterator[UsageReport]:
    """Add up the tokens of all the agent's models, so that the agent's one `price` applies to them."""

    def total(name: str) -> int:
        return sum(max(0, int(entry.get(name) or 0)) for entry in event.get("usage") or ())

    cache_read, cache_write = total("cachedInputTokens"), total("cacheWriteInputTokens")
    fresh = max(0, total("inputTokens") - cache_read - cache_write)
    usage = Usage(fresh, cache_read, cache_write, total("outputTokens"))
    if usage.total:
        yield UsageReport(usage)
