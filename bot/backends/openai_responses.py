"""Implements the dialect for OpenAI's Responses API. Requests are stateless, so nothing is stored at the provider."""

from collections.abc import Iterator
from typing import assert_never

from bot.backends import responses_tools as hosted
from bot.backends.dialect import Dialect, parse
from bot.backends.failures import stream_failure
from bot.backends.files import Download, path_of
from bot.backends.openai_usage import usage_report
from bot.backends.replay import AssistantMessage, UserMessage, data_url, pieces_of, replay
from bot.backends.schemas import portable
from bot.domain.calls import ToolCall
from bot.domain.prompts import (
    BlockEnd,
    CallDelta,
    Cause,
    Cited,
    Ending,
    Event,
    Prompt,
    ReasoningDelta,
    TextDelta,
)
from bot.domain.text import Json
from bot.domain.tools import api_name
from bot.domain.turns import Opaque, Text

# What a built-in tool needs besides its type, and what has to be asked for to see its result.
_BUILT_IN: dict[str, Json] = {
    "code_interpreter": {"container": {"type": "auto"}},
    "shell": {"environment": {"type": "container_auto"}},
}
_RESULTS = {
    "web_search": "web_search_call.action.sources",
    "code_interpreter": "code_interpreter_call.outputs",
    "file_search": "file_search_call.results",
}
_CAUSES = {"max_output_tokens": Cause.LENGTH, "max_tokens": Cause.LENGTH, "content_filter": Cause.REFUSAL}
_GAP = "\n\n"  # between two messages


class OpenAIResponses(Dialect):
    """Builds a Responses request, and reads its response item by item.

    The items of tools that the provider runs are left to `responses_tools`.
    """

    path = "/responses"

    def __init__(self, prompt: Prompt) -> None:
        super().__init__(prompt)
        self._calls: dict[object, CallDelta] = {}  # by item id
        self._streamed: set[str] = set()  # the keys of calls whose arguments came in deltas
        self._unanswered: dict[str, str] = {}  # the families of the provider's calls that await an item, by key
        self._cut_a_call = False
        self._refused = False
        self._message_length = 0
        self._annotations: list[Json] = []  # of this message
        self._in_text = False
        self._gap = ""

    def request(self) -> Json:
        prompt = self.prompt
        tools = [
            {"type": "function", "name": api_name(tool.name), "description": tool.description}
            | {"parameters": portable(tool.schema), "strict": False}
            for tool in prompt.tools
        ]
        built_in = list(map(_server_tool, prompt.server_tools))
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
            case "output_text.annotation.added":
                yield from self._annotate(event["annotation"])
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
            case "completed" | "failed" | "incomplete" | "cancelled" as status:
                yield from self._conclude({"status": status} | event["response"])
            case "error":
                raise stream_failure(event)
            case "" if event.get("error"):
                raise stream_failure(event)
            case _:
                pass  # other types add nothing that is shown or sent back

    def read_whole(self, body: Json) -> Iterator[Event]:
        for item in body.get("output") or ():
            yield from self._start(item)
            yield from self._end(item)
        yield from self._conclude(body)

    def _text(self, text: str) -> Iterator[Event]:
        if text:
            yield TextDelta(self._gap + text)
            self._message_length += len(text)
            self._in_text = True
            self._gap = ""

    def _annotate(self, annotation: Json) -> Iterator[Event]:
        if annotation in self._annotations:  # each comes again with the whole message
            return
        self._annotations.append(annotation)
        file_id = annotation.get("file_id", "")
        name = annotation.get("filename") or file_id
        match annotation.get("type"):
            case "url_citation":
                yield Cited(annotation.get("title") or "", annotation["url"])
            case "file_citation":
                back = self._message_length - annotation.get("index", self._message_length)
                yield Cited(name, characters_back=max(0, back))
            case "container_file_citation":
                path = path_of("containers", annotation["container_id"], "files", file_id, "content")
                self.downloads.append(Download("", name, path))
            case "file_path":
                about_path = path_of("files", file_id)
                self.downloads.append(Download("", name, f"{about_path}/content", about_path))
            case _:
                pass  # other types add nothing that is shown or sent back

    def _start(self, item: Json) -> Iterator[Event]:
        kind = item["type"]
        if kind == "message":
            self._message_length = 0
            self._annotations = []
            self._gap = _GAP if self._in_text else ""
        elif kind == "reasoning":
            yield ReasoningDelta("")
        elif hosted.is_call(item):
            self._in_text = False
            call = _call(item, "")
            self._calls[item.get("id") or call.key] = call
            yield call

    def _end(self, item: Json) -> Iterator[Event]:
        kind = item["type"]
        if kind == "message":
            yield from self._end_message(item)
        elif kind == "function_call":
            self._cut_a_call |= item.get("status") == "incomplete"
            if item["call_id"] not in self._streamed:
                yield _call(item, item.get("arguments") or "")
        elif hosted.is_call(item):
            yield from self._end_hosted_call(item)
        elif hosted.is_result(item):
            alike = (key for key, family in self._unanswered.items() if family == hosted.family_of(item))
            key = item.get("call_id") or next(alike, None) or item["id"]
            self._unanswered.pop(key, None)
            yield hosted.result_of(key, item)
            yield Opaque(item, key)
        elif kind != "reasoning" or item.get("encrypted_content") or item.get("content"):
            yield Opaque(item, is_summary=kind == "compaction")

    def _end_message(self, item: Json) -> Iterator[Event]:
        content = item.get("content") or ()
        if not self._message_length:
            yield from self._text("".join(part.get("text") or part.get("refusal") or "" for part in content))
        for part in content:
            self._refused |= part.get("type") == "refusal"
            for annotation in part.get("annotations") or ():
                yield from self._annotate(annotation)
        if self._message_length:
            yield BlockEnd({"phase": item["phase"]} if item.get("phase") else {})

    def _end_hosted_call(self, item: Json) -> Iterator[Event]:
        call = _call(item, hosted.query_of(item))
        yield call
        if hosted.holds_its_result(item):
            yield hosted.result_of(call.key, item)
            yield from hosted.files_of(call.key, item)
        else:
            self._unanswered[call.key] = hosted.family_of(item)
        if copy := hosted.copy_to_send_back(item):
            yield Opaque(copy, call.key)

    def _conclude(self, response: Json) -> Iterator[Event]:
        if usage := response.get("usage"):
            yield usage_report(usage, "input_tokens", "output_tokens")
        status = response.get("status") or "completed"
        if response.get("error") or status == "failed":
            raise stream_failure(response.get("error"))
        reason = (response.get("incomplete_details") or {}).get("reason")
        if reason in _CAUSES:
            yield Ending(_CAUSES[reason])
        elif reason or status != "completed":
            yield Ending(Cause.BROKEN_OFF, reason or status)
        elif self._cut_a_call:
            yield Ending(Cause.BROKEN_OFF, "incomplete")
        elif self._refused and self._calls:
            yield Ending(Cause.REFUSAL)
        self.complete = self.over = True


def _server_tool(tool: str | Json) -> Json:
    if isinstance(tool, str):
        return {"type": tool} | _BUILT_IN.get(tool, {})
    return tool


def _call(item: Json, arguments: str) -> CallDelta:
    key = item.get("call_id") or item["id"]
    name = item.get("name") or hosted.family_of(item)
    return CallDelta(key, name, arguments, by_provider=item["type"] != "function_call")


def _items(item: UserMessage | AssistantMessage) -> list[Json]:
    if isinstance(item, UserMessage):
        images = [{"type": "input_image", "image_url": data_url(image)} for image in item.images]
        content = [{"type": "input_text", "text": item.text}, *images] if images else item.text
        return [{"role": "user", "content": content}]
    items = [wire for part in item.parts for wire in _part_items(part)]
    while items and items[-1].get("type") == "reasoning":  # refused without the item that it led to
        items.pop()
    return items + [{"type": "function_call_output", "call_id": call.key, "output": call.result} for call in item.calls]


def _part_items(part: Text | ToolCall | Opaque) -> Iterator[Json]:
    match part:
        case Opaque():
            yield part.data
        case Text():
            for text, fields in pieces_of(part):
                content = [{"type": "output_text", "text": text.removeprefix(_GAP)}]
                yield {"type": "message", "role": "assistant", "content": content} | fields
        case ToolCall():
            yield {"type": "function_call", "call_id": part.key, "name": part.name, "arguments": part.arguments}
        case _:
            assert_never(part)
