"""This module has `doctor`, which checks each part of the set-up and says how to mend what is wrong."""

import asyncio
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from rich.console import Console
from rich.text import Text

from bot.app import feature_tool_names, open_for_the_terminal, with_default_tools
from bot.backends.client import Backends
from bot.backends.services import ProviderTranscriber
from bot.backends.transport import http_client
from bot.cli import upgrade_steps
from bot.cli.probes import try_agent
from bot.config.load import Config, load_config
from bot.config.settings import Settings
from bot.core.masking import Masker
from bot.core.tasks import wait_at_most
from bot.core.wiring import Core
from bot.discord_ui import login
from bot.discord_ui.permissions import invite_link
from bot.domain.agents import Agent
from bot.domain.errors import ProviderError, SetupError, StorageError, ThreadwiseError
from bot.domain.knowledge import KnowledgeSource, SourceKind
from bot.domain.tools import matches
from bot.engines import encryption, sqlite_files
from bot.engines.encryption import SqliteFile
from bot.engines.urls import open_database, sqlite_path
from bot.features.knowledge.indexer import Indexer
from bot.features.knowledge.service import Knowledge
from bot.features.knowledge.sync import KnowledgeSync
from bot.parsing.parser import Parser
from bot.tools.mcp.server import McpServer
from bot.tools.toolbox import open_tools

_MCP_SECONDS = 20


class _Report:
    def __init__(self) -> None:
        self.faults = 0
        self.masker = Masker(())
        self._console = Console(soft_wrap=True)

    def say(self, mark: str, colour: str, text: str) -> None:
        self._console.print(Text.assemble((f"{mark:<6}", f"bold {colour}"), self.masker.mask(text)))

    @contextmanager
    def check(self, subject: str, remedy: str = "") -> Iterator[None]:
        try:
            yield
        except ThreadwiseError as error:
            self.faults += 1
            self.say("FAULT", "red", f"{subject}: {error} {remedy}".strip())
        else:
            self.say("ok", "green", subject)


async def examine() -> bool:
    report = _Report()
    config = None
    with report.check("Configuration"):
        config = with_default_tools(load_config())
    if config:
        report.masker = Masker(config.secrets)
        for warning in config.warnings:
            report.say("warn", "yellow", warning)
        await _discord(report, config.settings)
        faults_before = report.faults
        await _database(report, config.settings)
        has_a_database = report.faults == faults_before
        if has_a_database:
            await _knowledge(report, config)
            await _defaults(report, config)
        await asyncio.gather(*(_agent(report, agent) for agent in config.agents.values()))
        with tempfile.TemporaryDirectory() as folder:  # the tools look for their logins in some database
            await _tools(report, config, config.settings.database_url if has_a_database else f"{folder}/empty.db")
    print(f"\nFaults to mend: {report.faults}." if report.faults else "\nAll is well.")
    return not report.faults


async def _discord(report: _Report, settings: Settings) -> None:
    application = None
    with report.check("Discord token"):
        application = await login.fetch_application(settings.discord_token)
    if application:
        with report.check("Message content intent"):
            login.check_intent(application)
        with report.check("Interactions endpoint"):
            login.check_endpoint(application)
        with report.check("Code grant"):
            login.check_code_grant(application)
        if not application.privacy_policy_url:
            warning = "The app has no privacy policy, which Discord's terms ask for."
            report.say("warn", "yellow", f"{warning} Link one under General Information, and /help will show it.")
        if application.bot_public and settings.limits.serves_all_guilds:
            report.say("warn", "yellow", "The app is public and ALLOWED_GUILDS is *, so anyone can spend your credit.")
        elif application.bot_public and not settings.allowed_guilds:
            report.say("", "blue", "The app is public, so it serves a new server only if your team manages it.")
            report.say("", "blue", "To serve other servers, list them all in ALLOWED_GUILDS.")
        report.say("", "blue", f"Invite link: {invite_link(application.id)}")


async def _database(report: _Report, settings: Settings) -> None:
    with report.check("Database"):
        async with open_database(settings.database_url, None, settings.database_keys):
            if path := sqlite_path(settings.database_url):
                await _file(report, SqliteFile(path, settings.database_key))
    if settings.database_old_key and not report.faults:
        report.say("warn", "yellow", "The database no longer needs DATABASE_OLD_KEY, though older copies do. Unset it.")


async def _file(report: _Report, file: SqliteFile) -> None:
    if damage := await asyncio.to_thread(sqlite_files.damage, file):
        raise StorageError(damage)
    if not file.key:
        report.say("", "blue", "The database is not encrypted, which Discord's terms ask for. DATABASE_KEY does that.")
    for other in encryption.plain_copies(file.path) if file.key else ():
        report.say("warn", "yellow", f"{other} is not encrypted. If it is a copy of the database, delete it.")


async def _agent(report: _Report, agent: Agent) -> None:
    provider = agent.provider
    if provider.kind == "demo":
        return report.say("warn", "yellow", "Only the scripted demo agent is set up. `threadwise setup` adds a model.")
    with report.check(f"Agent {agent.name} on {provider.name}", f"Check its key, its model and {provider.base_url}"):
        await try_agent(agent)
    return None


async def _tools(report: _Report, config: Config, database_url: str) -> None:
    agents = config.agents.values()
    with report.check("Tool names"):
        async with (
            open_database(database_url, None, config.settings.database_keys) as db,
            http_client() as http,
            open_tools(config, db, http, Parser(), feature_tool_names()) as tools,
        ):
            tools.connect(agents, None)
            await asyncio.gather(*(wait_at_most(server.tried, _MCP_SECONDS) for server in tools.servers))
            for server in tools.servers:
                _mcp_server(report, server, [agent for agent in agents if server in tools.servers_for(agent.tools)])
            for warning in filter(None, map(tools.crowding, agents)):
                report.say("warn", "yellow", warning)
            async for line in upgrade_steps.held_tools(agents, tools):
                report.say("note", "blue", line)


def _mcp_server(report: _Report, server: McpServer, users: Sequence[Agent]) -> None:
    name = server.name
    with report.check(f"MCP server {name}", f"Check [mcp.{name}] in threadwise.toml."):
        if server.failure or not server.tried.is_set():
            raise SetupError(f"{server.failure or 'it did not answer in time, and may still be downloading'}.")
    for tool, why in server.left_out.items():
        report.say("warn", "yellow", f"The tool {name}.{tool} is left out, since {why}.")
    if not users:
        report.say("warn", "yellow", f'No agent uses the MCP server {name}. Add "{name}.*" to an agent\'s `tools`.')
    for agent in users if server.listed.is_set() else ():
        for pattern in agent.tools:
            if pattern.startswith(f"{name}.") and not any(matches(tool.name, [pattern]) for tool in server.tools):
                report.say("warn", "yellow", f"The agent {agent.name} names `{pattern}`, but {name} has no such tool.")


async def _defaults(report: _Report, config: Config) -> None:
    async with open_for_the_terminal(replace(config, mcp={}, agents={})) as core, http_client() as http:
        speech = config.transcription
        transcriber = ProviderTranscriber(Backends(http, Parser()), speech) if speech else None
        async for line in upgrade_steps.steps_for(config, core, transcriber):
            report.say("note", "blue", line)


async def _knowledge(report: _Report, config: Config) -> None:
    with report.check("Knowledge"):
        async with open_for_the_terminal(replace(config, mcp={}, agents={})) as core:
            await core.features.get(KnowledgeSync).settle()
            stored = await core.features.get(Knowledge).all_sources()
            in_use = list(filter(core.features.get(KnowledgeSync).is_in_use, stored))
            if in_use or core.features.get(Indexer).needs_its_model:
                await _embeddings(report, config, core.features.get(Indexer))
            for source in in_use:
                await _source(report, core, source)


async def _embeddings(report: _Report, config: Config, indexer: Indexer) -> None:
    if config.embeddings is None:
        why = "EMBEDDINGS switches it off" if config.settings.embeddings else "the `embeddings` extra is not installed"
        return report.say("note", "blue", f"The knowledge is not searched by meaning, since {why}.")
    name = f"Embeddings with {config.embeddings.model}"
    if indexer.needs_its_model:
        with report.check(name, "Check [embeddings] or EMBEDDINGS."):
            await indexer.try_model()
        return None
    try:
        await indexer.try_model()
    except ProviderError as error:
        return report.say("warn", "yellow", f"The knowledge is searched by its words alone. {error}")
    return report.say("ok", "green", name)


async def _source(report: _Report, core: Core, source: KnowledgeSource) -> None:
    if source.kind is SourceKind.FOLDER:
        await core.features.get(KnowledgeSync).sync(source)
    status = await core.features.get(Knowledge).status_of(source)
    source = status.source
    name = f"Source {source.name}" + (f" of server {source.guild_id}" if source.guild_id else "")
    if not source.synced_at:
        return report.say("warn", "yellow", f"{name} has not been read yet. Run `threadwise knowledge sync`.")
    if status.problems:
        key, why = next(iter(status.problems.items()))
        report.say("warn", "yellow", f"{name}: {len(status.problems):,} not read in full, such as {key}: {why}.")
    if source.guild_id and source.problem:  # which is that server's to mend
        return report.say(
            "warn", "yellow", f"{name} keeps its old pages, since its last sync failed: {source.problem}."
        )
    with report.check(f"{name}, with {source.pages:,} pages"):
        if source.problem:
            raise SetupError(f"its last sync failed, so it keeps its old pages: {source.problem}.")
        if not (source.pages or source.guild_id):
            raise SetupError("it has nothing that can be read.")
    if core.features.get(Indexer).lacks_vectors(source):
        report.say("warn", "yellow", f"{name} lacks vectors, so some pages are found by words alone until a sync.")
    return None
