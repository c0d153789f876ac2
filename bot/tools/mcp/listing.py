"""Reads an MCP server's list of tools, so that a fault in one tool costs no other."""

from collections.abc import Awaitable, Callable
from typing import Any

from mcp import Client, types
from mcp_types.methods import validate_server_result
from pydantic import ValidationError

from bot.domain.text import Json

_MAX_PAGES = 100
_SOUND_PAGE: Json = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}  # on which to try a single tool


class Listing:
    """Lists the tools that the bot can call, and notes which it has left out, and why."""

    def __init__(self) -> None:
        self.left_out: dict[str, str] = {}

    async def read(self, client: Client) -> list[types.Tool]:
        self.left_out = {}
        tools: list[types.Tool] = []
        cursors: list[str | None] = [None]
        while len(cursors) <= _MAX_PAGES:
            page = await client.list_tools(cursor=cursors[-1])
            tools += page.tools
            if page.next_cursor in cursors:  # None ends the list, and so does a server that goes round in circles
                break
            cursors.append(page.next_cursor)
        return sorted({tool.name: tool for tool in tools}.values(), key=lambda tool: tool.name)

    async def mend(self, message: Any, send: Callable[[Any], Awaitable[Json]]) -> Json:
        """Serve as the client's middleware, which gets a list before the SDK refuses all of it for one fault."""
        result = await send(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        mended = (_mended(tool) for tool in result["tools"] if isinstance(tool, dict))
        version = message.context.protocol_version
        return result | {"tools": [tool for tool in mended if self._is_usable(tool, version)]}

    def _is_usable(self, tool: Json, version: str) -> bool:
        name = str(tool.get("name"))
        try:
            validate_server_result("tools/list", version, _SOUND_PAGE | {"tools": [tool]})
        except ValidationError as error:
            place = ".".join(map(str, error.errors()[0]["loc"][2:]))
            self.left_out[name] = f"its `{place}` is faulty"
            return False
        if tool.get("execution") == {"taskSupport": "required"}:
            self.left_out[name] = "it runs only as a task, which the bot does not support"
            return False
        return True


def _mended(tool: Json) -> Json:
    """Give a schema the type that it must have. Drop its empty parts, and those of the tool that go unused."""
    schema = tool.get("inputSchema") or {}
    used = {key: tool[key] for key in ("name", "description", "annotations", "execution") if tool.get(key) is not None}
    if isinstance(schema, dict):
        schema = {"type": "object"} | {key: value for key, value in schema.items() if value not in (None, [])}
    return used | {"inputSchema": schema}


def may_destroy(hints: types.ToolAnnotations | None) -> bool:
    """Apply the protocol's defaults to a tool's hints. A tool with no hints at all has said nothing of itself."""
    if hints is None:
        return False
    given = (hints.read_only_hint, hints.destructive_hint, hints.idempotent_hint, hints.open_world_hint)
    has_hints = any(hint is not None for hint in given)
    return has_hints and not hints.read_only_hint and hints.destructive_hint is not False
