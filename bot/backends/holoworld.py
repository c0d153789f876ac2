"""Implements the dialect for the Holoworld Chat API, whose agents bring their own persona, model and tools."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from bot.backends.assembly import CallAssembler
from bot.backends.dialect import Dialect, parse
from bot.backends.failures import stream_failure
from bot.backends.framing import ObjectFraming
from bot.domain.agents import Provider
from bot.domain.calls import ToolCall
from bot.domain.history import Message
from bot.domain.ids import time_of
from bot.domain.members import Member
from bot.domain.prompts import CallDelta, Cause, Ending, Event, Prompt, TextDelta
from bot.domain.text import Json, as_text, iso_time
from bot.domain.turns import Break, Opaque, Part, Text, Turn

_WHOLE = ("", "end_turn", "tool_use", "tool_calls", "stop", "stop_sequence")
_CAUSES = {
    "max_tokens": Cause.LENGTH,
    "length": Cause.LENGTH,
    "refusal": Cause.REFUSAL,
    "content_filter": Cause.REFUSAL,
}


class Holoworld(Dialect):
    """Builds a Holoworld request, and reads its response.

    The request has the history, but no system prompt or tools.
    """

    path = "/api/chat"
    framing = ObjectFraming
    models_path = ""

    def __init__(self, prompt: Prompt) -> None:
        super().__init__(prompt)
        self._calls = CallAssembler()
        self._in_text = False
        self._gap = ""

    @staticmethod
    def headers(provider: Provider) -> dict[str, str]:
        return {"x-api-key": provider.api_key} if provider.api_key else {}

    def request(self) -> Json:
        *earlier, turn = self.prompt.history
        assert isinstance(turn, Turn)
        said = [entry for entry in earlier if isinstance(entry, Message) and entry.id]  # a summary has no id
        # The API has one `username`, so names go into the text once several people speak.
        words = _named if len({message.author.id for message in said} | {turn.asker.id}) > 1 else _unnamed
        history: list[Json] = []
        for entry in earlier:
            if isinstance(entry, Turn):
                history += _answers(entry)
            elif entry.id and entry.turn_id != turn.id:
                history.append({"speaker": "Human", "content": words(entry), "sentAt": iso_time(time_of(entry.id))})
        return {
            "agentId": self.prompt.agent.agent_id,
            "username": turn.asker.name,
            "input": "\n\n".join(words(message) for message in said if message.turn_id == turn.id),
            "chatHistory": history,
        }

    def read(self, frame: str) -> Iterator[Event]:
        chunk = parse(frame)
        match chunk.get("type"):
            case "start":
                self._gap = "\n\n" if self._in_text else ""
                self.complete = False
            case "content" if text := as_text(chunk.get("content")):
                yield TextDelta(self._gap + text)
                self._in_text = True
                self._gap = ""
                self.complete = False
            case "tool_call":
                self._in_text = False
                self._gap = ""
                self.complete = False
                delta = self._calls.fragment(chunk.get("id"), chunk.get("index"), chunk.get("name"), chunk.get("args"))
                yield replace(delta, by_provider=True)
            case "tool_result":
                content = chunk.get("content", chunk.get("data"))
                for event in self._calls.result(chunk.get("id"), chunk.get("name"), content, chunk.get("index")):
                    yield replace(event, by_provider=True) if isinstance(event, CallDelta) else event
            case "completion":
                self.complete = chunk.get("reason") in ("end_turn", "max_tokens")
                reason = as_text(chunk.get("reason"))
                if reason not in _WHOLE:
                    yield Ending(_CAUSES[reason]) if reason in _CAUSES else Ending(Cause.BROKEN_OFF, reason)
            case "end":
                self.complete = self.over = True
            case "error":
                raise stream_failure(chunk.get("message") or chunk.get("content") or chunk.get("data"))
            case None if chunk.get("error"):
                raise stream_failure(chunk)
            case _:
                pass  # `unknown`, and types that are newer than this code


def _named(message: Message) -> str:
    return message.spoken


def _unnamed(message: Message) -> str:
    return replace(message, author=Member(message.author.id, "")).spoken


def _goes_back(part: Part) -> bool:
    match part:
        case Text():
            return bool(part.text.strip())
        case ToolCall():
            return True
        case Opaque() | Break():
            return False


def _answers(turn: Turn) -> Iterator[Json]:
    sent = {"speaker": "AI", "sentAt": iso_time(time_of(turn.id))}
    for _, group in groupby(filter(_goes_back, turn.parts), type):
        run = replace(turn, parts=tuple(group))
        calls = [{"name": call.name, "query": call.arguments, "content": call.result} for call in run.calls]
        yield sent | {"content": run.text} | ({"toolCalls": calls, "isToolCall": True} if calls else {})
