"""Builds whole response bodies, for model replies that the steps in `rig.script` cannot express."""

import base64
import io
import json
import random

from PIL import Image

from .limits import Json
from .script import Raw


def _events(*events: Json | str) -> Raw:
    return Raw("".join(f"data: {e if isinstance(e, str) else json.dumps(e)}\n\n" for e in events).encode())


def completion(*deltas: Json, finish: str = "stop", **beside_choices: object) -> Raw:
    choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": finish}]
    return _events(*({"choices": [choice], **beside_choices} for choice in choices), "[DONE]")


def response(*items: Json, **ending: object) -> Raw:
    events = [{"type": f"response.output_item.{edge}", "item": item} for item in items for edge in ("added", "done")]
    return _events(*events, {"type": "response.completed", "response": {"status": "completed", **ending}})


def output_text(text: str, *annotations: Json, **fields: object) -> Json:
    content = [{"type": "output_text", "text": text, "annotations": annotations}]
    return {"type": "message", "role": "assistant", "content": content, **fields}


def message(*blocks: Json, stop_reason: str = "end_turn", usage: Json | None = None, **ending: object) -> Raw:
    events: list[Json] = []
    for index, block in enumerate(blocks):
        deltas = [{"type": "citations_delta", "citation": citation} for citation in block.get("citations", ())]
        if block["type"] == "text":
            deltas.append({"type": "text_delta", "text": block["text"]})
            block = {"type": "text", "text": ""}
        elif block["type"] == "compaction":
            deltas.append(block | {"type": "compaction_delta"})
            block = {"type": "compaction", "content": None}
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    return _events(*events, {"type": "message_delta", "delta": {"stop_reason": stop_reason, **ending}, "usage": usage})


def text_block(text: str, *citations: Json) -> Json:
    return {"type": "text", "text": text} | ({"citations": list(citations)} if citations else {})


def noise(side: int = 8, seed: int = 0) -> bytes:
    """A PNG that does not compress."""
    out = io.BytesIO()
    Image.frombytes("RGB", (side, side), random.Random(seed).randbytes(3 * side * side)).save(out, "PNG")
    return out.getvalue()


def encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


def drawing(picture: bytes) -> Json:
    item = {"type": "image_generation_call", "id": f"ig_{len(picture)}", "status": "completed"}
    return item | {"revised_prompt": "a heron", "result": encoded(picture)}
