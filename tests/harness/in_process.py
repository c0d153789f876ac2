"""This module runs the core and its features in the test's own process, on a real database, with no Discord."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from aiohttp import web

from bot import app as application
from bot.backends.client import Backends
from bot.backends.prices import ListPrices
from bot.backends.transport import http_client
from bot.config.load import Config
from bot.config.settings import Settings
from bot.core.masking import Masker
from bot.core.ports import Ports
from bot.core.tasks import Tasks
from bot.core.wiring import Core, build_core
from bot.domain import prompts
from bot.domain.agents import Agent, Provider
from bot.domain.audit import Viewer, Visibility
from bot.domain.channels import ChannelRules
from bot.domain.history import Attachment, Conversation, Message
from bot.domain.ids import new_id
from bot.domain.knowledge import Embedder, Embeddings, KnowledgeSource
from bot.domain.members import Member
from bot.domain.places import Addressee, Intent, Place, PlaceKind, Surroundings
from bot.domain.prompts import Event, Prompt, TextDelta, UsageReport
from bot.domain.records import Action, Record
from bot.domain.rules import Actor, Limits, ServerRules, Shards
from bot.domain.tools import Tool
from bot.domain.turns import Turn
from bot.domain.usage import Usage
from bot.engines.urls import open_database
from bot.features import Host
from bot.features.knowledge import KnowledgeFeature
from bot.features.knowledge.sources.reader import SourceReader
from bot.parsing.parser import Parser
from bot.store import conversations, history, turns
from bot.store.database import Database
from bot.tools.calculator import calculator
from bot.tools.functions import function_tool
from bot.tools.toolbox import Tools
from rig.backend import API_KEY, Backend

T = TypeVar("T")
GUILD, CHANNEL, MODS = 2 << 22, 20, 7
ALICE = Actor(Member(1, "alice"), GUILD, (CHANNEL,))
BOB = Actor(Member(2, "bob"), GUILD, (CHANNEL,))
MOD = Actor(Member(3, "morgan", frozenset({MODS})), GUILD, (CHANNEL,), manages_messages=True)
MANAGER = Actor(Member(4, "max"), GUILD, (CHANNEL,), manages_server=True)
OWNER = Actor(Member(5, "olive"), GUILD, (CHANNEL,), manages_server=True, administers=True, server_owner_id=5)
_KINDS = {"responses": "openai-responses"}
_PATHS = {"responses": "/openai/v1", "holoworld": "/holoworld"}


def viewing(actor: Actor) -> Viewer:
    return Viewer(actor, Visibility(GUILD, actor.member.id, frozenset({CHANNEL})))


def new_thread() -> Place:
    return Place(new_id(), PlaceKind.THREAD, CHANNEL, opened_by_bot=True)


def new_post(by: Actor = ALICE) -> Place:
    return Place(new_id(), PlaceKind.THREAD, CHANNEL, by.member.id, just_opened=True)


async def until(probe: Callable[[], T | None]) -> T:
    async with asyncio.timeout(15):
        while not (found := probe()):
            await asyncio.sleep(0.005)
    return found


class ScriptedModel:
    """Stands in for a Backend. Each reply costs 120 tokens, and an asyncio.Event in a script holds it up."""

    def __init__(self) -> None:
        self.prompts: list[Prompt] = []
        self._queued: deque[Sequence[Event | asyncio.Event]] = deque()

    def will(self, *steps: Event | asyncio.Event) -> None:
        self._queued.append(steps)

    def hold(self) -> asyncio.Event:
        """The next reply waits until the returned event is set."""
        release = asyncio.Event()
        self.will(release, TextDelta("Fine."))
        return release

    def read(self, number: int = -1) -> list[str]:
        """The members' messages in one of the prompts."""
        return [entry.text for entry in self.prompts[number].history if isinstance(entry, Message)]

    async def stream(self, prompt: Prompt, on_read: object = None) -> AsyncGenerator[Event, None]:
        self.prompts.append(prompt)
        for step in self._queued.popleft() if self._queued else [TextDelta("Fine.")]:
            if isinstance(step, asyncio.Event):
                await step.wait()
            else:
                yield step
        yield UsageReport(Usage(input=100, output=20))

    async def models(self, provider: Provider) -> list[str]:
        return []

    async def window(self, provider: Provider, model: str) -> int | None:
        return None


class PlainFrontEnd:
    """Implements the ports for the owner's own servers, where no channel's readers may be shown another's text."""

    async def present(self, live):
        await live.ended.wait()

    async def ensure_synced(self, conversation):
        """Do nothing, since tests report their edits at once."""

    def surroundings_of(self, conversation):
        return Surroundings()

    def can_log_in(self, channel_id):
        return bool(channel_id)

    def may_show(self, origin_id, channel_id):
        return False

    def is_open_to_all(self, channel_id):
        return True

    def is_owned_by_team(self, guild_id):
        return True

    def guild_ids(self):
        return {GUILD}

    def role_names(self, guild_id, role_ids):
        return ["mods"] if MODS in role_ids else []

    async def has_member(self, guild_id, user_id):
        return True


_PLAIN = PlainFrontEnd()
PLAIN_PORTS = Ports(presenter=_PLAIN, history_sync=_PLAIN, audiences=_PLAIN, directory=_PLAIN, places=_PLAIN)


@dataclass
class Chat:
    """Plays a server with one thread. The agent is on `model`, or with a dialect, on `backend` over HTTP."""

    db: Database
    backend: Backend
    url: str
    backends: Backends
    tasks: Tasks
    model: ScriptedModel = field(default_factory=ScriptedModel)
    place: Place = field(default_factory=new_thread)
    parser: Parser = field(default_factory=Parser)
    cleanup: AsyncExitStack = field(default_factory=AsyncExitStack)
    ports: Ports = PLAIN_PORTS
    core: Core = field(init=False)
    _build: Callable[[], Core] | None = None

    def start(
        self,
        dialect: str = "",
        offered: Sequence[Tool] = (),
        *,
        query: str = "",
        limits: Limits | None = None,
        collections: Sequence[KnowledgeSource] = (),
        embeddings: tuple[Embedder, Embeddings] | None = None,
        others: Sequence[Agent] = (),
        **settings: object,
    ) -> None:
        """Build the core. Calling this again stands for a change of the configuration.

        `others` are further agents. One that is named "agent" takes the place of the default.
        """
        address = self.url + _PATHS.get(dialect, f"/{dialect}/v1") + query
        provider = Provider(dialect or "scripted", _KINDS.get(dialect, dialect or "openai"), address, API_KEY)
        agents = {"agent": Agent("agent", provider, **{"model": "small", "agent_id": "id", **settings})}
        agents["open"] = Agent("open", provider, model="small", models=("small", "large"))
        agents |= {other.name: other for other in others}
        tools = Tools([function_tool(calculator), *offered], {}, [], application.feature_tool_names())
        backend: prompts.Backend = self.backends if dialect else self.model
        masker = Masker([API_KEY])
        embedder, model = embeddings or (None, None)
        config = Config(Settings.model_construct(), agents, {}, frozenset(), knowledge=collections, embeddings=model)

        def build() -> Core:
            core = build_core(self.db, backend, ListPrices(), tools, agents, limits or Limits(), masker, self.tasks)
            host = Host(core, config, self.db, self.backends, self.parser, self.tasks, self.cleanup)
            reader = SourceReader(self.parser, lambda address: True)
            for kind in application.feature_classes():
                core.features.add(kind(host, reader, embedder) if kind is KnowledgeFeature else kind(host))
            core.front_end.attach(self.ports)
            return core

        self._build = build
        self.core = build()

    def use_ports(self, **ports: object) -> None:
        """Replace some of the front end's ports, also for later starts."""
        self.ports = replace(self.ports, **ports)
        self.core.front_end.attach(self.ports)

    async def restart(self) -> None:
        """Cut running turns off as a kill would, and have a new core take them up."""
        await self.close()
        self.core = self._build()
        await self.core.dispatcher.recover(Shards())

    async def close(self) -> None:
        if self._build:
            await self.core.dispatcher.close()

    async def send(
        self,
        text: str,
        *attachments: Attachment,
        by: Actor = ALICE,
        to: Addressee = Addressee.NOBODY,
        place: Place | None = None,
    ) -> Message:
        """Send a message as a front end does."""
        place = place or self.place
        await self.core.helpdesk.note_message(by, place, new_id())
        await self.core.helpdesk.note_answer(by, place, new_id(), 0)
        intent = await self.core.conversations.classify(place, to, guild_id=by.guild_id)
        if intent is Intent.IGNORE:
            return self.message(text, by)
        admission = await self.core.conversations.admit(by, place, intent, at=time.time())
        message = Message(new_id(), by.member, text, intent.asks, attachments)
        await self.core.conversations.submit(admission, [message])
        return message

    async def open_post(self, text: str, *, by: Actor = ALICE, to: Addressee = Addressee.NOBODY) -> None:
        """The chat goes on in this forum post."""
        post = new_post(by)
        self.place = replace(post, just_opened=False)
        await self.send(text, by=by, to=to, place=post)

    async def set_channel(self, channel_id: int = CHANNEL, **settings: Any) -> ServerRules:
        return await self.core.channels.set(MANAGER, channel_id, ChannelRules(**settings))

    def message(self, text: str, by: Actor = ALICE) -> Message:
        return Message(new_id(), by.member, text)

    async def answer(self) -> Turn:
        await self.core.dispatcher.idle()
        return await self.db.read(turns.get, (await self.db.read(turns.latest, self.place.id)).id)

    async def ask(self, text: str = "hi", *attachments: Attachment, by: Actor = ALICE) -> Turn:
        await self.send(text, *attachments, by=by)
        return await self.answer()

    async def turns(self, place: Place | None = None) -> list[Turn]:
        await self.core.dispatcher.idle()
        entries = await self.db.read(history.whole, (place or self.place).id, limit=999)
        return [entry for entry in entries if isinstance(entry, Turn)]

    async def stored(self) -> Conversation:
        return await self.db.read(conversations.get, self.place.id)

    async def review(self, subject_id: int, action: Action, by: Actor = MOD) -> Record:
        return await self.core.moderation.review(viewing(by), subject_id, action)

    async def spent(self, actor: Actor) -> int:
        return (await self.core.servers.budget_of(actor)).member.used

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
        parser = Parser()
        backends = Backends(await stack.enter_async_context(http_client()), parser)
        chat = Chat(db, backend, f"http://127.0.0.1:{runner.addresses[0][1]}", backends, tasks, parser=parser)
        stack.push_async_callback(chat.parser.aclose)
        stack.push_async_callback(chat.cleanup.aclose)
        stack.push_async_callback(tasks.close)
        stack.push_async_callback(chat.close)
        yield chat
