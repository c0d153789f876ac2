"""This module has `/server reading`."""

from dataclasses import replace

import discord
from discord import app_commands

from bot.core.policy.access import Rank
from bot.discord_ui.invocations import invocation_of, needs
from bot.discord_ui.render.phrases import marked_up
from bot.domain.phrases import Phrase
from bot.domain.rules import Rule, ServerRules
from bot.features.reading.results import TOOL_NAMES

_ON = Phrase(
    "Reading is on. Agents can read and search the channels that everyone in their thread can read, and what they "
    "read goes to their provider. Channels that are blocked with `/server access` stay out."
)
_OFF = Phrase("Reading is off. Agents cannot read or search channels until a manager uses `/server reading`.")
_NO_AGENT_CAN = Phrase(
    "No agent here can use `read_channel` or `search_messages`. The bot's owner has to list them among an agent's "
    "tools, and `/server tool` must not deny them."
)


def described(rules: ServerRules) -> str:
    return marked_up(_ON if rules.reads_channels else _OFF)


@app_commands.command(description="Whether agents may read and search this server", extras=needs(Rank.MANAGER))
@app_commands.describe(enabled="What they read goes to their provider, though its authors did not address the bot")
async def reading(interaction: discord.Interaction, enabled: bool) -> None:
    invocation = invocation_of(interaction)
    what = Phrase("let agents read this server") if enabled else Phrase("stopped agents from reading this server")
    rules = await invocation.core.servers.change(
        invocation.actor, Rank.MANAGER, what, lambda rules: replace(rules, reads_channels=enabled)
    )
    agents = (await invocation.core.agents.roster(invocation.actor.guild_id)).agents.values()
    usable = (it.lists(name) and rules.rule_for(name, it) is not Rule.DENY for it in agents for name in TOOL_NAMES)
    warning = f"\n⚠️ {marked_up(_NO_AGENT_CAN)}" if enabled and not any(usable) else ""
    await invocation.reply(described(rules) + warning)
