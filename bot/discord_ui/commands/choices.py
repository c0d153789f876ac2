"""Builds autocomplete choices and select menus, and resolves what a member picked from them.

Any number of names of any length works, although Discord takes only 25 choices of 100 characters.
"""

import hashlib
from collections.abc import Iterable, Mapping

import discord
from discord.app_commands import Choice

from bot.discord_ui.invocations import Invocation, invocation_of
from bot.discord_ui.render.posts import MAX_OPTIONS, MAX_ROWS, Menu, Option, fit, width
from bot.domain.agents import Agent
from bot.domain.errors import Refusal
from bot.domain.places import Pick
from bot.domain.text import clean

_BEFORE_DESCRIPTION = " · "


def offer(descriptions: Mapping[str, str], typed: str) -> list[Choice[str]]:
    """Returns choices for the names that contain every typed word.

    An exact match comes first, so that every name can be reached.
    """
    wanted = typed.strip().casefold()
    found = [name for name in descriptions if all(word in name.casefold() for word in wanted.split())]
    found.sort(key=lambda name: (name.casefold() != wanted, not name.casefold().startswith(wanted)))
    return [Choice(name=_label(name, descriptions[name]), value=_token(name)) for name in found[:25]]


def meant(names: Iterable[str], given: str) -> str | None:
    """Returns the name that a member chose or typed, or None if it matches none of the names."""
    given = given.strip()
    names = list(names)
    exact = (name for name in names if given in (name, _token(name)))
    return next(exact, None) or next((name for name in names if name.casefold() == given.casefold()), None)


def chosen(names: Iterable[str], given: str) -> str:
    """Returns the name that a member chose or typed from a list with descriptions.

    A text that matches no name is returned as it is, for the core to refuse.
    """
    names = list(names)
    # Discord sends a choice's label in place of its value if the member pastes or edits the command.
    labelled = (name for name in names if given.strip().startswith(name + _BEFORE_DESCRIPTION))
    return meant(names, given) or next(labelled, clean(given))


def menus(descriptions: Mapping[str, str], placeholder: str, action: str) -> tuple[Menu, ...]:
    """Builds select menus with as many of the names as one message can carry."""
    options = [Option(_label(name, ""), _token(name), fit(about, 100)) for name, about in descriptions.items()]
    starts = range(0, len(options), MAX_OPTIONS)[:MAX_ROWS]
    return tuple(Menu(placeholder, action, tuple(options[start : start + MAX_OPTIONS])) for start in starts)


def _token(name: str) -> str:
    return name if width(name) <= 100 else f"{fit(name, 80)}{hashlib.sha256(name.encode()).hexdigest()[:16]}"


def _label(name: str, description: str) -> str:
    if width(name) > 100:
        return f"{fit(name, 50)}{fit(name[::-1], 48, '')[::-1]}"  # long names often differ only at the end
    label = name + _BEFORE_DESCRIPTION + description if description else name
    return label if width(label) <= 100 else fit(label, 100)


async def typed_pick(invocation: Invocation, *, agent: str = "", model: str = "") -> Pick:
    """Resolves the agent and the model that a member chose or typed. An unknown name is left for the core to refuse."""
    if agent:
        agent = chosen((option.name for option in await open_agents(invocation)), agent)
    if model:
        choice = await invocation.core.choices.at(invocation.actor, invocation.place, Pick(agent))
        model = meant(await invocation.core.agents.models(choice.agent), model) or model
    return Pick(agent, model)


async def open_agents(invocation: Invocation) -> list[Agent]:
    return await invocation.core.choices.agents_at(invocation.actor, invocation.place)


async def offer_agents(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    agents = await open_agents(invocation_of(interaction))
    return offer({agent.name: agent.description for agent in agents}, typed)


async def offer_models(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    invocation = invocation_of(interaction)
    try:
        named = await typed_pick(invocation, agent=interaction.namespace.agent or "")
        choice = await invocation.core.choices.at(invocation.actor, invocation.place, named)
    except Refusal:
        return []
    if not invocation.actor.may_use(choice.agent):
        return []
    models = [choice.model] if choice.here.locked else await invocation.core.agents.models(choice.agent)
    return offer(dict.fromkeys(filter(None, models), ""), typed)
