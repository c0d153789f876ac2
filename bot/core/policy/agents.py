"""Works out which agents and models the members of a server can pick."""

import asyncio
import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace

from cachetools import TTLCache

from bot.core.policy.served import ServedGuilds
from bot.core.tasks import Tasks
from bot.domain.agents import Agent, CustomAgent, Provider, server_tool_name
from bot.domain.channels import ChannelRules
from bot.domain.errors import ProviderError, Refusal
from bot.domain.phrases import Name, Phrase
from bot.domain.places import Pick
from bot.domain.prompts import Backend
from bot.domain.rules import Actor
from bot.domain.text import folded
from bot.store import custom_agents
from bot.store.database import Database, Sql

log = logging.getLogger(__name__)
LIST_SECONDS = 600
LIST_WAIT = 2  # Discord gives an autocomplete three seconds


@dataclass(frozen=True)
class Roster:
    """Holds one server's agents by name, with the default first, and picks the agent for a thread."""

    agents: Mapping[str, Agent]

    def open_to(self, actor: Actor) -> list[Agent]:
        return [agent for agent in self.agents.values() if actor.may_use(agent)]

    def default_for(self, actor: Actor, here: ChannelRules, *preferred: Pick) -> tuple[Agent, str]:
        """Returns the agent and model for a new thread.

        That is the channel's locked agent, or the first preferred choice that the member may use, or else the first
        agent that they may use.
        """
        if locked := self._locked_in(here):
            return locked, locked.model
        agents = self.open_to(actor)
        if not agents:
            raise Refusal(Phrase("The agents here are limited to roles that you do not have."))
        for pick in () if here.locked else preferred:
            if any(agent.name == pick.agent for agent in agents):
                return self._resolve(pick)
        return agents[0], agents[0].model

    def going_on(self, actor: Actor, here: ChannelRules, stored: Pick) -> tuple[Agent, str]:
        """Returns the agent and model for an existing thread.

        Its stored choice is replaced if that agent is gone, or if the channel is locked to another.
        """
        if stored.agent not in self.agents or self._locked_in(here):
            return self.default_for(actor, here, Pick(here.agent or ""))
        return self._resolve(Pick(stored.agent) if here.locked else stored)

    def _locked_in(self, here: ChannelRules) -> Agent | None:
        return self.agents.get(here.agent or next(iter(self.agents))) if here.locked else None

    def _resolve(self, pick: Pick) -> tuple[Agent, str]:
        agent = self.agents[pick.agent]
        return agent, pick.model if pick.model and agent.offers(pick.model) else agent.model

    def server_tools(self) -> set[str]:
        """Returns the names of the tools that providers are asked to run themselves."""
        return {server_tool_name(tool) for agent in self.agents.values() for tool in agent.server_tools}


class Agents:
    """Builds each server's roster from the owner's agents and the server's own, and lists each agent's models."""

    def __init__(
        self, db: Database, configured: Mapping[str, Agent], backend: Backend, served: ServedGuilds, tasks: Tasks
    ) -> None:
        self.configured = Roster(configured)  # by the owner
        self._db = db
        self._backend = backend
        self._served = served
        self._tasks = tasks
        self._fetches: TTLCache[str, asyncio.Task[None]] = TTLCache(len(configured) + 1, LIST_SECONDS)
        self._listed: dict[str, list[str]] = {}

    async def roster(self, guild_id: int) -> Roster:
        return await self._db.read(self.read_roster, guild_id)

    async def read_roster(self, sql: Sql, guild_id: int) -> Roster:
        """Reads a server's roster inside a transaction. The owner's agents come first."""
        agents = dict(self.configured.agents)
        names_roles = any(agent.role_names for agent in agents.values())
        if names_roles and not await self._served.trusts_role_names(sql, guild_id):
            agents = {name: replace(agent, matches_role_names=False) for name, agent in agents.items()}
        for custom in await custom_agents.of_server(sql, guild_id) if guild_id > 0 else ():
            if not self.fault_of(custom):
                agents[custom.name] = custom.over(agents[custom.base])
        return Roster(agents)

    def fault_of(self, custom: CustomAgent) -> Phrase | None:
        """Returns why a custom agent cannot be used with the owner's current agents, or None if it can."""
        names = {"name": Name(custom.name), "base": Name(custom.base)}
        base = self.configured.agents.get(custom.base)
        if folded(custom.name) in map(folded, self.configured.agents):
            return Phrase("{name} is the name of one of the bot owner's agents.", names)
        if base is None:
            return Phrase("{base} is none of the bot owner's agents, and only those can be a base.", names)
        if not base.abilities.instructions:
            return Phrase("{base} cannot be a base, because its persona is set where it runs.", names)
        if not base.extendable:
            return Phrase("The bot's owner does not allow {base} as a base.", names)
        return None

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
