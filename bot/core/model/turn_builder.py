"""Builds up a turn from the events of one request."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import assert_never

from bot.core.live import LiveTurn
from bot.core.masking import MaskedStream, Masker
from bot.core.model.answer_text import AnswerText
from bot.core.model.made_files import MadeFiles
from bot.core.model.metering import Meter
from bot.core.model.think_tags import Piece, Withdraw
from bot.core.model.written_calls import calls_in
from bot.domain import clock
from bot.domain.answers import linked_files
from bot.domain.calls import CallState, ToolCall
from bot.domain.errors import ProviderError
from bot.domain.ids import new_id
from bot.domain.phrases import Phrase
from bot.domain.prompts import (
    BlockEnd,
    CallDelta,
    CallHeld,
    CallResult,
    Cited,
    Ending,
    Event,
    FileLost,
    FileMade,
    FilesPending,
    ReasoningDelta,
    SourcesOffered,
    TextDelta,
    TextRetracted,
    UsageReport,
)
from bot.domain.text import as_text, clean, clip, estimate_tokens, json_object, json_value
from bot.domain.tools import Tool, api_name
from bot.domain.turns import Activity, Opaque, Part, Text

MAX_REPLY = 200_000  # characters of text and arguments in one response
MAX_CALLS = 100  # in one turn
MAX_PROVIDER_RESULT = 200_000


class TurnBuilder:
    """Applies the events of one response to the live turn.

    Everything that a model writes passes through here, so that secrets are masked before anything stores them.
    """

    def __init__(self, live: LiveTurn, masker: Masker, tools: Sequence[Tool], prompt_tokens: int) -> None:
        self.ending: Ending | None = None
        self.meter = Meter(live.turn.model, prompt_tokens)
        self._live = live
        self._masker = masker
        self._tools = {api_name(tool.name): tool for tool in tools}
        self._first_part = len(live.turn.parts)
        self._text = AnswerText(live, masker)
        self._files = MadeFiles(live, masker)
        # A provider that paused may now send the results of calls from the request before.
        self._calls = {call.key: (call.id, masker.stream()) for call in live.turn.calls if not call.settled}
        self._began = time.monotonic()
        self._thinking_since: float | None = None
        self._written = 0
        self._reasoned = 0

    @property
    def new_parts(self) -> tuple[Part, ...]:
        return self._live.turn.parts[self._first_part :]

    def take(self, event: Event) -> bool:
        """Applies one event to the turn.

        Returns True if the turn has to be stored now, as when a tool starts or ends.
        """
        match event:
            case TextDelta():
                self._count(event.text)
                self._follow(self._text.write(event.text))
            case TextRetracted():
                self._written -= self._text.retract()
            case ReasoningDelta():
                self._think(event.text)
            case BlockEnd():
                self._text.end_block(event)
            case Cited():
                self._text.cite(event)
            case SourcesOffered():
                self._text.offered = event.sources
            case CallDelta():
                self._count(event.arguments)
                return self._take_call(event)
            case CallResult():
                self._take_result(event)
                return True
            case CallHeld():
                held = self._live.call(self._calls[event.key][0])
                self._live.put(replace(held, state=CallState.WAITING, started_at=clock.now()))
            case FileMade():
                self._files.attach(self._maker_of(event), event.file, event.picture)
                return True
            case FileLost():
                self._files.lose(event.name, event.reason)
            case FilesPending():
                self._files.pending = event.names
            case Opaque():
                self._follow(self._text.flush())
                self._live.add(event)
            case UsageReport():
                self.meter.report = event
            case Ending():
                self.ending = event
            case _:
                assert_never(event)
        return False

    def close(self, *, complete: bool) -> None:
        """Writes out what was held back and counts the tokens. Call it however the request ended."""
        live = self._live
        self._follow(self._text.flush())
        self._stop_thinking()
        has_ended_normally = complete and self.ending is None
        if has_ended_normally:
            self._take_written_calls()
        self._text.release_suspected_call()
        if has_ended_normally:
            self._text.release_doubtful()
        self._text.cite_by_number()
        self._files.give_up_pending()
        if complete:
            self._files.expect(linked_files(live.turn.text))
        for call_id, arguments in self._calls.values():
            live.put(replace(live.call(call_id), arguments=self._whole(live.call(call_id), arguments)))
        live.spend(self.meter.total(self._output_tokens()))

    def withdraw(self) -> None:
        """Take the response out of the turn again. What it has cost stays."""
        self._live.turn = replace(self._live.turn, parts=self._live.turn.parts[: self._first_part])

    def _output_tokens(self) -> int:
        """Estimates the tokens of the response so far, including its reasoning."""
        texts = (part.text for part in self.new_parts if isinstance(part, Text))
        arguments = (part.arguments for part in self.new_parts if isinstance(part, ToolCall))
        return estimate_tokens("".join((*texts, *arguments))) + self._reasoned

    def _whole(self, call: ToolCall, rest: MaskedStream) -> str:
        """Returns a call's complete arguments, masked again, since JSON's escapes may have hidden a secret."""
        text = call.arguments + rest.feed("", final=True)
        inner = json_value(text) if text.lstrip().startswith('"') else None
        if isinstance(inner, str) and json_object(inner) is not None:  # some models encode them twice
            text = self._masker.mask(inner)
        plain = as_text(json_object(text)) if "\\" in text else ""
        masked = self._masker.mask(plain)
        return text if masked == plain else masked

    def _count(self, text: str) -> None:
        self._written += len(text)
        if self._written > MAX_REPLY:
            raise ProviderError(
                Phrase("The reply was too long: it passed the limit of {limit} characters.", {"limit": MAX_REPLY})
            )

    def _follow(self, pieces: Iterable[Piece]) -> None:
        for piece in pieces:
            match piece:
                case TextDelta():
                    self._stop_thinking()
                case ReasoningDelta():
                    self._think(piece.text)
                case Withdraw():
                    self._thinking_since = self._began

    def _think(self, thought: str) -> None:
        self._reasoned += estimate_tokens(thought)
        if self._thinking_since is None:
            self._thinking_since = time.monotonic()
            self._live.set_activity(Activity.THINKING)

    def _stop_thinking(self) -> None:
        if self._thinking_since is not None:
            turn = self._live.turn
            seconds = turn.thought_seconds + time.monotonic() - self._thinking_since
            self._live.turn = replace(turn, thought_seconds=seconds, activity=Activity.WORKING)
            self._thinking_since = None

    def _take_call(self, delta: CallDelta) -> bool:
        live = self._live
        is_new = delta.key not in self._calls
        if is_new:
            if len(live.turn.calls) >= MAX_CALLS:
                raise ProviderError(Phrase("The reply passed the limit of {limit} tool calls.", {"limit": MAX_CALLS}))
            self._text.release_suspected_call()
            self._follow(self._text.flush())
            self._stop_thinking()
            self._calls[delta.key] = (new_id(), self._masker.stream())
            live.add(ToolCall(self._calls[delta.key][0], "", clean(delta.key), started_at=clock.now()))
        call_id, arguments = self._calls[delta.key]
        call = live.call(call_id)
        tool = self._tools.get(delta.name)
        name = tool.name if tool else self._masker.mask(clip(delta.name, 300)) or "unnamed"
        if tool and not delta.by_provider:
            call = replace(call, quiet=tool.quiet, personal=tool.personal, reads_only=tool.reads_only)
        text = call.arguments + arguments.feed(delta.arguments)
        live.put(replace(call, name=name, arguments=text, by_provider=delta.by_provider))
        return is_new

    def _take_written_calls(self) -> None:
        """Turns a response that is nothing but tool calls, written as text, into real calls."""
        calls = calls_in(self._text.call_watch.held, self._tools)
        if any(call.name in self._tools for call in calls) and len(calls) + len(self._live.turn.calls) <= MAX_CALLS:
            self._text.call_watch.release()
            for call in calls:
                key = f"{new_id():09x}"[-9:]  # Mistral takes no other length
                self._take_call(CallDelta(key, clean(call.name), clean(call.arguments)))
        elif calls:
            self._live.remark(
                Phrase("The model wrote this as a call of a tool that it cannot use, so nothing was run.")
            )

    def _take_result(self, result: CallResult) -> None:
        if result.key not in self._calls:
            self._take_call(CallDelta(result.key, ""))
        call_id, arguments = self._calls[result.key]
        call = self._live.call(call_id)
        self._live.put(
            replace(
                call,
                arguments=self._whole(call, arguments),
                result=self._masker.mask(clip(result.text, MAX_PROVIDER_RESULT, "\n[cut]")),
                state=CallState.FAILED if result.failed else CallState.DONE,
                by_provider=True,
                ended_at=clock.now(),
            )
        )

    def _maker_of(self, made: FileMade) -> ToolCall:
        if made.key in self._calls:
            return self._live.call(self._calls[made.key][0])
        theirs = [call for call in self._live.turn.calls if call.by_provider and call.settled]
        if theirs:
            return theirs[-1]
        key = f"call_{new_id()}"  # it was made in an earlier turn, and needs a card in this one
        self._take_call(CallDelta(key, "file", by_provider=True))
        self._take_result(CallResult(key, ""))
        return self._live.turn.calls[-1]
