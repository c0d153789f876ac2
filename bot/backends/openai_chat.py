"""Chat Completions, as OpenAI and the many compatible servers speak it."""

from collections.abc import Iterator

from bot.backends.assembly import CallAssembler
from bot.backends.chat_format import chat_messages, chat_tools
from bot.backends.dialect import Dialect, parse
from bot.backends.failures import stream_failure
from bot.domain.history import Opaque
from bot.domain.prompts import Ending, Event, Prompt, ReasoningDelta, TextDelta, Usage
from bot.domain.text import Json, as_text

_ENDINGS = {"length": Ending.LENGTH, "model_length": Ending.LENGTH, "content_filter": Ending.REFUSAL}


class OpenAIChat(Dialect):
    path = "/chat/completions"

    def __init__(self, prompt: Prompt) -> None:
        super().__init__(prompt)
        self._calls = CallAssembler()
        # What some providers want back in a tool loop: DeepSeek, OpenRouter and Gemini, in this order.
        self._reasoning: list[str] = []
        self._details: dict[tuple[object, object], Json] = {}
        self._call_extras: dict[str, Json] = {}

    def request(self) -> Json:
        """Nothing optional is sent, because Mistral refuses fields that it does not know."""
        prompt = self.prompt
        body: Json = {"model": prompt.model, "messages": chat_messages(prompt), "stream": prompt.agent.stream}
        if prompt.agent.stream and "mistral.ai" not in prompt.agent.provider.base_url:  # which reports usage unasked
            body["stream_options"] = {"include_usage": True}
        built_in = [{"type": tool} if isinstance(tool, str) else tool for tool in prompt.server_tools]
        return body | ({"tools": chat_tools(prompt) + built_in} if prompt.tools or built_in else {})

    def read(self, frame: str) -> Iterator[Event]:
        if frame == "[DONE]":
            self.complete = self.over = True
            return iter(())
        return self._read_chunk(parse(frame), "delta")

    def read_whole(self, body: Json) -> Iterator[Event]:
        return self._read_chunk(body, "message")

    def finish(self) -> Iterator[Event]:
        if self._call_extras:  # there were calls
            kept = {"reasoning_content": "".join(self._reasoning), "reasoning_details": list(self._details.values())}
            message = {name: value for name, value in kept.items() if value}
            if message or any(self._call_extras.values()):
                yield Opaque({"message": message, "calls": self._call_extras})

    def _read_chunk(self, chunk: Json, field: str) -> Iterator[Event]:
        if usage := chunk.get("usage") or chunk.get("x_groq", {}).get("usage"):
            parts = (usage.get("prompt_tokens") or 0) + (usage.get("completion_tokens") or 0)
            yield Usage(max(parts, usage.get("total_tokens") or 0))
        if chunk.get("error") or chunk.get("object") == "error":
            raise stream_failure(chunk)
        for choice in (chunk.get("choices") or ())[:1]:
            yield from self._read_delta(choice.get(field) or {})
            if reason := choice.get("finish_reason"):
                if reason == "error":
                    raise stream_failure(choice.get("error"))
                self.complete = True
                if reason in _ENDINGS:
                    yield _ENDINGS[reason]

    def _read_delta(self, delta: Json) -> Iterator[Event]:
        if thought := delta.get("reasoning_content"):
            self._reasoning.append(thought)
        for fragment in delta.get("reasoning_details") or ():
            self._merge_detail(fragment)
        if thought := thought or delta.get("reasoning"):
            yield ReasoningDelta(as_text(thought))

        content = delta.get("content") or delta.get("refusal")
        if isinstance(content, str):
            yield TextDelta(content)
        elif content:  # Mistral's list of parts
            for part in content:
                if part.get("type") == "thinking":
                    yield ReasoningDelta(as_text(part.get("thinking")))
                elif part.get("text"):
                    yield TextDelta(part["text"])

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
