"""Gathers every tool that the configuration names."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from difflib import get_close_matches
from fnmatch import fnmatchcase

import httpx

from bot.config.load import Config
from bot.config.vendors import can_draw
from bot.core.masking import Masker
from bot.core.model.outages import Outages
from bot.core.tasks import Tasks, wait_at_most
from bot.domain.agents import Agent
from bot.domain.errors import SetupError, ToolError
from bot.domain.fairness import FairQueue
from bot.domain.text import Json, one_line
from bot.domain.tools import SEARCH_KNOWLEDGE, MissingServer, Tool, matches
from bot.parsing.parser import Parser
from bot.store.database import Database
from bot.tools.calculator import calculator
from bot.tools.chart import chart_tool
from bot.tools.functions import function_tool, imported_tool
from bot.tools.mcp.server import McpServer
from bot.tools.sandbox import python
from bot.tools.web_fetch import WebFetch
from bot.tools.web_search import WebSearch

log = logging.getLogger(__name__)
FIRST_CONNECTION_WAIT = 8


class Tools:
    """Implements `Toolbox` over the built-in tools, the owner's functions, and the tools of MCP servers."""

    def __init__(
        self,
        built_in: Sequence[Tool],
        imported: dict[str, Tool],
        servers: Sequence[McpServer],
        of_features: Sequence[str],
    ) -> None:
        self._of_features = of_features  # only their names, since each feature offers its own tools
        self.servers = servers
        self._built_in = built_in
        self._imported = imported
        self._tasks = Tasks()
        self._slow: set[McpServer] = set()  # each has held one turn up, and holds up no other
        self._crowded: set[str] = set()  # the agents of whose many tools the log has warned

    def connect(self, agents: Collection[Agent], outages: Outages | None) -> None:
        """Start connecting to the MCP servers. Without `outages`, nobody is told of those that fail."""
        for server in self.servers:
            self._tasks.spawn(server.keep_connected(outages))
            self._tasks.spawn(self._warn_of_crowding(server, agents))

    async def close(self) -> None:
        await self._tasks.close()

    def servers_for(self, patterns: Sequence[str]) -> list[McpServer]:
        return [server for server in self.servers if any(_may_match(server, pattern) for pattern in patterns)]

    async def select(self, patterns: Sequence[str]) -> list[Tool]:
        starting = {server for server in self.servers_for(patterns) if not server.tried.is_set()} - self._slow
        await asyncio.gather(*(wait_at_most(server.tried, FIRST_CONNECTION_WAIT) for server in starting))
        self._slow |= starting
        return self._matching(patterns)

    async def wait_for_servers(self, patterns: Sequence[str], seconds: float) -> None:
        await asyncio.gather(*(wait_at_most(server.tried, seconds) for server in self.servers_for(patterns)))

    async def report_missing(self, patterns: Sequence[str], guild_id: int) -> list[MissingServer]:
        servers = self.servers_for(patterns)
        missing = [MissingServer(each.name, not each.tried.is_set()) for each in servers if not each.listed.is_set()]
        for server in servers:
            await server.report_to(guild_id)
        return missing

    def crowding(self, agent: Agent) -> str:
        """Return a warning if the agent has more tools than its kind of provider takes, and otherwise ""."""
        count = len(self._matching(agent.tools)) + sum(matches(name, agent.tools) for name in self._of_features)
        if agent.knowledge and not matches(SEARCH_KNOWLEDGE, agent.tools):
            count += 1
        most = agent.abilities.most_tools
        if most is None or count <= most:
            return ""
        return (
            f"The agent {agent.name} has {count} tools, but providers of the kind {agent.provider.kind} may refuse "
            f"every request with more than {most}. In its `tools`, name only those that it needs."
        )

    async def _warn_of_crowding(self, server: McpServer, agents: Collection[Agent]) -> None:
        await server.listed.wait()
        for agent in agents:
            if agent.name not in self._crowded and (warning := self.crowding(agent)):
                self._crowded.add(agent.name)
                log.warning("%s", warning)

    def _matching(self, patterns: Sequence[str]) -> list[Tool]:
        known = [*self._built_in, *(tool for server in self.servers_for(patterns) for tool in server.tools)]
        chosen = [tool for tool in known if matches(tool.name, patterns)]
        chosen += [tool for path, tool in self._imported.items() if path in patterns]
        return list({tool.name: tool for tool in chosen}.values())

    def names(self) -> list[str]:
        remote = (tool for server in self.servers for tool in server.tools)
        return [*(tool.name for tool in (*self._built_in, *self._imported.values(), *remote)), *self._of_features]

    async def check(self, tool: Tool, arguments: Json) -> None:
        if not tool.checks_itself and (fault := await asyncio.to_thread(_fault, tool.schema, arguments)):
            raise ToolError(f"the arguments miss the tool's schema: {one_line(fault, 500)}")

    def check_names(self, place: str, patterns: Sequence[str]) -> None:
        """Raise SetupError if a pattern can match no tool.

        That is a typing mistake, and in `approve` a dangerous one.
        """
        for pattern in patterns:
            known = pattern in self._imported or any(fnmatchcase(name, pattern) for name in self.names())
            if not known and not any(_may_match(server, pattern) for server in self.servers):
                options = [*self.names(), *(f"{server.name}.*" for server in self.servers)]
                near = get_close_matches(pattern, options, n=1)
                hint = f"Did you mean `{near[0]}`?" if near else f"The tools are: {', '.join(options)}."
                raise SetupError(f"{place} names `{pattern}`, which is no tool of the bot's. {hint}")


def _may_match(server: McpServer, pattern: str) -> bool:
    """Tell whether the pattern could match a tool of this server, whatever tools the server turns out to have."""
    before_star, star, _ = pattern.partition("*")
    return pattern.startswith(f"{server.name}.") or bool(star and server.name.startswith(before_star))


def _fault(schema: Json, arguments: Json) -> str:
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match
    from jsonschema.validators import validator_for
    from referencing import Registry

    try:
        # With a registry of its own, the validator fetches no `$ref` from the network.
        validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
        error = best_match(validator.iter_errors(arguments))
    except Exception:  # a server's schema that is itself broken is left for that server to enforce
        return ""
    return "" if error is None else f"{error.json_path}: {error.message}"


@asynccontextmanager
async def open_tools(
    config: Config, db: Database, client: httpx.AsyncClient, parser: Parser, of_features: Sequence[str]
) -> AsyncIterator[Tools]:
    """Gather the tools and check the agents' names for them. The MCP servers start with `Tools.connect`."""
    search = WebSearch(client, config.settings.searxng_url)
    built_in: dict[Callable[..., object], FairQueue | None] = {
        calculator: None,
        python: FairQueue("python", at_once=4, per_server=3, per_member=2),
        search.web_search: None,
        WebFetch(parser).web_fetch: FairQueue("web_fetch", at_once=12, per_server=8, per_member=5),
    }
    paths = {path for agent in config.agents.values() for path in agent.tools if ":" in path}
    tools = Tools(
        [replace(function_tool(function), reads_only=True, queue=queue) for function, queue in built_in.items()]
        + ([chart_tool(parser)] if can_draw() else []),
        {path: imported_tool(path) for path in sorted(paths)},
        [McpServer(name, table, db, Masker(config.secrets)) for name, table in config.mcp.items()],
        of_features,
    )
    for agent in config.agents.values():
        if "chart" in agent.tools and not can_draw():
            raise SetupError('The chart tool needs an extra. In the project\'s folder: pip install ".[charts]"')
        tools.check_names(f"agents.{agent.name}.tools", agent.tools)
        tools.check_names(f"agents.{agent.name}.approve", agent.approve)
        tools.check_names(f"agents.{agent.name}.auto_approve", agent.auto_approve)
    try:
        yield tools
    finally:
        await tools.close()
