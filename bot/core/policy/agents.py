"""The agents and models that members can pick."""

import asyncio
import logging
from collections.abc import Mapping
from dataclasses import dataclass

from cachetools import TTLCache

from bot.core.tasks import Tasks
from bot.domain.agents import Agent, Provider, server_tool_name
from bot.domain.errors import ProviderError, Refusal
from bot.domain.prompts import Backend
from bot.domain.rules import Actor
from bot.store.database import Database, Sql

log = logging.getLogger(__name__)
LIST_SECONDS = 600
LIST_WAIT = 2  # Discord gives an autocomplete three seconds


@dataclass(frozen=True)
class Roster:
    """One server's agents, by name. The default comes first."""

    agents: Mapping[str, Agent]

    def resolve(self, agent_name: str, model: str) -> tuple[Agent, str]:
        """A stored choice as it stands today. What the owner has since removed gives way to the default."""
        agent = self.agents.get(agent_name)
        if agent is None:
            default = next(iter(self.agents.values()))
            return default, default.model
        if model and (agent.models == "*" or model in agent.models):
            return agent, model
        return agent, agent.model

    def open_to(self, actor: Actor) -> list[Agent]:
        return [agent for agent in self.agents.values() if actor.may_use(agent)]

    def default_for(self, actor: Actor, agent_name: str, model: str) -> tuple[Agent, str]:
        """The member's preference if they may still use it, or else the first agent that they may."""
        agents = self.open_to(actor)
        if not agents:
            raise Refusal("The agents here are limited to roles that you do not have.")
        if any(agent.name == agent_name for agent in agents):
            return self.resolve(agent_name, model)
        return agents[0], agents[0].model

    def server_tools(self) -> set[str]:
        """The names of the tools that providers are asked to run themselves."""
        return {server_tool_name(tool) for agent in self.agents.values() for tool in agent.server_tools}


class Agents:
    """The one place from which a server's agents come, and the models that each offers."""

    def __init__(self, db: Database, configured: Mapping[str, Agent], backend: Backend, tasks: Tasks) -> None:
        self.configured = Roster(configured)  # by the owner
        self._db = db
        self._backend = backend
        self._tasks = tasks
        self._fetches: TTLCache[str, asyncio.Task[None]] = TTLCache(len(configured), LIST_SECONDS)
        self._listed: dict[str, list[str]] = {}

    async def roster(self, guild_id: int) -> Roster:
        return await self._db.read(self.read_roster, guild_id)

    async def read_roster(self, sql: Sql, guild_id: int) -> Roster:
        """For callers inside a transaction. Every server has the owner's agents."""
        return self.configured

    async def models(self, agent: Agent) -> list[str]:
        listed = await self._provider_models(agent.provider) if agent.models == "*" else agent.models
        return list(dict.fromkeys(filter(None, (agent.model, *listed))))

    async def _provider_models(self, provider: Provider) -> list[str]:
        if provider.name not in self._fetches:
            self._fetches[provider.name] = self._tasks.spawn(self._fetch(provider))
        if provider.name not in self._listed:  # an outdated list is better than a wait
            await asyncio.wait([self._fetches[provider.name]], timeout=LIST_WAIT)
        return self._listed.get(provider.name, [])

    async def _fetch(self, provider: Provider) -> None:
        try:
            self._listed[provider.name] = await self._backend.models(provider)
        except ProviderError as error:
            log.warning("Could not list the models: %s", error)
            self._fetches.pop(provider.name, None)
