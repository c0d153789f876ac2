"""Implements `/server agent`, which creates, changes and removes a server's own agents."""

import discord
from discord import app_commands
from discord.app_commands import Choice, Range

from bot.core.policy.access import Rank
from bot.core.services.custom_agents import MAX_DESCRIPTION, MAX_INSTRUCTIONS, MAX_NAME, AgentEdits
from bot.discord_ui.commands.channel_rules import name_of
from bot.discord_ui.commands.choices import chosen, offer
from bot.discord_ui.forms import form
from bot.discord_ui.invocations import Invocation, invocation_of, needs
from bot.discord_ui.render.phrases import in_lines, marked_up
from bot.discord_ui.render.posts import Post, inert
from bot.domain.agents import CustomAgent
from bot.domain.calls import File
from bot.domain.errors import Refusal
from bot.domain.phrases import Markup, Name, Phrase, RoleMention, verbatim
from bot.domain.text import clean, folded


async def _offer_names(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    invocation = invocation_of(interaction)
    customs = await invocation.core.custom_agents.listed(invocation.actor.guild_id)
    return offer({custom.name: "" for custom in customs}, typed)


async def _offer_bases(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    return offer({base.name: base.description for base in invocation_of(interaction).core.custom_agents.bases()}, typed)


async def _offer_models(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    given = interaction.namespace
    return offer(dict.fromkeys(await _models(invocation_of(interaction), given.name or "", given.base), ""), typed)


async def _models(invocation: Invocation, name: str, base: str | None) -> list[str]:
    """Lists the models of the named base agent, or else of the base that this custom agent has or would get."""
    core = invocation.core
    bases = {agent.name: agent for agent in core.custom_agents.bases()}
    customs = await core.custom_agents.listed(invocation.actor.guild_id)
    so_far = (custom.base for custom in customs if folded(custom.name) == folded(name))
    found = bases.get(chosen(bases, base) if base else next(so_far, next(iter(bases), "")))
    return await core.agents.models(found) if found else []


@app_commands.command(description="Make, change or remove an agent of this server's own", extras=needs(Rank.MANAGER))
@app_commands.describe(
    name="A new name, or one to change",
    base="Which of the bot owner's agents it builds on",
    description="What members read when they pick it",
    model="Which of the base's models it starts with",
    role="Only for members with this role. @everyone lifts that",
    remove="Remove the agent",
)
@app_commands.autocomplete(name=_offer_names, base=_offer_bases, model=_offer_models)
async def agent(
    interaction: discord.Interaction,
    name: Range[str, 1, MAX_NAME],
    base: str | None = None,
    description: Range[str, 1, MAX_DESCRIPTION] | None = None,
    model: str | None = None,
    role: discord.Role | None = None,
    remove: bool = False,
) -> None:
    invocation = invocation_of(interaction)
    if remove:
        return await _remove(invocation, name)
    edits = AgentEdits(
        base=chosen(invocation.core.agents.configured.agents, base) if base else None,
        description=clean(description) if description else None,
        model=chosen(await _models(invocation, name, base), model) if model else None,
        role_id=role.id if role else None,
    )
    draft_id, custom = await invocation.core.custom_agents.draft(invocation.actor, name, edits)
    label = Phrase("Instructions, added to those of its base")
    return await invocation.ask(
        form(verbatim(custom.name), f"draft:{draft_id}", label, MAX_INSTRUCTIONS, filled_in=custom.instructions)
    )


async def submit(invocation: Invocation, target: str) -> None:
    try:
        custom = await invocation.core.custom_agents.finish(invocation.actor, int(target), invocation.typed)
    except Refusal as refusal:
        kept = File("instructions.txt", "text/plain", invocation.core.masker.mask(invocation.typed).encode())
        text = marked_up(Phrase("{why} Here is what you wrote.", {"why": refusal.phrase}))
        return await invocation.reply(Post(text, files=(kept,)) if kept.data else marked_up(refusal.phrase))
    saved = Phrase("Saved: {agent}", {"agent": Markup(described(invocation, custom))})
    hint = Phrase("Members can pick it with `/agent`, and `/server channel` makes it a channel's own.")
    return await invocation.reply(in_lines(saved, hint))


async def _remove(invocation: Invocation, name: str) -> None:
    custom = await invocation.core.custom_agents.remove(invocation.actor, name)
    lines = [Phrase("{agent} is removed. Its threads go on with another agent.", {"agent": Name(custom.name)})]
    if named_in := [name_of(at) for at, own in invocation.rules.by_channel.items() if own.agent == custom.name]:
        channels = tuple(map(Markup, named_in[:30]))
        lines.append(Phrase("⚠️ Pick another with `/server channel` for {channels}.", {"channels": channels}))
    # Attached, since it would otherwise be lost.
    kept = File("instructions.txt", "text/plain", custom.instructions.encode())
    await invocation.reply(Post(in_lines(*lines), files=(kept,) if kept.data else ()))


def described(invocation: Invocation, custom: CustomAgent) -> str:
    facts = [
        marked_up(Phrase("{agent} on {base}", {"agent": Name(custom.name), "base": custom.base})),
        inert(custom.model),
        inert(custom.description, 400),
    ]
    if custom.role_id:
        is_there = invocation.member.guild.get_role(custom.role_id)
        only_for = Phrase("only for {role}", {"role": RoleMention(custom.role_id)})
        facts.append(marked_up(only_for if is_there else Phrase("⚠️ only for a role that has been deleted")))
    if fault := invocation.core.agents.fault_of(custom):
        facts.append(marked_up(Phrase("⚠️ out of use: {why}", {"why": fault})))
    return " · ".join(filter(None, facts))
