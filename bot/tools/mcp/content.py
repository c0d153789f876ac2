"""Turns an MCP tool's result into text for the model, which says each thing once, and files for the members."""

import base64
import mimetypes
import re
from pathlib import PurePosixPath
from urllib.parse import unquote

from mcp import types

from bot.domain.calls import File
from bot.domain.text import as_text, json_value
from bot.domain.tools import Output
from bot.tools.results import AttachedFiles

_BASE64 = re.compile(r"(?:data:[\w/.+-]+;base64,)?(?=.*[a-z])(?=.*[A-Z])[A-Za-z0-9+/]{500,}={0,2}")
_ANY_TYPE = "application/octet-stream"
_TEXT_TYPE = re.compile(r"text/|application/(?:.*\+)?(?:json|xml|yaml|toml)")
_SHORTEST_REPEAT = 20  # characters. A shorter value, such as a count, needs its key and may match by chance


def output_of(result: types.CallToolResult) -> Output:
    attached = AttachedFiles()
    texts = [_read(block, attached) for block in result.content]
    if (news := _news(result)) is not None:
        texts.append(as_text(_without_base64(news)))
    return Output("\n".join(texts), tuple(attached.files))


def _read(block: types.ContentBlock, attached: AttachedFiles) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.ImageContent() | types.AudioContent():
            return _attach("", block.mime_type, block.data, attached)
        case types.ResourceLink():
            return f"{block.name}: {block.uri}"
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"[{resource.uri}]\n{resource.text}"
        case types.EmbeddedResource(resource=types.BlobResourceContents() as resource):
            name = PurePosixPath(unquote(re.split(r"[?#]", resource.uri)[0])).name
            is_vague = resource.mime_type in (None, _ANY_TYPE)
            media_type = mimetypes.guess_type(name)[0] if is_vague else resource.mime_type
            return _attach(name, media_type, resource.blob, attached)
        case _:
            return ""


def _attach(name: str, media_type: str | None, encoded: str, attached: AttachedFiles) -> str:
    """Attach a file, and return what the model is told of it, which includes the text of a text file."""
    media_type = media_type or _ANY_TYPE
    name = re.sub(r"[^\w.-]", "_", name)[-100:].lstrip(".") or attached.next_stem
    if "." not in name:
        name += mimetypes.guess_extension(media_type.partition(";")[0]) or ".bin"
    try:
        data = base64.b64decode(encoded)
    except ValueError:
        return f"[{name} was left out: the server sent it damaged]"
    note = attached.add(File(name, media_type, data))
    return f"{note}\n{data.decode('utf-8-sig', errors='replace')}" if _TEXT_TYPE.match(media_type) else note


def _news(result: types.CallToolResult) -> object:
    """Return what the structured content adds to the blocks, or None. Servers repeat those under keys of their own."""
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    values = [json_value(text) for text in texts]
    blocks = [block.model_dump(mode="json", by_alias=True, exclude_unset=True) for block in result.content]
    said = [*texts, *(value for value in values if value is not None), *blocks]
    if said:
        said += [texts, values, blocks]
    structured = result.structured_content
    if structured in said:
        return None
    if not (isinstance(structured, dict) and structured):
        return structured
    is_a_wrapper = len(structured) == 1
    news = {
        key: value
        for key, value in structured.items()
        if not (value in said and (is_a_wrapper or len(as_text(value)) >= _SHORTEST_REPEAT))
    }
    return news or None


def _without_base64(value: object) -> object:
    match value:
        case dict():
            return {key: _without_base64(item) for key, item in value.items()}
        case list():
            return [_without_base64(item) for item in value]
        case str() if _BASE64.fullmatch(value):
            return f"[{len(value):,} characters of base64 were left out]"
        case _:
            return value
