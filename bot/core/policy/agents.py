"""The agents and models that members can pick."""

import asyncio
import logging
from collections.abc import Mapping

from cachetools import TTLCache

from bot.core.tasks import Tasks
from bot.domain.agents import Agent, Provider, server_tool_name
from bot.domain.errors import ProviderError, Refusal
from bot.domain.prompts import Backend
from bot.domain.rules import Actor

log = logging.getLogger(__name__)
LIST_SECONDS = 600
LIST_WAIT = 2  # Discord gives an autocomplete three seconds


class Catalog:
    def __init__(self, agents: Mapping[str, Agent], backend: Backend, tasks: Tasks) -> None:
        self.agents = agents
        self._backend = backend
        self._tasks = tasks
        self._fetches: TTLCache[str, asyncio.Task[None]] = TTLCache(len(agents), LIST_SECONDS)
        self._listed: dict[str, list[str]] = {}

    def resolve(self, agent_name: str, model: str) -> tuple[Agent, str]:
        """A stored choice as it stands today. What the owner has since removed gives way to the default."""
        agent = self.agents.get(agent_name)
        if agent is None:
            agent = next(iter(self.agents.values()))
            model = ""
        return agent, model if model and (agent.models == "*" or model in agent.models) else agent.model

    def open_to(self, actor: Actor) -> list[Agent]:
        return [agent for agent in self.agents.values() if actor.may_use(agent)]

    def server_tools(self) -> set[str]:
        """The names of the tools that providers are asked to run themselves."""
        return {server_tool_name(tool) for agent in self.agents.values() for tool in agent.server_tools}

    def default_for(self, actor: Actor, agent_name: str, model: str) -> tuple[Agent, str]:
        """The member's preference if they may still use it, or else the first agent that they may."""
        agents = self.open_to(actor)
        if not agents:
            raise Refusal("The agents here are limited to roles that you do not have.")
        if any(agent.name == agent_name for agent in agents):
            return self.resolve(agent_name, model)
        return agents[0], agents[0].model

    async def models(self, agent: Agent) -> list[str]:
        listed = await self._provider_models(agent.provider) if agent.models == "*" else agent.models
        return list(dict.fromkeys(filter(None, (agent.model, *listed))))

    async def _provider_models(self, provider: Provider) -> list[str]:
        fetch = self._fetches.get(provider.name)
        if fetch is None:
            fetch = self._fetches[provider.name] = self._tasks.spawn(self._fetch(provider))
        if provider.name not in self._listed:  # an outdated list is better than a wait
            await asyncio.wait([fetch], timeout=LIST_WAIT)
        return self._listed.get(provider.name, [])

    async def _fetch(self, provider: Provider) -> None:
        try:
            self._listed[provider.name] = await self._backend.models(provider)
        except ProviderError as error:
            log.warning("Could not list the models: %s", error)
            self._fetches.pop(provider.name, None)
