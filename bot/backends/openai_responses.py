"""OpenAI's Responses API, used statelessly: nothing is stored at the provider."""

from collections.abc import Iterator

from bot.backends.dialect import Dialect, parse
from bot.backends.failures import stream_failure
from bot.backends.replay import Said, Step, data_url, replay
from bot.domain.history import Opaque, Text
from bot.domain.prompts import CallDelta, CallResult, Ending, Event, Prompt, ReasoningDelta, TextDelta, Usage
from bot.domain.text import Json, as_text
from bot.domain.tools import wire_name

# What a built-in tool needs besides its type, and what has to be asked for to see its result.
_BUILT_IN: dict[str, Json] = {"code_interpreter": {"container": {"type": "auto"}}}
_RESULTS = {
    "web_search": "web_search_call.action.sources",
    "code_interpreter": "code_interpreter_call.outputs",
    "file_search": "file_search_call.results",
}


class OpenAIResponses(Dialect):
    path = "/responses"

    def __init__(self, prompt: Prompt) -> None:
        super().__init__(prompt)
        self._calls: dict[object, CallDelta] = {}  # by item id
        self._streamed: set[str] = set()  # the keys of calls whose arguments came in deltas
        self._has_text = False
        self._in_text = False
        self._gap = ""

    def request(self) -> Json:
        prompt = self.prompt
        tools = [
            {"type": "function", "name": wire_name(tool.name), "description": tool.description}
            | {"parameters": tool.schema, "strict": False}
            for tool in prompt.tools
        ]
        built_in = [{"type": t} | _BUILT_IN.get(t, {}) if isinstance(t, str) else t for t in prompt.server_tools]
        results = [_RESULTS[tool["type"]] for tool in built_in if tool.get("type") in _RESULTS]
        return {
            "model": prompt.model,
            "instructions": prompt.system,
            "input": [wire for item in replay(prompt) for wire in _items(item)],
            "stream": prompt.agent.stream,
            "store": False,
            "include": ["reasoning.encrypted_content", *results],
        } | ({"tools": [*tools, *built_in]} if tools or built_in else {})

    def read(self, frame: str) -> Iterator[Event]:
        event = {} if frame == "[DONE]" else parse(frame)
        match event.get("type", "").removeprefix("response."):
            case "output_text.delta" | "refusal.delta":
                yield from self._text(event["delta"])
            case "reasoning_text.delta" | "reasoning_summary_text.delta":
                yield ReasoningDelta(event["delta"])
            case "output_item.added":
                yield from self._start(event["item"])
            case "function_call_arguments.delta":
                call = self._calls.get(event.get("item_id")) or list(self._calls.values())[-1]
                self._streamed.add(call.key)
                yield CallDelta(call.key, call.name, event["delta"])
            case "output_item.done":
                yield from self._end(event["item"])
            case "completed" | "incomplete" | "failed":
                yield from self._conclude(event["response"])
            case "error":
                raise stream_failure(event)
            case "" if event.get("error"):
                raise stream_failure(event)

    def read_whole(self, body: Json) -> Iterator[Event]:
        for item in body.get("output") or ():
            yield from self._start(item)
            yield from self._end(item)
        yield from self._conclude(body)

    def _text(self, text: str) -> Iterator[Event]:
        if text:
            yield TextDelta(self._gap + text)
            self._has_text, self._in_text, self._gap = True, True, ""

    def _start(self, item: Json) -> Iterator[Event]:
        kind = item["type"]
        if kind == "message":
            self._has_text, self._gap = False, "\n\n" if self._in_text else ""
        elif kind == "reasoning":
            yield ReasoningDelta("")
        elif kind.endswith("_call"):
            ours, self._in_text = kind == "function_call", False
            key, name = item.get("call_id") or item["id"], item.get("name") or kind.removesuffix("_call")
            call = self._calls[item.get("id") or key] = CallDelta(key, name, by_provider=not ours)
            yield call

    def _end(self, item: Json) -> Iterator[Event]:
        kind = item["type"]
        if kind == "message" and not self._has_text:
            yield from self._text("".join(part.get("text") or part.get("refusal") or "" for part in item["content"]))
        elif kind == "reasoning" and (item.get("encrypted_content") or item.get("content")):
            yield Opaque(item)
        elif kind == "function_call" and item["call_id"] not in self._streamed:
            yield CallDelta(item["call_id"], item["name"], item.get("arguments") or "")
        elif kind.endswith("_call") and kind != "function_call":
            key, name = item.get("call_id") or item["id"], item.get("name") or kind.removesuffix("_call")
            query, result = _query_and_result(item)
            yield CallDelta(key, name, query, by_provider=True)
            yield CallResult(key, result, failed=item.get("status") == "failed" or bool(item.get("error")))
            yield Opaque(item, key)

    def _conclude(self, response: Json) -> Iterator[Event]:
        if usage := response.get("usage"):
            yield Usage((usage.get("input_tokens") or 0) + (usage.get("output_tokens") or 0))
        if response.get("error") or response.get("status") == "failed":
            raise stream_failure(response.get("error"))
        if reason := (response.get("incomplete_details") or {}).get("reason"):
            yield Ending.REFUSAL if reason == "content_filter" else Ending.LENGTH
        self.complete = self.over = True


def _query_and_result(item: Json) -> tuple[str, str]:
    action = dict(item.get("action") or {})
    sources = [source.get("url") or as_text(source) for source in action.pop("sources", None) or ()]
    action.pop("type", None)
    query = item.get("arguments") or action or {name: item[name] for name in ("code", "queries") if item.get(name)}
    outputs = [
        out.get("logs") or out.get("text") or as_text(out) for out in item.get("outputs") or item.get("results") or ()
    ]
    result = item.get("error") or item.get("output") or "\n".join(sources + outputs) or item.get("status")
    return as_text(query), as_text(result)


def _items(item: Said | Step) -> Iterator[Json]:
    if isinstance(item, Said):
        images = [{"type": "input_image", "image_url": data_url(image)} for image in item.images]
        yield {"role": "user", "content": [{"type": "input_text", "text": item.text}, *images] if images else item.text}
        return
    for part in item.parts:
        if isinstance(part, Opaque):
            yield part.data
        elif isinstance(part, Text):
            yield {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": part.text}]}
        else:
            yield {"type": "function_call", "call_id": part.key, "name": part.name, "arguments": part.arguments}
    for call in item.calls:
        yield {"type": "function_call_output", "call_id": call.key, "output": call.result}
