"""Implements the dialect for Anthropic's Messages API."""

from collections.abc import Iterator
from dataclasses import replace

from bot.backends.anthropic_format import THINKING, PrefixDigest, messages_of
from bot.backends.dialect import Dialect, parse
from bot.backends.failures import stream_failure
from bot.backends.files import Download, path_of
from bot.backends.schemas import portable
from bot.domain.agents import Provider
from bot.domain.prompts import (
    BlockEnd,
    CallDelta,
    CallResult,
    Cause,
    Cited,
    Ending,
    Event,
    Prompt,
    ReasoningDelta,
    TextDelta,
    UsageReport,
)
from bot.domain.text import Json, as_text, json_object
from bot.domain.tools import api_name
from bot.domain.turns import Opaque
from bot.domain.usage import ByModel, Usage, combined

_BUILT_IN = {
    "web_search": "web_search_20250305",
    "web_fetch": "web_fetch_20250910",
    "code_execution": "code_execution_20250825",
}
_WHOLE = ("end_turn", "tool_use", "stop_sequence", "stop")
_CAUSES = {
    "max_tokens": Cause.LENGTH,
    "model_context_window_exceeded": Cause.LENGTH,
    "refusal": Cause.REFUSAL,
    "pause_turn": Cause.PAUSE,
    "compaction": Cause.PAUSE,
}
_COUNTED = {
    "input_tokens": "input",
    "cache_read_input_tokens": "cache_read",
    "cache_creation_input_tokens": "cache_write",
    "output_tokens": "output",
}
_READABLE = (
    *("error_code", "error_message", "title", "url", "text", "stdout", "stderr", "lines"),
    *("content", "source", "data", "tool_references", "tool_name"),
)


class Anthropic(Dialect):
    """Builds a Messages request, and reads its response block by block.

    Each block is kept in the exact form in which a later request has to send it back.
    """

    path = "/messages"
    models_path = "/models?limit=1000"

    def __init__(self, prompt: Prompt) -> None:
        super().__init__(prompt)
        self._prefix = PrefixDigest()
        self._blocks: dict[int, Json] = {}
        self._streamed: dict[int, list[str]] = {}
        self._usage: dict[str, int] = {}

    @staticmethod
    def headers(provider: Provider) -> dict[str, str]:
        headers = {"anthropic-version": "2023-06-01"}
        if provider.api_key:
            headers["x-api-key"] = provider.api_key
        return headers

    def request(self) -> Json:
        prompt = self.prompt
        tools: list[Json] = [
            {"name": api_name(tool.name), "description": tool.description, "input_schema": portable(tool.schema)}
            for tool in prompt.tools
        ]
        tools += map(_server_tool, prompt.server_tools)
        self._prefix.add("system", [prompt.system, tools, prompt.agent.params])
        body = {
            "model": prompt.model,
            "max_tokens": 8192,
            "system": prompt.system,
            "messages": messages_of(prompt, self._prefix),
            "stream": prompt.agent.stream,
            "cache_control": {"type": "ephemeral"},
        }
        if tools:
            body["tools"] = tools
        for part in self.earlier_parts:
            if isinstance(part, Opaque) and "container" in part.data:  # where the turn's code is still running
                body["container"] = part.data["container"]
        return body

    def read(self, frame: str) -> Iterator[Event]:
        event = parse(frame)
        match event.get("type"):
            case "content_block_delta":
                yield from self._continue(event["index"], event["delta"])
            case "content_block_start":
                yield from self._start(event["index"], event["content_block"])
            case "content_block_stop" if not event.get("incomplete"):
                yield from self._stop(event["index"])
            case "message_start":
                yield replace(self._count(event["message"].get("usage")), includes_output=False)
            case "message_delta":
                yield from self._conclude(event["delta"], event.get("usage"))
            case "message_stop":
                self.complete = self.over = True
            case "error":
                raise stream_failure(event)
            case _:
                pass  # other types add nothing that is shown or sent back

    def read_whole(self, body: Json) -> Iterator[Event]:
        if "content" not in body:
            raise stream_failure(body)
        for index, block in enumerate(body["content"]):
            yield from self._start(index, block)
            yield from self._stop(index)
        yield from self._conclude(body, body.get("usage"))

    def _start(self, index: int, block: Json) -> Iterator[Event]:
        self._blocks[index] = block
        self._streamed[index] = []
        if block["type"] == "text" and block.get("text"):
            yield TextDelta(block["text"])
        elif block["type"] in THINKING:
            yield ReasoningDelta(block.get("thinking", ""))
        elif block["type"].endswith("tool_use"):
            yield _call(block, "")

    def _continue(self, index: int, delta: Json) -> Iterator[Event]:
        block = self._blocks.setdefault(index, {"type": "text"})
        streamed = self._streamed.setdefault(index, [])
        match delta["type"]:
            case "text_delta":
                streamed.append(delta["text"])
                yield TextDelta(delta["text"])
            case "thinking_delta":
                streamed.append(delta["thinking"])
                yield ReasoningDelta(delta["thinking"])
            case "input_json_delta":
                streamed.append(delta["partial_json"])
                yield _call(block, delta["partial_json"])
            case "signature_delta":
                block["signature"] = block.get("signature", "") + delta["signature"]
            case "citations_delta":
                block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
            case "compaction_delta":
                block |= {name: value for name, value in delta.items() if name != "type"}
            case _:
                pass  # other types add nothing that is shown or sent back

    def _stop(self, index: int) -> Iterator[Event]:
        if index not in self._blocks:
            return
        streamed = "".join(self._streamed.pop(index))
        block = _completed(self._blocks.pop(index), streamed)
        kind = block["type"]
        if kind == "text":
            yield from _end_text(block)
        elif kind in THINKING:
            yield Opaque(block, bound_to=self._prefix.digest)
        elif kind.endswith("tool_use"):
            yield from _end_call(block, streamed)
        elif kind.endswith("tool_result"):
            yield from self._result(block)
        else:
            yield Opaque(block, is_summary=kind == "compaction")
        if kind != "text" or block["text"]:  # empty text cannot go back
            self._prefix.add("assistant", block)

    def _result(self, block: Json) -> Iterator[Event]:
        key = block["tool_use_id"]
        content = block.get("content")
        outcome = content if isinstance(content, dict) else {}
        text = _readable(content)
        if outcome.get("return_code"):
            text += f"\nExit code {outcome['return_code']}."
        failed = block.get("is_error") or outcome.get("error_code") or outcome.get("return_code")
        yield CallResult(key, text.strip() or _outcome_in_words(outcome), bool(failed))
        yield Opaque(block, key)
        outputs = outcome.get("content")
        if not isinstance(outputs, list):
            return
        for output in outputs:
            if file_id := output.get("file_id"):
                about_path = path_of("files", file_id)
                self.downloads.append(Download(key, file_id, f"{about_path}/content", about_path))

    def _count(self, counts: Json | None) -> UsageReport:
        """Record the token counts. The top level omits compaction and advisors, so `iterations` is used where given."""
        counts = counts or {}
        self._usage |= {name: counts[name] for name in _COUNTED if counts.get(name)}
        top_level = _usage_of(self._usage)
        own = Usage()
        of_others: ByModel = {}
        for iteration in counts.get("iterations") or ():
            if iteration.get("model"):
                of_others = combined(of_others, {iteration["model"]: _usage_of(iteration)})
            else:
                own += _usage_of(iteration)
        if sum(of_others.values(), own).total < top_level.total:
            return UsageReport(top_level)
        return UsageReport(own, of_others)

    def _conclude(self, ending: Json, usage: Json | None) -> Iterator[Event]:
        reason = ending.get("stop_reason")
        self.complete = bool(reason)
        yield self._count(usage)
        if reason in ("pause_turn", "tool_use") and ending.get("container"):
            yield Opaque({"container": ending["container"]["id"]})
        if reason and reason not in _WHOLE:
            explanation = (ending.get("stop_details") or {}).get("explanation") or ""
            if reason in _CAUSES:
                yield Ending(_CAUSES[reason], explanation)
            else:
                yield Ending(Cause.BROKEN_OFF, explanation or reason)


def _server_tool(tool: str | Json) -> Json:
    if isinstance(tool, str):
        return {"type": _BUILT_IN.get(tool, tool), "name": tool}
    return tool


def _usage_of(counts: Json) -> Usage:
    return Usage(**{kind: counts.get(name) or 0 for name, kind in _COUNTED.items()})


def _completed(block: Json, streamed: str) -> Json:
    """Return the block merged with its streamed deltas, in the form that a later request sends back."""
    kind = block["type"]
    if kind == "text":
        cited = {"citations": block["citations"]} if block.get("citations") else {}
        return {"type": "text", "text": block.get("text", "") + streamed} | cited
    if kind == "thinking":
        return block | {"thinking": block.get("thinking", "") + streamed}
    if kind.endswith("tool_use"):
        return block | {"input": json_object(streamed) or block.get("input") or {}}
    return block


def _call(block: Json, arguments: str) -> CallDelta:
    return CallDelta(block["id"], block["name"], arguments, by_provider=block["type"] != "tool_use")


def _end_call(block: Json, streamed: str) -> Iterator[Event]:
    if block["input"] and not streamed:
        yield _call(block, as_text(block["input"]))
    if block["type"] != "tool_use":
        yield Opaque(block, block["id"])
    elif fields := {name: value for name, value in block.items() if name not in ("type", "id", "name", "input")}:
        yield Opaque({"calls": {block["id"]: fields}})


def _end_text(block: Json) -> Iterator[Event]:
    citations = block.get("citations", [])
    for citation in citations:
        address = citation.get("url") or citation.get("source") or ""
        title = citation.get("title") or citation.get("document_title") or ("" if address else "A fetched document")
        yield Cited(title, address, characters_back=0)
    yield BlockEnd({"citations": citations} if citations else {}, quotes_results=bool(citations))


def _readable(content: object) -> str:
    """Return a server tool's result without its encrypted and binary fields."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(_readable, content)))
    if not isinstance(content, dict):
        return as_text(content)
    if content.get("type") == "base64" or content.get("file_type") in ("image", "pdf"):
        return f"({content.get('media_type') or content.get('file_type')})"
    return "\n".join(filter(None, (_readable(content.get(name)) for name in _READABLE)))


def _outcome_in_words(outcome: Json) -> str:
    """Describe the outcome of a server tool whose result has no text to read."""
    if "is_file_update" in outcome:
        return "The file was changed." if outcome["is_file_update"] else "The file was created."
    is_encrypted = any(name.startswith("encrypted") for name in outcome)
    return "The provider encrypted this result." if is_encrypted else ""
