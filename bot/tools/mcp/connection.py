"""Opens one connection to an MCP server: to its program, over streamable HTTP, or over the older SSE transport."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from importlib.metadata import version
from typing import Any

import anyio
import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from bot.config.schema import McpTable
from bot.core.masking import Masker
from bot.core.tasks import Tasks
from bot.domain.errors import ToolError
from bot.domain.outages import Fault
from bot.domain.text import Json
from bot.domain.tools import Output
from bot.tools.mcp.causes import explained, note_status
from bot.tools.mcp.content import output_of
from bot.tools.mcp.failures import McpFailure, SessionEnded
from bot.tools.mcp.listing import Listing
from bot.tools.mcp.stderr import StderrLog

ANSWER_SECONDS = 60  # for a greeting or a list
_START_SECONDS = 300  # for a program's greeting, since `uvx` or `npx` may first have to download it
_MAX_EVENT_BYTES = 24_000_000  # a result's files in base64, which some servers send twice
_NO_SESSION = (400, 404)  # the protocol asks for 404, but many servers answer 400
_MAY_BE_SSE = (400, 404, 405)


class Connection:
    """Lists and calls one server's tools, for as long as the session lasts. All its failures are McpFailures."""

    _client: Client

    def __init__(self, name: str, table: McpTable) -> None:
        self.listing = Listing()
        self.changed = asyncio.Event()  # its tools may have changed, or it may have ended
        self.has_ended = False
        self._name = name
        self._table = table

    @asynccontextmanager
    async def opened(self, auth: Callable[[], Awaitable[httpx2.Auth | None]], masker: Masker) -> AsyncIterator[None]:
        """Connect. The SDK requires that the task which enters this also leaves it."""
        with explained(self._name, self._table):
            async with AsyncExitStack() as stack:
                if self._table.command:
                    await self._start_program(stack, StderrLog(self._name, masker))
                else:
                    await self._reach(stack, await auth())
                tasks = Tasks()
                stack.push_async_callback(tasks.close)
                tasks.spawn(self._listen_for_changes())
                yield

    @property
    def instructions(self) -> str:
        return self._client.instructions or ""

    async def list_tools(self) -> list[types.Tool]:
        with explained(self._name, self._table):
            async with asyncio.timeout(ANSWER_SECONDS):
                return await self.listing.read(self._client)

    async def call(self, name: str, arguments: Json) -> Output:
        """Call a tool. An error that the tool itself reports is a ToolError."""
        try:
            with explained(self._name, self._table):
                result = await self._client.call_tool(name, arguments)
        except McpFailure as failure:
            if isinstance(failure, SessionEnded) or (failure.status in _NO_SESSION and await self._refuses_all()):
                self._end()
                raise SessionEnded(failure.phrase, failure.words) from None
            raise
        output = await asyncio.to_thread(output_of, result)
        if result.is_error:
            raise ToolError(output.text)
        return output

    async def _refuses_all(self) -> bool:
        """Tell whether a refusal was meant for the session, and not for the one request."""
        try:
            await self.list_tools()
        except McpFailure as failure:
            return isinstance(failure, SessionEnded) or failure.status in _NO_SESSION
        return False

    async def _start_program(self, stack: AsyncExitStack, stderr: StderrLog) -> None:
        table = self._table
        program = StdioServerParameters(command=table.command, args=list(table.args), env=table.env)
        try:
            with stderr.pipe() as errlog:
                await self._greet(stack, stdio_client(program, errlog), _START_SECONDS)
        except McpFailure as failure:
            last_words = await asyncio.to_thread(stderr.last_words)
            raise McpFailure(failure.phrase, failure.words or last_words[-300:]) from None

    async def _reach(self, stack: AsyncExitStack, auth: httpx2.Auth | None) -> None:
        url = self._table.url
        new_client = partial(
            httpx2.AsyncClient,
            headers=self._table.headers,
            auth=auth,
            timeout=httpx2.Timeout(30, read=600),
            event_hooks={"response": [note_status]},
        )
        http = await stack.enter_async_context(await asyncio.to_thread(new_client))  # it reads the certificates
        streamable = streamable_http_client(
            url, http_client=http, keep_open_on_network_error=True, max_sse_event_size=_MAX_EVENT_BYTES
        )
        try:
            await self._greet(stack, streamable, ANSWER_SECONDS)
        except McpFailure as failure:
            if failure.status not in _MAY_BE_SSE:
                raise
            other = await asyncio.to_thread(new_client)
            sse = sse_client(url, httpx_client_factory=lambda *_, **__: other, max_sse_event_size=_MAX_EVENT_BYTES)
            try:
                await self._greet(stack, sse, ANSWER_SECONDS)
            except McpFailure as of_sse:
                raise (of_sse if of_sse.fault is Fault.LOGIN else failure) from None

    async def _greet(self, stack: AsyncExitStack, transport: Any, seconds: float) -> None:
        self.has_ended = False  # as an attempt with another transport may have
        self.changed.clear()
        client = Client(
            self._watched(transport),
            client_info=types.Implementation(name="threadwise", version=version("threadwise")),
            message_handler=self._on_message,
            middleware=[self.listing.mend],
            validate_tool_results=False,  # the tool has run by then, and an error would invite a second run
        )
        with explained(self._name, self._table):
            async with asyncio.timeout(seconds):
                self._client = await stack.enter_async_context(client)

    @asynccontextmanager
    async def _watched(self, transport: Any) -> AsyncIterator[Any]:
        """Wrap a transport, to learn of its end at once. The SDK would tell only by failing the next call."""
        sender, receiver = anyio.create_memory_object_stream[object]()

        async def relay(incoming: AsyncIterator[object]) -> None:
            with sender, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for message in incoming:
                    await sender.send(message)
                self._end()

        with sender, receiver:
            async with transport as (incoming, outgoing), anyio.create_task_group() as group:
                group.start_soon(relay, incoming)
                yield receiver, outgoing
                group.cancel_scope.cancel()

    def _end(self) -> None:
        self.has_ended = True
        self.changed.set()

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self.changed.set()

    async def _listen_for_changes(self) -> None:
        """Subscribe to the notices that servers before protocol 2026-07-28 send unasked, and refuse to subscribe to."""
        tools = self._client.server_capabilities.tools
        if tools and tools.list_changed:
            with suppress(McpFailure), explained(self._name, self._table):
                async with self._client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self.changed.set()
