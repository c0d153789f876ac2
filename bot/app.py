"""This module wires the parts and the features together, and shuts them down."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

from bot.backends.client import Backends
from bot.backends.prices import ListPrices
from bot.backends.services import ProviderTranscriber
from bot.backends.transport import http_client
from bot.config import watch
from bot.config.env_file import ENV_FILE
from bot.config.load import CONFIG_FILE, Config
from bot.config.settings import Settings
from bot.config.summary import limits_in_force
from bot.core.live import LiveTurn
from bot.core.masking import Masker
from bot.core.offline import OFFLINE
from bot.core.policy.handovers import HAND_OVER
from bot.core.tasks import Tasks, log_failure
from bot.core.wiring import Core, build_core
from bot.discord_ui import login
from bot.discord_ui.client import Threadwise
from bot.domain.errors import StorageError
from bot.engines import sqlite_files
from bot.engines.urls import open_database, sqlite_path
from bot.features import Host
from bot.parsing.parser import Parser
from bot.store.database import Database
from bot.tools.toolbox import open_tools

log = logging.getLogger(__name__)
GRACE_SECONDS = 6  # closing MCP servers can take three more, and Docker allows ten
_UPKEEP_SECONDS = 3600

# A prompt lists the features' tools in this order, so a new feature goes last, and providers' caches keep hitting.
FEATURES = (
    "bot.features.memory:MemoryFeature",
    "bot.features.knowledge:KnowledgeFeature",
    "bot.features.reading:ReadingFeature",
    "bot.features.schedules:SchedulesFeature",
    "bot.features.digest:DigestFeature",
)


def feature_classes() -> list[Any]:
    """Import the features. Each class is a Feature that is constructed with a Host."""
    return [resolve_name(name) for name in FEATURES]


def feature_tool_names() -> list[str]:
    return [HAND_OVER, *(name for feature in feature_classes() for name in feature.tool_names)]


def feature_default_tools() -> list[str]:
    return [name for feature in feature_classes() for name in feature.default_tools]


def with_default_tools(config: Config) -> Config:
    """Add the features' default tools to each agent whose tools the owner has not chosen."""
    defaults = feature_default_tools()
    agents = {
        name: replace(agent, tools=(*agent.tools, *defaults)) if name in config.agents_with_default_tools else agent
        for name, agent in config.agents.items()
    }
    return replace(config, agents=agents, agents_with_default_tools=frozenset())


@asynccontextmanager
async def open_core(config: Config, db: Database, parser: Parser) -> AsyncIterator[Core]:
    """Open everything between the database and a front end, which has yet to attach its ports."""
    config = with_default_tools(config)
    async with AsyncExitStack() as stack:
        http = await stack.enter_async_context(http_client())
        tools = await stack.enter_async_context(open_tools(config, db, http, parser, feature_tool_names()))
        stack.push_async_callback(parser.aclose)
        backends = Backends(http, parser)
        features_cleanup = await stack.enter_async_context(AsyncExitStack())
        tasks = Tasks()
        stack.push_async_callback(tasks.close)
        core = build_core(
            db,
            backends,
            ListPrices(),
            tools,
            config.agents,
            config.settings.limits,
            Masker(config.secrets),
            tasks,
            ProviderTranscriber(backends, config.transcription) if config.transcription else None,
        )
        tools.connect(config.agents.values(), core.outages)
        host = Host(core, config, db, backends, parser, tasks, features_cleanup)
        for feature in feature_classes():
            core.features.add(feature(host))
        stack.push_async_callback(core.dispatcher.close)
        yield core


@asynccontextmanager
async def open_for_the_terminal(config: Config) -> AsyncIterator[Core]:
    """Open the core for a command of the command line. It claims no shard, so it can run beside the bot."""
    settings = config.settings
    async with (
        open_database(settings.database_url, None, settings.database_keys) as db,
        open_core(config, db, Parser()) as core,
    ):
        core.front_end.attach(OFFLINE)
        yield core


async def run_bot(config: Config) -> None:
    """Serve Discord until SIGTERM or Ctrl-C."""
    login.check_token(config.settings.discord_token)
    stopping = asyncio.Event()
    serving = asyncio.create_task(serve(config, stopping))

    def stop() -> None:
        if not stopping.is_set():
            stopping.set()
            serving.cancel()

    with on_signals(stop, signal.SIGTERM, signal.SIGINT), suppress(asyncio.CancelledError):
        await serving


async def serve(config: Config, stopping: asyncio.Event) -> None:
    """Serve Discord until cancelled. If `stopping` is set by then, running replies get time to finish."""
    settings = config.settings
    parser = Parser()
    tasks = Tasks()
    async with AsyncExitStack() as stack:
        db = await stack.enter_async_context(
            open_database(settings.database_url, settings.shards, settings.database_keys)
        )
        core = await stack.enter_async_context(open_core(config, db, parser))
        core.dispatcher.observers.append(_log_turn)
        client = await stack.enter_async_context(Threadwise(settings, core, db, parser, tasks))
        stack.push_async_callback(tasks.close)
        stack.push_async_callback(core.dispatcher.close)
        if settings.health_port:
            from bot.monitoring.health import serve_health

            await stack.enter_async_context(
                serve_health(
                    settings.health_host,
                    settings.health_port,
                    core,
                    db,
                    lambda: client.connected,
                    lambda: client.pacer.waiting,
                )
            )
        log.info("Agents: %s.", ", ".join(config.agents))
        log.info("Limits: %s.", limits_in_force(with_default_tools(config)))
        tasks.spawn(watch.keep_watching([ENV_FILE, settings.config_file or CONFIG_FILE]))
        ends = [asyncio.create_task(_connect(client, core, settings, tasks)), asyncio.create_task(db.hold_shards())]
        try:
            done, _ = await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            if stopping.is_set():
                await _wind_down(core, client)
            for task in ends:
                task.cancel()
            await asyncio.gather(*ends, return_exceptions=True)


async def _connect(client: Threadwise, core: Core, settings: Settings, tasks: Tasks) -> None:
    with login.explained():
        await client.reach_discord()  # first, since all that follows relies on the clock
        for feature in core.features:
            tasks.spawn(feature.run(settings.shards))
        tasks.spawn(_upkeep(client, core, settings))
        tasks.spawn(core.audit.index_the_past(settings.shards))
        if settings.shards.share < 1:
            tasks.spawn(core.eraser.follow_other_processes())
        await client.start(settings.discord_token)


async def _wind_down(core: Core, client: Threadwise) -> None:
    log.info("Stopping. Running replies have %d seconds to finish.", GRACE_SECONDS)
    await core.dispatcher.close(GRACE_SECONDS)
    with suppress(TimeoutError, StorageError):  # the next start would only read a little more
        async with asyncio.timeout(0.5):
            await client.listener.checkpoints.save()


async def _upkeep(client: Threadwise, core: Core, settings: Settings) -> None:
    await client.has_its_servers.wait()  # one that has invited the bot back must not pass for gone
    while True:
        try:
            await core.eraser.prune(settings.shards, settings.retention_days)
            if path := sqlite_path(settings.database_url):
                await asyncio.to_thread(sqlite_files.expire_copies, path)
        except (StorageError, OSError) as error:
            log_failure("Pruning old data", error)
        await asyncio.sleep(_UPKEEP_SECONDS)


def _log_turn(live: LiveTurn) -> None:
    turn = live.turn
    log.info("Turn %s: agent %s, %d tool calls, %d tokens.", turn.state, turn.agent, len(turn.calls), turn.tokens)


@contextmanager
def on_signals(action: Callable[[], object], *signals: signal.Signals) -> Iterator[None]:
    """Call `action` on these signals. Unlike `loop.add_signal_handler`, this works on Windows too."""
    loop = asyncio.get_running_loop()
    before = {number: signal.signal(number, lambda *_: loop.call_soon_threadsafe(action)) for number in signals}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
