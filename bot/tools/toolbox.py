"""Gathers every tool that the configuration names."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from difflib import get_close_matches
from fnmatch import fnmatchcase

import httpx

from bot.config.load import Config
from bot.config.vendors import can_draw
from bot.core.tasks import Tasks, wait_at_most
from bot.domain.errors import SetupError, ToolError
from bot.domain.fairness import FairQueue
from bot.domain.text import Json, one_line
from bot.domain.tools import Tool, matches
from bot.parsing.parser import Parser
from bot.tools.calculator import calculator
from bot.tools.chart import chart_tool
from bot.tools.functions import function_tool, imported_tool
from bot.tools.mcp_server import McpServer
from bot.tools.sandbox import python
from bot.tools.web_fetch import WebFetch
from bot.tools.web_search import WebSearch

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

    async def select(self, patterns: Sequence[str]) -> list[Tool]:
        servers = [server for server in self.servers if any(_may_match(server, pattern) for pattern in patterns)]
        starting = (server.tried for server in servers if not server.tried.is_set())
        await asyncio.gather(*(_first_connection(tried) for tried in starting))
        known = [*self._built_in, *(tool for server in servers for tool in server.tools)]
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


async def _first_connection(tried: asyncio.Event) -> None:
    await wait_at_most(tried, FIRST_CONNECTION_WAIT)
    tried.set()  # a server that is slower than this holds up no further turns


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
    config: Config, client: httpx.AsyncClient, parser: Parser, of_features: Sequence[str]
) -> AsyncIterator[Tools]:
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
        [McpServer(name, table) for name, table in config.mcp.items()],
        of_features,
    )
    for agent in config.agents.values():
        if "chart" in agent.tools and not can_draw():
            raise SetupError('The chart tool needs an extra. In the project\'s folder: pip install ".[charts]"')
        tools.check_names(f"agents.{agent.name}.tools", agent.tools)
        tools.check_names(f"agents.{agent.name}.approve", agent.approve)
        tools.check_names(f"agents.{agent.name}.auto_approve", agent.auto_approve)
    tasks = Tasks()
    for server in tools.servers:
        tasks.spawn(server.keep_connected())
    try:
        yield tools
    finally:
        await tasks.close()
