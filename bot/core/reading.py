"""Builds up a turn from the events of one request."""

import time
from collections.abc import Mapping
from dataclasses import replace

from bot.core.live import LiveTurn
from bot.core.masking import MaskedStream, Masker
from bot.core.think_tags import ThinkTags, Withdraw
from bot.domain.calls import CallState, ToolCall
from bot.domain.errors import ProviderError
from bot.domain.history import Activity, Opaque, Text
from bot.domain.ids import new_id
from bot.domain.prompts import CallDelta, CallResult, Ending, Event, ReasoningDelta, TextDelta, Usage
from bot.domain.text import as_text, clean, clip, estimate_tokens, json_object

MAX_REPLY = 200_000  # characters of text and arguments in one response
MAX_CALLS = 100  # in one turn
MAX_PROVIDER_RESULT = 200_000


class Reading:
    """Everything that a model writes passes through here, so that secrets are masked before anything keeps them."""

    def __init__(self, live: LiveTurn, masker: Masker, tool_names: Mapping[str, str]) -> None:
        self.ending: Ending | None = None
        self._live, self._masker, self._tool_names = live, masker, tool_names
        self._first_part = len(live.turn.parts)
        self._tags, self._text = ThinkTags(), masker.stream()
        # A provider that paused may now send the results of calls from the request before.
        self._calls = {call.key: (call.id, masker.stream()) for call in live.turn.calls if not call.settled}
        self._began = time.monotonic()
        self._thinking_since: float | None = None
        self._reported_tokens = 0
        self._written = 0
        self._reasoned = 0

    def take(self, event: Event) -> bool:
        """True if the turn has to be stored now, because a tool has started or ended."""
        match event:
            case TextDelta():
                self._count(event.text)
                self._take_text(event.text)
            case ReasoningDelta():
                self._reasoned += estimate_tokens(event.text)
                self._think()
            case CallDelta():
                self._count(event.arguments)
                return self._take_call(event)
            case CallResult():
                self._take_result(event)
                return True
            case Opaque():
                self._take_text("", final=True)
                self._live.add(event)
            case Usage():
                self._reported_tokens = event.tokens
            case Ending():
                self.ending = event
        return False

    def close(self, prompt_tokens: int) -> None:
        """Let out what was held back, however the request ended."""
        live = self._live
        self._take_text("", final=True)
        self._stop_thinking()
        for call_id, arguments in self._calls.values():
            live.put(replace(live.call(call_id), arguments=self._whole(live.call(call_id), arguments)))
        written = "".join(
            part.text if isinstance(part, Text) else part.arguments
            for part in live.turn.parts[self._first_part :]
            if isinstance(part, Text | ToolCall)
        )
        produced = estimate_tokens(written) + self._reasoned
        tokens = self._reported_tokens or (produced and prompt_tokens + produced)
        live.turn = replace(live.turn, tokens=live.turn.tokens + tokens)

    def _whole(self, call: ToolCall, rest: MaskedStream) -> str:
        """A call's complete arguments. JSON's escapes may have hidden a secret from the stream."""
        text = call.arguments + rest.feed("", final=True)
        plain = as_text(json_object(text)) if "\\" in text else ""
        return masked if (masked := self._masker.mask(plain)) != plain else text

    def _count(self, text: str) -> None:
        self._written += len(text)
        if self._written > MAX_REPLY:
            raise ProviderError(f"The reply was too long: it passed the limit of {MAX_REPLY:,} characters.")

    def _take_text(self, text: str, *, final: bool = False) -> None:
        for piece in self._tags.feed(text, final=final):
            if isinstance(piece, TextDelta):
                self._stop_thinking()
                self._live.write(self._text.feed(piece.text))
            elif isinstance(piece, Withdraw):
                self._withdraw()
            else:
                self.take(piece)
        if final:
            self._live.write(self._text.feed("", final=True))

    def _withdraw(self) -> None:
        turn, self._text = self._live.turn, self._masker.stream()
        kept = (part for n, part in enumerate(turn.parts) if n < self._first_part or not isinstance(part, Text))
        self._live.turn = replace(turn, parts=tuple(kept))
        self._thinking_since = self._began

    def _think(self) -> None:
        if self._thinking_since is None:
            self._thinking_since = time.monotonic()
            self._live.set_activity(Activity.THINKING)

    def _stop_thinking(self) -> None:
        if self._thinking_since is not None:
            turn, seconds = self._live.turn, time.monotonic() - self._thinking_since
            self._live.turn = replace(turn, thought_seconds=turn.thought_seconds + seconds, activity=Activity.WORKING)
            self._thinking_since = None

    def _take_call(self, delta: CallDelta) -> bool:
        live, new = self._live, delta.key not in self._calls
        if new:
            if len(live.turn.calls) >= MAX_CALLS:
                raise ProviderError(f"The reply passed the limit of {MAX_CALLS} tool calls.")
            self._take_text("", final=True)
            self._stop_thinking()
            self._calls[delta.key] = (new_id(), self._masker.stream())
            live.add(ToolCall(self._calls[delta.key][0], "", clean(delta.key), started_at=time.time()))
        call_id, arguments = self._calls[delta.key]
        call = live.call(call_id)
        name = self._tool_names.get(delta.name) or self._masker.mask(clip(delta.name, 300)) or "unnamed"
        text = call.arguments + arguments.feed(delta.arguments)
        live.put(replace(call, name=name, arguments=text, by_provider=delta.by_provider))
        return new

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
                ended_at=time.time(),
            )
        )
