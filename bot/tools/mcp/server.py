"""Keeps the bot connected to an MCP server, offers that server's tools, and says when they cannot be used."""

import asyncio
import logging
import time
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from bot.config.schema import McpTable
from bot.core.masking import Masker
from bot.core.model.outages import Outages
from bot.core.tasks import delays, wait_at_most
from bot.domain.errors import ToolError
from bot.domain.outages import Fault, Service
from bot.domain.phrases import Name, Phrase
from bot.domain.text import Json
from bot.domain.tools import Output, Tool, TurnContext
from bot.store.database import Database
from bot.tools.blocking import preload
from bot.tools.mcp.failures import McpFailure, SessionEnded

if TYPE_CHECKING:
    from bot.tools.mcp.connection import Connection

log = logging.getLogger(__name__)
LIST_SECONDS = 300  # between two listings, for servers that give no notice of changes
RECONNECT_SECONDS = 10  # for which a call waits
_LONGEST_DELAY = 60
_DRAIN_SECONDS = 3  # in which the other calls of an ended session get their own refusals
_UNAVAILABLE = Phrase("The MCP server {name} is unavailable: {cause}.")
_RECOVERY = Phrase("The MCP server {name} works again.")


class McpServer:
    """Holds one MCP server's tools, and the connection through which they are called.

    A single task owns the connection, and opens another when it has ended.
    """

    def __init__(self, name: str, table: McpTable, db: Database, masker: Masker) -> None:
        self.name = name
        self.tools: list[Tool] = []  # kept through an outage, so that a call can say what is wrong
        self.left_out: dict[str, str] = {}  # the reason for each tool that is not offered
        self.failure: McpFailure | None = None  # while none of its tools can be used
        self.tried = asyncio.Event()  # the first connection has succeeded or failed
        self.listed = asyncio.Event()  # some connection has succeeded
        self._table = table
        self._db = db
        self._masker = masker
        self._outages: Outages | None = None
        self._connection: Connection | None = None
        self._wanted = asyncio.Event()  # a call is waiting for a connection
        self._attempted = asyncio.Event()  # an attempt to connect has ended since then
        self._running_calls = 0
        self._idle = asyncio.Event()
        self._idle.set()

    async def keep_connected(self, outages: Outages | None) -> None:
        self._outages = outages
        await preload("bot.tools.mcp.connection")
        await preload("bot.tools.mcp.oauth")
        waits = delays(first=1, longest=_LONGEST_DELAY)
        while True:
            began = time.monotonic()
            try:
                await _cancellably(self._serve())
            except McpFailure as failure:
                await self._note_failure(failure)
                self._end_attempt()
            if time.monotonic() - began > _LONGEST_DELAY:  # the connection had been working
                waits = delays(first=0.5, longest=_LONGEST_DELAY)
            await wait_at_most(self._wanted, next(waits))

    async def report_to(self, guild_id: int) -> None:
        """Tell the owner and this Discord server's staff of the present failure. A rate limit passes by itself."""
        if self._outages and self.failure and self.failure.fault is not Fault.BUSY:
            cause = _UNAVAILABLE.with_values(name=Name(self.name), cause=self.failure.phrase)
            await self._outages.report(Service("mcp", self.name), self.failure.fault or Fault.DOWN, cause, guild_id)

    async def _serve(self) -> None:
        """Open a connection, and return once it has ended. Raises McpFailure only if it never worked."""
        from bot.tools.mcp.connection import Connection
        from bot.tools.mcp.oauth import Login

        connection = Connection(self.name, self._table)
        try:
            async with connection.opened(Login(self.name, self._table, self._db).auth, self._masker):
                await self._list(connection)
                log.info("The MCP server %s is connected, with %d tools.", self.name, len(self.tools))
                await self._note_success()
                self._connection = connection
                self.listed.set()
                self._end_attempt()
                await self._watch(connection)
                await wait_at_most(self._idle, _DRAIN_SECONDS)
        except McpFailure as failure:
            if self._connection is not connection:
                raise
            log.info("The connection to the MCP server %s broke: %s.", self.name, failure)
        finally:
            connection.has_ended = True

    async def _watch(self, connection: "Connection") -> None:
        """Keep the tools up to date until the connection is of no more use. A running call keeps it open."""
        while not connection.has_ended:
            await wait_at_most(connection.changed, LIST_SECONDS)
            connection.changed.clear()
            if connection.has_ended:
                break
            try:
                await self._list(connection)
            except McpFailure as failure:
                log.info("The MCP server %s did not list its tools: %s.", self.name, failure)
                if failure.fault is not Fault.BUSY and self._idle.is_set():
                    connection.has_ended = True
            else:
                if self.failure and self.failure.fault is not Fault.LOGIN:  # some servers list their tools to anyone
                    await self._note_success()

    async def _list(self, connection: "Connection") -> None:
        from bot.tools.mcp.listing import may_destroy

        listed = await connection.list_tools()
        instructions = connection.instructions.strip()
        guidance = f"The MCP server {self.name} says this of its tools:\n{instructions}" if instructions else ""
        self.tools = [
            Tool(
                f"{self.name}.{tool.name}",
                tool.description or "",
                tool.input_schema,
                partial(self._call, tool.name),
                may_destroy=may_destroy(tool.annotations),
                guidance=guidance,
            )
            for tool in listed
        ]
        for name, why in connection.listing.left_out.items():
            if name not in self.left_out:
                log.warning("The tool %s.%s is left out, since %s.", self.name, name, why)
        self.left_out = connection.listing.left_out

    def _end_attempt(self) -> None:
        self.tried.set()
        self._wanted.clear()
        self._attempted.set()

    async def _call(self, name: str, arguments: Json, context: TurnContext) -> Output:
        try:
            with suppress(SessionEnded):  # then the call has not run, and is made again in a new session
                return await self._call_once(name, arguments)
            return await self._call_once(name, arguments)
        except McpFailure as failure:
            if failure.fault in (Fault.LOGIN, Fault.DOWN):
                await self._note_failure(failure)
            await self.report_to(context.guild_id)
            raise ToolError(f"the MCP server {self.name} failed: {failure}.") from None

    async def _call_once(self, name: str, arguments: Json) -> Output:
        connection = await self._open_connection()
        self._running_calls += 1
        self._idle.clear()
        try:
            output = await connection.call(name, arguments)
        except McpFailure as failure:
            if failure.fault is not Fault.BUSY:
                connection.changed.set()  # the owner task finds out whether it still works
            raise
        except asyncio.CancelledError:  # as by a timeout, so the server may hang
            connection.changed.set()
            raise
        finally:
            self._running_calls -= 1
            if not self._running_calls:
                self._idle.set()
        await self._note_success()
        return output

    async def _open_connection(self) -> "Connection":
        """Return the connection. If it has ended, have another tried at once, and wait a little for that."""
        if self._connection is None or self._connection.has_ended:
            self._attempted.clear()
            self._wanted.set()
            await wait_at_most(self._attempted, RECONNECT_SECONDS)
        if self._connection is None or self._connection.has_ended:
            known = self.failure or McpFailure(Phrase("the bot is still trying to reconnect"))
            raise McpFailure(known.phrase, known.words)
        return self._connection

    async def _note_failure(self, failure: McpFailure) -> None:
        is_new = self.failure is None or self.failure.phrase != failure.phrase
        self.failure = failure
        await self.report_to(0)
        if is_new and (failure.words or failure.fault is Fault.BUSY):  # which the report leaves out
            log.warning("The MCP server %s will be tried again: %s.", self.name, failure)

    async def _note_success(self) -> None:
        self.failure = None
        if self._outages:
            await self._outages.resolve(Service("mcp", self.name), _RECOVERY.with_values(name=Name(self.name)))


async def _cancellably(work: Coroutine[Any, Any, None]) -> None:
    """Run work in a task of its own, and stay cancelled even if the SDK's clean-up swallows the cancellation."""
    try:
        await asyncio.create_task(work)
    finally:
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError
