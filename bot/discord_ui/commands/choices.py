"""Autocomplete over any number of names of any length, where Discord takes 25 of 100 characters."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence

import discord
from discord.app_commands import Choice

from bot.discord_ui.invocations import Invocation, invocation_of
from bot.discord_ui.render.posts import fit, inert, width
from bot.domain.agents import Agent
from bot.domain.errors import Refusal
from bot.domain.places import Pick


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


async def typed_pick(invocation: Invocation, *, agent: str = "", model: str = "") -> Pick:
    """The names that a member has chosen from the lists, or typed."""
    if agent:
        agent = _agent_named(await _open_agents(invocation), agent)
    if model:
        choice = await invocation.core.conversations.choice_at(invocation.actor, invocation.place, Pick(agent))
        model = _model_named(choice.agent, await invocation.core.agents.models(choice.agent), model)
    return Pick(agent, model)


async def _open_agents(invocation: Invocation) -> list[Agent]:
    roster = await invocation.core.agents.roster(invocation.actor.guild_id)
    return roster.open_to(invocation.actor)


def _agent_named(agents: Sequence[Agent], given: str) -> str:
    # Discord sends a choice's label in place of its value if the member pastes or edits the command.
    by_label = {_label(agent.name, agent.description): agent.name for agent in agents}
    name = pick((agent.name for agent in agents), given) or by_label.get(given.strip())
    if name is None:
        raise Refusal(f"**{inert(given)}** is not an agent that you can use. Pick one from the list.")
    return name


def _model_named(agent: Agent, models: Sequence[str], given: str) -> str:
    if not models:
        raise Refusal(f"The agent **{inert(agent.name)}** has no choice of model.")
    model = pick(models, given)
    if model is None:
        raise Refusal(f"**{inert(given)}** is not a model of **{inert(agent.name)}**. Pick one from the list.")
    return model


async def offer_agents(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    agents = await _open_agents(invocation_of(interaction))
    return offer({agent.name: agent.description for agent in agents}, typed)


async def offer_models(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    invocation = invocation_of(interaction)
    try:
        named = await typed_pick(invocation, agent=interaction.namespace.agent or "")
        choice = await invocation.core.conversations.choice_at(invocation.actor, invocation.place, named)
    except Refusal:
        return []
    if not invocation.actor.may_use(choice.agent):
        return []
    return offer(dict.fromkeys(await invocation.core.agents.models(choice.agent), ""), typed)
