"""Finds the requests that real providers refuse with a 400. Each function returns the reason, or None."""

import hashlib
import json
from collections.abc import Iterable, Iterator

from .limits import Json

SIGNED = "rig:"  # a signature without this comes from a recording, and cannot be checked


def _nodes(value: object) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for inner in value if isinstance(value, list) else ():
        yield from _nodes(inner)


def to_schemas(schemas: Iterable[Json]) -> str | None:
    for number, schema in enumerate(schemas):
        if schema.get("type") != "object" or schema.keys() & {"anyOf", "oneOf", "allOf", "enum", "not"}:
            return f"tools.{number}: the schema must be an object, with no anyOf, oneOf or allOf at the top level"
        for node in _nodes(schema):
            is_array = node.get("type") == "array" or (isinstance(node.get("type"), list) and "array" in node["type"])
            if is_array and not (isinstance(node.get("items"), dict) and node["items"]):
                return f"tools.{number}: array schema missing items"
    return None


def to_chat(body: Json) -> str | None:
    waiting: set[str] = set()
    for message in body["messages"]:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in waiting:
                return "a tool message must answer a preceding tool call"
            waiting.remove(message["tool_call_id"])
            continue
        if waiting:
            break
        if message.get("content") is None and not message.get("tool_calls"):
            return "a message needs content or tool calls"
        waiting = {call["id"] for call in message.get("tool_calls") or []}
    if waiting:
        return "every tool call needs a tool message"
    tools = [tool for tool in body.get("custom_tools") or body.get("tools", []) if "function" in tool]
    return to_schemas(tool["function"]["parameters"] for tool in tools)


def deepseek_to_chat(body: Json) -> str | None:
    turns: list[list[Json]] = [[]]
    for message in body["messages"]:
        if message["role"] == "user":
            turns.append([])
        elif message["role"] == "assistant":
            turns[-1].append(message)
    for turn in turns:
        if any(m.get("tool_calls") for m in turn) and not all("reasoning_content" in m for m in turn):
            return "The `reasoning_content` in the thinking mode must be passed back to the API."
    return None


def to_responses(body: Json) -> str | None:
    items = body["input"]
    for call, output in (("function_call", "function_call_output"), ("shell_call", "shell_call_output")):
        calls, outputs = ([item["call_id"] for item in items if item.get("type") == kind] for kind in (call, output))
        if sorted(calls) != sorted(outputs):
            return f"each {call} needs exactly one output"
    for item, following in zip(items, [*items[1:], {"role": "user"}], strict=True):
        if item.get("type") == "reasoning" and (following.get("role") == "user" or not item["encrypted_content"]):
            return "a reasoning item needs its encrypted content, and the item that it led to"
        if item.get("type") == "image_generation_call" and not body.get("store", True):
            return f"Item with id '{item['id']}' not found. Items are not persisted when `store` is set to false."
    tools = body.get("tools", [])
    if any("function" in tool for tool in tools):
        return "tools are flat here"
    return to_schemas(tool["parameters"] for tool in tools if tool["type"] == "function")


def blocks_of(message: Json) -> list[Json]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def signature(body: Json, messages: list[Json]) -> str:
    """What Claude binds a thinking block to: the system prompt, the tools, and these messages before it."""
    earlier = [(message["role"], block) for message in messages for block in blocks_of(message)]
    prefix = json.dumps([body.get("system"), body.get("tools"), earlier], sort_keys=True)
    return SIGNED + hashlib.sha256(prefix.encode()).hexdigest()


def to_messages(body: Json) -> str | None:
    if "max_tokens" not in body:
        return "max_tokens is required"
    waiting: set[str] = set()
    for number, message in enumerate(body["messages"]):
        blocks = blocks_of(message)
        texts = [block["text"] for block in blocks if block["type"] == "text"]
        if message["role"] not in ("user", "assistant"):
            return "roles are user and assistant"
        if not blocks or not all(texts) or (texts and not "".join(texts).strip()):
            return "text blocks must not be empty"
        if {block["tool_use_id"] for block in blocks if block["type"] == "tool_result"} != waiting:
            return "each tool_use needs its tool_result in the next message"
        waiting = {block["id"] for block in blocks if block["type"] == "tool_use"}
        if objection := _to_claudes_own_blocks(body, number):
            return f"messages.{number}: {objection}"
    if waiting:
        return "each tool_use needs its tool_result"
    return to_schemas(tool["input_schema"] for tool in body.get("tools", []) if "input_schema" in tool)


def _to_claudes_own_blocks(body: Json, number: int) -> str | None:
    messages = body["messages"]
    blocks = blocks_of(messages[number])
    answered = {block.get("tool_use_id") for block in blocks}
    for position, block in enumerate(blocks):
        if block.get("signature", "").startswith(SIGNED):
            # After a pause, one message holds several responses.
            befores = ([*messages[:number], messages[number] | {"content": blocks[:n]}] for n in range(position + 1))
            if all(block["signature"] != signature(body, before) for before in befores):
                return "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
        if block["type"] == "server_tool_use" and block["id"] not in answered and number < len(messages) - 2:
            return "a server tool use was found without a corresponding result block"
        for citation in block.get("citations", ()):
            if citation["type"] == "web_search_result_location" and "encrypted_index" not in citation:
                return "citations: encrypted_index is required"
    return None
