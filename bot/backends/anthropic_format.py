"""Converts a conversation's history into the messages of Anthropic's API."""

import base64
import hashlib
import json
from collections.abc import Iterator
from typing import assert_never

from bot.backends.replay import AssistantMessage, NativeCalls, UserMessage, pieces_of, replay
from bot.domain.calls import CallState, File, ToolCall
from bot.domain.prompts import Prompt
from bot.domain.text import Json
from bot.domain.turns import Opaque, Text

THINKING = ("thinking", "redacted_thinking")


class PrefixDigest:
    """Keeps a running digest of a request's content, and then of its response.

    Claude refuses a thinking block unless all that came before it is unchanged. So each block is stored with the digest
    at its place, and is sent back only where the digest is the same. That also keeps thoughts about a deleted message
    away.
    """

    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    def add(self, role: str, content: object) -> None:
        self._hash.update(json.dumps([role, content], sort_keys=True, default=str).encode())

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()[:32]


def messages_of(prompt: Prompt, prefix: PrefixDigest) -> list[Json]:
    messages: list[Json] = []

    def add(role: str, block: Json) -> None:
        prefix.add(role, block)
        if not messages or messages[-1]["role"] != role:
            messages.append({"role": role, "content": []})
        messages[-1]["content"].append(block)

    # A request that defines no tools may not hold tool blocks.
    native = NativeCalls.THE_BOTS if prompt.tools or prompt.server_tools else NativeCalls.NONE
    for item in replay(prompt, native):
        if isinstance(item, UserMessage):
            for block in (*map(_image, item.images), {"type": "text", "text": item.text}):
                add("user", block)
        else:
            for block in _assistant_blocks(item, prefix):
                add("assistant", block)
            for call in item.calls:
                add("user", _result_block(call))
    return [message | {"content": _simplest_content(message["content"])} for message in messages]


def _assistant_blocks(step: AssistantMessage, prefix: PrefixDigest) -> Iterator[Json]:
    """Yield a message's blocks lazily, so that `prefix` includes each block before the next is examined."""
    call_fields = {key: fields for data in step.opaque for key, fields in data.get("calls", {}).items()}
    for part in step.parts:
        match part:
            case Opaque():
                kind = part.data.get("type")  # what has none is no block
                if kind and (kind not in THINKING or part.bound_to == prefix.digest):
                    yield part.data
            case Text():
                for text, fields in pieces_of(part):
                    yield {"type": "text", "text": text} | fields
            case ToolCall():
                block = {"type": "tool_use", "id": part.key, "name": part.name, "input": json.loads(part.arguments)}
                yield block | call_fields.get(part.key, {})
            case _:
                assert_never(part)


def _simplest_content(blocks: list[Json]) -> str | list[Json]:
    """Return a lone text block as a string, since some local servers' chat templates drop the text of a list."""
    is_lone_text = len(blocks) == 1 and blocks[0].keys() == {"type", "text"}
    return blocks[0]["text"] if is_lone_text else blocks


def _image(image: File) -> Json:
    source = {"type": "base64", "media_type": image.media_type, "data": base64.b64encode(image.data).decode()}
    return {"type": "image", "source": source}


def _result_block(call: ToolCall) -> Json:
    failed = {} if call.state is CallState.DONE else {"is_error": True}
    return {"type": "tool_result", "tool_use_id": call.key, "content": call.result} | failed
