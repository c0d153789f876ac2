"""The core in the test's own process, on a real database, with no Discord."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from aiohttp import web

from bot.backends.client import Backends, http_client
from bot.core.masking import Masker
from bot.core.tasks import Tasks
from bot.core.wiring import Core, build_core
from bot.domain.agents import Agent, Provider
from bot.domain.history import Attachment, Conversation, Member, Message, Turn
from bot.domain.ids import new_id
from bot.domain.rules import Limits
from bot.domain.tools import Tool
from bot.engines.urls import open_database
from bot.parsing.parser import Parser
from bot.store import conversations, turns
from bot.store.database import Database
from bot.tools.calculator import calculator
from bot.tools.functions import function_tool
from bot.tools.toolbox import Tools

from .backend import API_KEY, Backend

ALICE = Member(1, "alice")
GUILD = 2 << 22
_KINDS = {"responses": "openai-responses"}
_PATHS = {"responses": "/openai/v1", "holoworld": "/holoworld"}


@dataclass
class Chat:
    """One thread. `start` may be called again, as after a restart with another configuration."""

    db: Database
    backend: Backend
    url: str
    backends: Backends
    tasks: Tasks
    conversation: Conversation
    core: Core | None = None

    def start(self, dialect: str, offered: Sequence[Tool] = (), *, provider: str = "", **settings: object) -> None:
        address = self.url + _PATHS.get(dialect, f"/{dialect}/v1")
        own = Provider(provider or dialect, _KINDS.get(dialect, dialect), address, API_KEY)
        agent = Agent("agent", own, **{"model": "small", "agent_id": "id", **settings})
        tools = Tools([function_tool(calculator), *offered], {}, [])
        masker = Masker([API_KEY])
        self.core = build_core(self.db, self.backends, tools, {"agent": agent}, Limits(), masker, self.tasks)

    async def send(self, text: str, *attachments: Attachment) -> Message:
        message = Message(new_id(), ALICE, text, attachments=attachments)
        await self.core.dispatcher.submit(self.conversation, [message])
        return message

    async def answer(self) -> Turn:
        await self.core.dispatcher.idle()
        return await self.db.read(turns.get, (await self.db.read(turns.latest, self.conversation.id)).id)

    async def ask(self, text: str = "hi", *attachments: Attachment) -> Turn:
        await self.send(text, *attachments)
        return await self.answer()

    async def stored(self) -> Conversation:
        return await self.db.read(conversations.get, self.conversation.id)

    @property
    def last_request(self) -> str:
        return self.backend.requests[-1].text


@asynccontextmanager
async def chatting(database_url: str) -> AsyncIterator[Chat]:
    backend = Backend()
    app = web.Application(client_max_size=64 << 20)
    app.add_routes(backend.routes())
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    tasks = Tasks()
    async with AsyncExitStack() as stack:
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        db = await stack.enter_async_context(open_database(database_url))
        backends = Backends(await stack.enter_async_context(http_client()), Parser())
        stack.push_async_callback(tasks.close)
        conversation = Conversation(new_id(), GUILD, 20, ALICE.id, "agent", "")
        chat = Chat(db, backend, f"http://127.0.0.1:{runner.addresses[0][1]}", backends, tasks, conversation)
        try:
            yield chat
        finally:
            if chat.core:
                await chat.core.dispatcher.close()
