"""This module has `/help` and `/usage`."""

import discord
from discord import app_commands

from bot.discord_ui.feature import DiscordFeature
from bot.discord_ui.invocations import invocation_of
from bot.discord_ui.render.phrases import marked_up
from bot.domain.phrases import Phrase

_HELP = """\
**I put AI agents in threads.** Mention me in a channel, or use `/chat`, and I open a thread and answer there. \
In my threads you need no mention, and in others you do. \
I read text, PDF and Office files, and may see images and hear voice messages.

`/agent` `/model` pick who answers: in a thread for that thread, in a channel for your new ones
`/stop` `/retry` `/reset` stop a reply, have the last one written again, or start afresh
`/quiet` `/resume` have me answer only mentions in a thread, or everything again
`/export` `/forget` download a thread, or erase what I have stored of you
`/solved` `/handover` `/resume` in a help channel: close a question, ask for a person, or bring the agent back
`/usage` your tokens for today{of_features}

When an agent uses a tool, a card shows what it asked and what it got. **Details** shows all of it, and **Report** \
sends it to the moderators, who have `/audit`, `/server` and `/knowledge`. To report a reply, pick **Apps → Report** \
on it, or react with 👎.
-# What you write to me is stored and sent to the agent's provider, as can be what you reply or link to and the \
messages just above your mention. Moderators can search questions, replies and tool calls."""


@app_commands.command(name="help", description="How to use this bot")
async def help_command(interaction: discord.Interaction) -> None:
    application = interaction.client.application
    policy = application and application.privacy_policy_url
    invocation = invocation_of(interaction)
    lines = (feature.help_line for feature in invocation.core.features if isinstance(feature, DiscordFeature))
    text = _HELP.format(of_features="".join(f"\n{line}" for line in lines if line))
    await invocation.reply(f"{text}\n-# Privacy policy: <{policy}>" if policy else text)


@app_commands.command(description="How many tokens you have used today, and how many are left")
async def usage(interaction: discord.Interaction) -> None:
    invocation = invocation_of(interaction)
    status = await invocation.core.servers.budget_of(invocation.actor)
    own = status.member
    server = status.server
    paid = status.paid
    left = "You have no limit of your own." if paid.limit is None else ""
    if own.limit is not None:
        left = f"**{own.left:,}** of {own.limit:,} are left."
    lines = [f"You have used **{own.used:,}** tokens today. {left}".rstrip()]
    if paid.limit is not None:
        text = "On models that are not free, {left} of {limit} are left."
        lines.append(marked_up(Phrase(text, {"left": f"{paid.left:,}", "limit": f"{paid.limit:,}"})))
    if server.limit is not None:
        lines.append(f"The whole server has used {server.used:,}, and has {server.left:,} of {server.limit:,} left.")
    lines.append(f"The count resets <t:{status.resets_at}:R>.")
    if not status.money.covers():
        lines.append("This server's spending limit for the month is used up.")
        if status.money.assumed:
            lines.append(marked_up(Phrase("Spending of unknown price has counted against it at an assumed price.")))
    await invocation.reply("\n".join(lines))
