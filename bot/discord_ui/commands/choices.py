"""Autocomplete over any number of names of any length, where Discord takes 25 of 100 characters."""

import hashlib
from collections.abc import Iterable, Mapping

import discord
from discord.app_commands import Choice

from bot.discord_ui import places
from bot.discord_ui.invocations import Invocation, invocation_of
from bot.discord_ui.render.posts import fit, inert, width
from bot.domain.agents import Agent
from bot.domain.errors import Refusal
from bot.store import conversations


def offer(descriptions: Mapping[str, str], typed: str) -> list[Choice[str]]:
    """Names that hold every typed word. An exact match comes first, so that each can be reached."""
    wanted = typed.strip().casefold()
    found = [name for name in descriptions if all(word in name.casefold() for word in wanted.split())]
    found.sort(key=lambda name: (name.casefold() != wanted, not name.casefold().startswith(wanted)))
    return [Choice(name=_label(name, descriptions[name]), value=_token(name)) for name in found[:25]]


def pick(names: Iterable[str], given: str) -> str | None:
    """The name that a member chose or typed."""
    given = given.strip()
    names = list(names)
    exact = (name for name in names if given in (name, _token(name)))
    return next(exact, None) or next((name for name in names if name.casefold() == given.casefold()), None)


def _token(name: str) -> str:
    return name if width(name) <= 100 else f"{fit(name, 80)}{hashlib.sha256(name.encode()).hexdigest()[:16]}"


def _label(name: str, description: str) -> str:
    if width(name) > 100:
        return f"{fit(name, 50)}{fit(name[::-1], 48, '')[::-1]}"  # long names often differ only at the end
    label = f"{name} · {description}" if description else name
    return label if width(label) <= 100 else fit(label, 100)


def chosen_agent(invocation: Invocation, given: str) -> Agent:
    agents = {agent.name: agent for agent in invocation.core.catalog.open_to(invocation.actor)}
    name = pick(agents, given) or pick(agents, given.partition(" · ")[0])
    if name is None:
        raise Refusal(f"**{inert(given)}** is not an agent that you can use. Pick one from the list.")
    return agents[name]


async def chosen_model(invocation: Invocation, agent: Agent, given: str) -> str:
    models = await invocation.core.catalog.models(agent)
    if not models:
        raise Refusal(f"The agent **{inert(agent.name)}** has no choice of model.")
    model = pick(models, given)
    if model is None:
        raise Refusal(f"**{inert(given)}** is not a model of **{inert(agent.name)}**. Pick one from the list.")
    return model


async def current_choice(invocation: Invocation) -> tuple[Agent, str]:
    """This thread's agent and model, or else the caller's for new threads."""
    here = await invocation.core.db.read(conversations.get, invocation.channel_id)
    conversation = here or await places.new_conversation(invocation.core, invocation.actor, 0, 0)
    return invocation.core.catalog.resolve(conversation.agent, conversation.model)


async def offer_agents(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    invocation = invocation_of(interaction)
    return offer({agent.name: agent.description for agent in invocation.core.catalog.open_to(invocation.actor)}, typed)


async def offer_models(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    invocation = invocation_of(interaction)
    named = interaction.namespace.agent
    try:
        agent = chosen_agent(invocation, named) if named else (await current_choice(invocation))[0]
    except Refusal:
        return []
    return offer(
        dict.fromkeys(await invocation.core.catalog.models(agent) if invocation.actor.may_use(agent) else (), ""), typed
    )
