"""Anthropic's Messages API."""

import base64
import json
from collections.abc import Iterator

from bot.backends.dialect import Dialect, parse
from bot.backends.failures import stream_failure
from bot.backends.replay import Said, Step, replay
from bot.domain.agents import Provider
from bot.domain.calls import CallState, File, ToolCall
from bot.domain.history import Opaque, Text
from bot.domain.prompts import CallDelta, CallResult, Ending, Event, Prompt, ReasoningDelta, TextDelta, Usage
from bot.domain.text import Json, as_text, json_object
from bot.domain.tools import wire_name

_BUILT_IN = {
    "web_search": "web_search_20250305",
    "web_fetch": "web_fetch_20250910",
    "code_execution": "code_execution_20250825",
}
_ENDINGS = {
    "max_tokens": Ending.LENGTH,
    "model_context_window_exceeded": Ending.LENGTH,
    "refusal": Ending.REFUSAL,
    "pause_turn": Ending.PAUSE,
}
_COUNTED = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")


class Anthropic(Dialect):
    path = "/messages"
    models_path = "/models?limit=1000"

    def __init__(self, prompt: Prompt) -> None:
        super().__init__(prompt)
        self._blocks: dict[int, Json] = {}
        self._inputs: dict[int, list[str]] = {}
        self._usage: dict[str, int] = {}

    @staticmethod
    def headers(provider: Provider) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": provider.api_key} if provider.api_key else {})

    def request(self) -> Json:
        prompt = self.prompt
        tools = [
            {"name": wire_name(t.name), "description": t.description, "input_schema": t.schema} for t in prompt.tools
        ]
        tools += [{"type": _BUILT_IN.get(t, t), "name": t} if isinstance(t, str) else t for t in prompt.server_tools]
        return {
            "model": prompt.model,
            "max_tokens": 8192,
            "system": prompt.system,
            "messages": _messages(prompt, native_calls=bool(tools)),
            "stream": prompt.agent.stream,
            "cache_control": {"type": "ephemeral"},
        } | ({"tools": tools} if tools else {})

    def read(self, frame: str) -> Iterator[Event]:
        event = parse(frame)
        match event.get("type"):
            case "content_block_delta":
                yield from self._continue(event["index"], event["delta"])
            case "content_block_start":
                yield from self._start(event["index"], event["content_block"])
            case "content_block_stop":
                yield from self._stop(event["index"])
            case "message_start":
                self._count(event["message"].get("usage"))
            case "message_delta":
                yield from self._conclude(event["delta"].get("stop_reason"), event.get("usage"))
            case "message_stop":
                self.complete = self.over = True
            case "error":
                raise stream_failure(event)

    def read_whole(self, body: Json) -> Iterator[Event]:
        if "content" not in body:
            raise stream_failure(body)
        for index, block in enumerate(body["content"]):
            yield from self._start(index, block)
            yield from self._stop(index)
        yield from self._conclude(body.get("stop_reason"), body.get("usage"))

    def _start(self, index: int, block: Json) -> Iterator[Event]:
        self._blocks[index], self._inputs[index] = block, []
        if block["type"] == "text" and block.get("text"):
            yield TextDelta(block["text"])
        elif block["type"].endswith("thinking"):
            yield ReasoningDelta(block.get("thinking", ""))
        elif block["type"].endswith("tool_use"):
            yield _call(block, "")

    def _continue(self, index: int, delta: Json) -> Iterator[Event]:
        match delta["type"]:
            case "text_delta":
                yield TextDelta(delta["text"])
            case "thinking_delta":
                self._inputs[index].append(delta["thinking"])
                yield ReasoningDelta(delta["thinking"])
            case "signature_delta":
                self._blocks[index]["signature"] = self._blocks[index].get("signature", "") + delta["signature"]
            case "input_json_delta":
                self._inputs[index].append(delta["partial_json"])
                yield _call(self._blocks[index], delta["partial_json"])

    def _stop(self, index: int) -> Iterator[Event]:
        block, streamed = self._blocks.pop(index, {"type": ""}), "".join(self._inputs.pop(index, ()))
        kind = block["type"]
        if kind == "thinking":
            yield Opaque(block | {"thinking": block.get("thinking", "") + streamed})
        elif kind == "redacted_thinking":
            yield Opaque(block)
        elif kind.endswith("tool_use"):
            if block.get("input") and not streamed:
                yield _call(block, as_text(block["input"]))
            if kind != "tool_use":
                yield Opaque(block | {"input": json_object(streamed) or block.get("input") or {}}, block["id"])
        elif kind.endswith("tool_result"):
            content = block.get("content")
            failed = block.get("is_error") or (isinstance(content, dict) and "error_code" in content)
            yield CallResult(block["tool_use_id"], _readable(content), bool(failed))
            yield Opaque(block, block["tool_use_id"])

    def _count(self, usage: Json | None) -> None:
        self._usage |= {name: count for name in _COUNTED if (count := (usage or {}).get(name))}

    def _conclude(self, reason: str | None, usage: Json | None) -> Iterator[Event]:
        self._count(usage)
        self.complete = bool(reason)
        yield Usage(sum(self._usage.values()))
        if reason == "schema_enforcement_failed":
            raise stream_failure("the model's output did not fit the required schema.")
        if reason in _ENDINGS:
            yield _ENDINGS[reason]


def _call(block: Json, arguments: str) -> CallDelta:
    return CallDelta(block["id"], block["name"], arguments, by_provider=block["type"] != "tool_use")


def _readable(content: object) -> str:
    """A server tool's result without its encrypted and binary fields."""
    if isinstance(content, list):
        return "\n".join(map(_readable, content))
    if not isinstance(content, dict) or content.get("type") == "base64":
        return "" if isinstance(content, dict) else as_text(content)
    fields = ("error_code", "title", "url", "text", "stdout", "stderr", "content", "source", "data")
    return "\n".join(filter(None, (_readable(content.get(name)) for name in fields)))


def _messages(prompt: Prompt, *, native_calls: bool) -> list[Json]:
    messages: list[Json] = []

    def add(role: str, blocks: list[Json]) -> None:
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": role, "content": blocks})

    for item in replay(prompt):
        if isinstance(item, Said):
            add("user", [*map(_image, item.images), {"type": "text", "text": item.text}])
        else:
            add("assistant", _assistant_blocks(item, native_calls))
            add("user", [_result_block(call, native_calls) for call in item.calls])
    return [message | {"content": _plainest(message["content"])} for message in messages]


def _plainest(blocks: list[Json]) -> str | list[Json]:
    """Lone text goes as a string, since some chat templates of local servers drop the text of a list."""
    return blocks[0]["text"] if [block["type"] for block in blocks] == ["text"] else blocks


def _image(image: File) -> Json:
    source = {"type": "base64", "media_type": image.media_type, "data": base64.b64encode(image.data).decode()}
    return {"type": "image", "source": source}


def _assistant_blocks(step: Step, native_calls: bool) -> list[Json]:
    blocks: list[Json] = []
    for part in step.parts:
        if isinstance(part, Opaque):
            blocks.append(part.data)
        elif isinstance(part, Text):
            blocks.append({"type": "text", "text": part.text})
        elif native_calls:
            blocks.append({"type": "tool_use", "id": part.key, "name": part.name, "input": json.loads(part.arguments)})
        else:  # a request that defines no tools may not hold tool blocks
            blocks.append({"type": "text", "text": f"[called the tool {part.name} with {part.arguments}]"})
    return blocks


def _result_block(call: ToolCall, native_calls: bool) -> Json:
    if not native_calls:
        return {"type": "text", "text": f"[the tool {call.name} returned: {call.result}]"}
    failed = {} if call.state is CallState.DONE else {"is_error": True}
    return {"type": "tool_result", "tool_use_id": call.key, "content": call.result} | failed
