"""Connects to an MCP server, and offers that server's tools to the bot."""

import asyncio
import base64
import logging
import mimetypes
import time
from contextlib import AsyncExitStack
from functools import partial
from typing import TYPE_CHECKING

from bot.config.schema import McpTable
from bot.core.tasks import delays, wait_at_most
from bot.domain.calls import File
from bot.domain.errors import ToolError
from bot.domain.text import Json, as_text, json_value, one_line
from bot.domain.tools import Output, Tool, TurnContext
from bot.tools.blocking import preload

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult, ToolAnnotations

log = logging.getLogger(__name__)
CONNECT_SECONDS = 60
CHECK_SECONDS = 30
MAX_FILE_BYTES = 8_000_000  # in one result
MAX_FILES = 10
_MAX_PAGES = 20


class McpServer:
    """Holds one MCP server's tools, and the connection through which they are called.

    A single task owns the connection, as the SDK requires, and reconnects when the connection is lost.
    """

    def __init__(self, name: str, table: McpTable) -> None:
        self.name = name
        self.tools: list[Tool] = []  # kept through an outage, so that a call can say what is wrong
        self.problem = ""
        self.tried = asyncio.Event()  # the first connection has succeeded or failed
        self._table = table
        self._client: Client | None = None
        self._connected = asyncio.Event()
        self._lost = asyncio.Event()

    async def keep_connected(self) -> None:
        await preload("mcp")
        waits = delays(first=1, longest=60)
        while True:
            began = time.monotonic()
            try:
                await self._serve()
            except Exception as error:
                if (problem := _cause(error)) != self.problem:
                    log.warning("The MCP server %s is unavailable, and will be tried again: %s", self.name, problem)
                self.problem = problem
            self.tried.set()
            if time.monotonic() - began > CONNECT_SECONDS:  # the connection had been working
                waits = delays(first=0.5, longest=60)
            await asyncio.sleep(next(waits))

    async def _serve(self) -> None:
        async with asyncio.timeout(CONNECT_SECONDS) as limit, AsyncExitStack() as stack:
            client = await self._connect(stack)
            self.tools = await self._list(client)
            log.info("The MCP server %s is connected, with %d tools.", self.name, len(self.tools))
            self._client = client
            self.problem = ""
            self._connected.set()
            self.tried.set()
            try:
                while True:  # listing again shows both that the server lives and what it has changed
                    limit.reschedule(asyncio.get_running_loop().time() + CHECK_SECONDS + CONNECT_SECONDS)
                    await wait_at_most(self._lost, CHECK_SECONDS)
                    self._lost.clear()
                    self.tools = await self._list(client)
                    self._connected.set()
            finally:
                self._client = None
                self._connected.clear()

    async def _connect(self, stack: AsyncExitStack) -> "Client":
        import httpx2
        from mcp import Client, StdioServerParameters
        from mcp.client.streamable_http import streamable_http_client

        table = self._table
        if table.command:
            process = StdioServerParameters(command=table.command, args=list(table.args), env=table.env)
            return await stack.enter_async_context(Client(process))
        http = httpx2.AsyncClient(headers=table.headers, timeout=httpx2.Timeout(30, read=600))
        await stack.enter_async_context(http)
        transport = streamable_http_client(table.url, http_client=http, keep_open_on_network_error=True)
        return await stack.enter_async_context(Client(transport))

    async def _list(self, client: "Client") -> list[Tool]:
        tools = []
        cursor = None
        for _ in range(_MAX_PAGES):
            page = await client.list_tools(cursor=cursor, cache_mode="refresh")
            tools += [
                Tool(
                    f"{self.name}.{listed.name}",
                    listed.description or "",
                    listed.input_schema,
                    partial(self._call, listed.name),
                    may_destroy=may_destroy(listed.annotations),
                )
                for listed in page.tools
            ]
            if not (cursor := page.next_cursor):
                break
        return sorted(tools, key=lambda tool: tool.name)

    async def _call(self, name: str, arguments: Json, context: TurnContext) -> Output:
        await wait_at_most(self._connected, 5)
        if self._client is None:
            raise ToolError(f"the MCP server {self.name} is not connected. The bot is trying to reconnect.")
        try:
            result = await self._client.call_tool(name, arguments)
        except Exception as error:
            self._connected.clear()
            self._lost.set()  # the owner task finds out whether it really is
            raise ToolError(f"the MCP server {self.name} failed: {_cause(error)}") from error
        output = _output(result)
        if result.is_error:
            raise ToolError(output.text)
        return output


def may_destroy(hints: "ToolAnnotations | None") -> bool:
    """Apply the protocol's defaults to a tool's hints. A tool with no hints at all has said nothing of itself."""
    if hints is None:
        return False
    given = (hints.read_only_hint, hints.destructive_hint, hints.idempotent_hint, hints.open_world_hint)
    has_hints = any(hint is not None for hint in given)
    return has_hints and not hints.read_only_hint and hints.destructive_hint is not False


def _output(result: "CallToolResult") -> Output:
    texts: list[str] = []
    files: list[File] = []
    for block in result.content:
        item = block.resource if block.type == "resource" else block
        if (text := getattr(item, "text", None)) is not None:
            texts.append(text)
        elif encoded := getattr(item, "data", None) or getattr(item, "blob", None):
            media_type = getattr(item, "mime_type", None) or "application/octet-stream"
            name = f"file-{len(files) + 1}{mimetypes.guess_extension(media_type) or '.bin'}"
            size = len(encoded) * 3 // 4 + sum(len(file.data) for file in files)
            if size > MAX_FILE_BYTES or len(files) == MAX_FILES:
                texts.append(f"[a file was left out: a result may have {MAX_FILES}, of {MAX_FILE_BYTES // 10**6} MB]")
            else:
                files.append(File(name, media_type, base64.b64decode(encoded)))
                texts.append(f"[{name} is attached for the user]")
        elif block.type == "resource_link":
            texts.append(f"{block.name}: {block.uri}")
    if result.structured_content is not None and not _repeats(result.structured_content, texts):
        texts.append(as_text(result.structured_content))
    return Output("\n".join(texts), tuple(files))


def _repeats(structured: object, texts: list[str]) -> bool:
    """Tell whether a result's texts already hold its structured content.

    Servers often wrap a plain value, or a list of them, as `result`.
    """
    said = [json_value(text) for text in texts]
    if structured in said:
        return True
    if not isinstance(structured, dict) or structured.keys() != {"result"}:
        return False
    return structured["result"] in (*texts, *said, texts, said)


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    return one_line(str(error) or repr(error), 300)
