"""Works out which agent and model answer a member in a place."""

from dataclasses import dataclass, replace

from bot.core.policy.agents import Agents, Roster
from bot.domain.agents import Agent
from bot.domain.channels import ChannelRules
from bot.domain.errors import Refusal
from bot.domain.history import Conversation
from bot.domain.ids import new_id
from bot.domain.phrases import Name, Phrase
from bot.domain.places import Pick, Place, PlaceKind
from bot.domain.rules import Actor
from bot.store import conversations, servers
from bot.store.database import Database, Sql

NO_PICK = Pick()


@dataclass(frozen=True)
class Choice:
    """Holds a place's conversation, which may not be stored yet, with the agent and model that would answer there."""

    conversation: Conversation
    agent: Agent
    model: str
    stored: Conversation | None
    here: ChannelRules

    @property
    def is_stored(self) -> bool:
        return self.stored is not None


@dataclass(frozen=True)
class Choices:
    """Combines a member's pick with the thread's stored choice, the channel's rules and the member's preference."""

    _db: Database
    _agents: Agents

    async def at(self, actor: Actor, place: Place, pick: Pick = NO_PICK) -> Choice:
        """Returns the agent and model that would answer the member here. In a channel, that means in a new thread."""

        async def read(sql: Sql) -> tuple[Roster, Choice]:
            roster = await self._agents.read_roster(sql, actor.guild_id)
            here = (await servers.rules(sql, actor.guild_id)).at(place.channel_ids)
            stored = None if place.kind is PlaceKind.CHANNEL else await conversations.get(sql, place.id)
            if stored and stored.agent:
                agent, model = roster.going_on(actor, here, Pick(stored.agent, stored.model))
            else:
                agent, model = roster.default_for(actor, here, *await _preferred(sql, actor, place, here))
            return roster, Choice(stored or new_conversation(actor, place), agent, model, stored, here)

        roster, choice = await self._db.read(read)
        agent = choice.agent
        model = choice.model
        if choice.here.locked and (pick.agent not in ("", agent.name) or pick.model not in ("", model)):
            raise Refusal(Phrase("This channel is locked to {agent} and its usual model.", {"agent": Name(agent.name)}))
        if pick.agent and pick.agent != agent.name:
            agent = _picked_agent(roster, actor, pick.agent)
            model = agent.model
        if pick.model and pick.model != model:
            check_may_use(actor, agent)
            model = await self._picked_model(agent, pick.model)
        conversation = replace(choice.conversation, agent=agent.name, model=model, category_id=place.category_id)
        return replace(choice, conversation=conversation, agent=agent, model=model)

    async def agents_at(self, actor: Actor, place: Place) -> list[Agent]:
        """Returns the agents that the member can pick here."""
        open_to_them = (await self._agents.roster(actor.guild_id)).open_to(actor)
        if open_to_them and (choice := await self.at(actor, place)).here.locked:
            return [agent for agent in open_to_them if agent.name == choice.agent.name]
        return open_to_them

    async def _picked_model(self, agent: Agent, model: str) -> str:
        models = await self._agents.models(agent)
        names = {"agent": Name(agent.name), "model": Name(model)}
        if not models:
            raise Refusal(Phrase("The agent {agent} has no choice of model.", names))
        if model not in models:
            raise Refusal(Phrase("{model} is not a model of {agent}. Pick one from the list.", names))
        return model


async def _preferred(sql: Sql, actor: Actor, place: Place, here: ChannelRules) -> list[Pick]:
    """Returns the choices of agent for a member's new thread, best first.

    A channel's agent beats the member's choice for the whole server, but not a choice that they made in that channel.
    """
    own = await conversations.preferences(sql, actor.guild_id, actor.member.id)
    of_the_channel = [own.get(place.channel_id, NO_PICK), Pick(here.agent)] if here.agent else []
    return [*of_the_channel, own.get(0, NO_PICK)]


def check_may_use(actor: Actor, agent: Agent) -> None:
    if not actor.may_use(agent):
        text = Phrase("This thread's agent, {agent}, is limited to roles that you do not have.")
        raise Refusal(text.with_values(agent=agent.name))


def _picked_agent(roster: Roster, actor: Actor, name: str) -> Agent:
    for agent in roster.open_to(actor):
        if agent.name == name:
            return agent
    raise Refusal(Phrase("{agent} is not an agent that you can use. Pick one from the list.", {"agent": Name(name)}))


def new_conversation(actor: Actor, place: Place) -> Conversation:
    """Makes a conversation for a place. It is not stored, and has no agent yet."""
    owned = place.is_ours
    return Conversation(
        id=0 if place.kind is PlaceKind.CHANNEL else place.id,
        guild_id=actor.guild_id,
        channel_id=place.channel_id,
        starter_id=actor.member.id if owned else place.owner_id,
        category_id=place.category_id,
        agent="",
        model="",
        private=place.private,
        owned=owned,
        stored_at=new_id(),
    )
