"""Implements the dialect for Chat Completions, as OpenAI and the many compatible servers speak it."""

from collections.abc import Iterator

from pydantic_core import from_json

from bot.backends.assembly import CallAssembler
from bot.backends.chat_extras import ChatExtras
from bot.backends.chat_format import chat_messages, chat_tools
from bot.backends.dialect import Dialect, parse
from bot.backends.failures import stream_failure
from bot.backends.openai_usage import usage_report
from bot.domain.calls import ToolCall
from bot.domain.prompts import Cause, Ending, Event, Prompt, ReasoningDelta, TextDelta
from bot.domain.text import Json, as_text
from bot.domain.turns import Opaque

# Servers have many words for being done. Any other means that the answer was broken off.
_WHOLE = (
    *("stop", "stop_sequence", "end", "end_turn", "eos", "eos_token", "complete", "completed", "finished", "done"),
    *("normal", "null", "none", "tool_calls", "tool_call", "tool_use", "function_call"),
)
_LENGTH = ("length", "model_length", "max_tokens", "max_output_tokens", "model_context_window_exceeded")
_REFUSAL = ("content_filter", "refusal", "safety", "sensitive", "recitation", "prohibited_content", "blocklist")
_EXTRAS = ("usage", "x_groq", "error", "citations", "search_results")  # what a chunk may hold beside its choices


class OpenAIChat(Dialect):
    """Builds a Chat Completions request, and reads its response.

    The request has only what every compatible server takes, while the reader accepts what any of them may send.
    """

    path = "/chat/completions"

    def __init__(self, prompt: Prompt) -> None:
        super().__init__(prompt)
        self._calls = CallAssembler()
        self._extras = ChatExtras()
        self._refused = False
        # What some providers want back in a tool loop: DeepSeek, OpenRouter and Gemini, in this order.
        self._reasoning: list[str] = []
        self._details: dict[tuple[object, object], Json] = {}
        self._call_extras: dict[str, Json] = {}

    def request(self) -> Json:
        """Build the request with no optional fields, because Mistral refuses fields that it does not know."""
        prompt = self.prompt
        body: Json = {"model": prompt.model, "messages": chat_messages(prompt), "stream": prompt.agent.stream}
        if prompt.agent.stream and "mistral.ai" not in prompt.agent.provider.base_url:  # which reports usage unasked
            body["stream_options"] = {"include_usage": True}
        built_in = [{"type": tool} if isinstance(tool, str) else tool for tool in prompt.server_tools]
        return body | ({"tools": chat_tools(prompt) + built_in} if prompt.tools or built_in else {})

    def plain_text(self, frame: str) -> str:
        try:
            chunk = from_json(frame)
            choice = chunk["choices"][0]
            text = choice["delta"]["content"]
        except (ValueError, LookupError, TypeError):
            return ""
        is_plain = len(choice["delta"]) == 1 and not choice.get("finish_reason") and not any(map(chunk.get, _EXTRAS))
        return text if is_plain and isinstance(text, str) else ""

    def read(self, frame: str) -> Iterator[Event]:
        if frame == "[DONE]":
            self.complete = self.over = True
            return iter(())
        return self._read_chunk(parse(frame), "delta")

    def read_whole(self, body: Json) -> Iterator[Event]:
        return self._read_chunk(body, "message")

    def finish(self) -> Iterator[Event]:
        if self._refused and self._call_extras:
            yield Ending(Cause.REFUSAL)
        called_before = any(isinstance(part, ToolCall) and not part.by_provider for part in self.earlier_parts)
        if not (self._call_extras or called_before):  # only a turn with calls needs its reasoning back
            return
        message: Json = {}
        if self._reasoning:
            message["reasoning_content"] = "".join(self._reasoning)
        if self._details:
            message["reasoning_details"] = list(self._details.values())
        if message or any(self._call_extras.values()):
            yield Opaque({"message": message, "calls": self._call_extras})

    def _read_chunk(self, chunk: Json, field: str) -> Iterator[Event]:
        groq = chunk.get("x_groq") or {}
        if usage := chunk.get("usage") or groq.get("usage"):
            total = usage.get("total_tokens") or 0  # some providers count reasoning there alone
            yield usage_report(usage, "prompt_tokens", "completion_tokens", at_least=total)
        if chunk.get("error") or chunk.get("object") == "error":
            raise stream_failure(chunk)
        if "citations" in chunk or "search_results" in chunk:
            yield from self._extras.read_chunk(chunk)
        for choice in (chunk.get("choices") or ())[:1]:
            yield from self._read_delta(choice.get(field) or {})
            if choice.get("finish_reason"):
                yield from self._conclude(choice)
        if groq.get("error"):
            raise stream_failure(groq["error"])

    def _conclude(self, choice: Json) -> Iterator[Event]:
        reason = as_text(choice["finish_reason"])
        if reason == "error":
            raise stream_failure(choice.get("error") or choice.get("native_finish_reason"))
        self.complete = True
        # Gemini adds its own word after a colon, and OpenRouter passes on the one that it was given.
        words = {reason.partition(":")[0].lower(), as_text(choice.get("native_finish_reason")).lower()}
        if not words.isdisjoint(_LENGTH):
            yield Ending(Cause.LENGTH)
        elif not words.isdisjoint(_REFUSAL):
            yield Ending(Cause.REFUSAL)
        elif reason.lower() not in _WHOLE:
            yield Ending(Cause.BROKEN_OFF, reason)

    def _read_content(self, content: str | list[Json]) -> Iterator[Event]:
        if isinstance(content, str):
            yield TextDelta(content)
            return
        for part in content:
            if part.get("type") == "thinking":  # Mistral's
                yield ReasoningDelta(as_text(part.get("thinking")))
            elif part.get("type") == "image_url":
                yield from self._extras.read_picture(part)
            elif part.get("text"):
                yield TextDelta(part["text"])

    def _read_delta(self, delta: Json) -> Iterator[Event]:
        thought = delta.get("reasoning_content")
        if isinstance(thought, str):
            self._reasoning.append(thought)
        for fragment in delta.get("reasoning_details") or ():
            self._merge_detail(fragment)
        if thought := thought or delta.get("reasoning"):
            yield ReasoningDelta(as_text(thought))

        for tool in delta.get("executed_tools") or ():
            yield from self._extras.read_executed(tool)
        if delta.get("refusal"):
            self._refused = True
        if content := delta.get("content") or delta.get("refusal"):
            yield from self._read_content(content)
        if "annotations" in delta or "images" in delta:
            yield from self._extras.read_delta(delta)

        for call in delta.get("tool_calls") or ():
            function = call.get("function") or {}
            event = self._calls.fragment(
                call.get("id"), call.get("index"), function.get("name"), function.get("arguments")
            )
            extras = self._call_extras.setdefault(event.key, {})
            if call.get("extra_content"):
                extras["extra_content"] = call["extra_content"]
            yield event

    def _merge_detail(self, fragment: Json) -> None:
        detail = self._details.setdefault((fragment.get("type"), fragment.get("id") or fragment.get("index")), {})
        for name, value in fragment.items():
            if name in ("text", "summary") and value:
                detail[name] = (detail.get(name) or "") + value
            elif value or name not in detail:
                detail[name] = value
