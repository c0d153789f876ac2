"""This module has `/help` and `/usage`."""

import discord
from discord import app_commands

from bot.discord_ui.commands.choices import open_agents
from bot.discord_ui.feature import DiscordFeature
from bot.discord_ui.invocations import invocation_of
from bot.discord_ui.languages import plain
from bot.discord_ui.render.phrases import in_lines, marked_up
from bot.domain.phrases import Mention, Moment, Phrase, plural

_EXAMPLE = Phrase("**Try it:** {bot} how do I boil an egg?")
_HOW = Phrase("I answer in a thread, where you need not mention me again. You can attach files.")
_HOW_IN_A_CHANNEL = Phrase("I answer right here. Reply to my answer to go on in a thread. You can attach files.")
_HOW_IN_PRIVATE = Phrase("Here you can simply write to me. You can attach files.")
_CONTROLS = Phrase("`/stop` `/retry` `/reset` stop a reply, have it written again, or start afresh")
_CHOICE = Phrase("`/agent` `/model` pick who answers")
_QUIET = Phrase("`/quiet` `/resume` have me answer only mentions in a thread, or everything again")
_HELPDESK = Phrase("`/solved` `/handover` close your question, or ask for a person")
_DATA = Phrase("`/usage` `/export` `/forget` see your tokens, download a thread, or erase your data")
_REPORT = Phrase("To report a reply, pick **Apps → Report** on it, or react with 👎.")
_PRIVACY = Phrase(
    "What you write to me is stored and sent to the agent's provider, as can be what you reply or link to and the "
    "messages just above your mention. Moderators can search it."
)


@app_commands.command(name="help", description="How to use this bot")
async def help_command(interaction: discord.Interaction) -> None:
    invocation = invocation_of(interaction)
    core = invocation.core
    here = invocation.rules.at(invocation.place.channel_ids)
    agents = await open_agents(invocation)
    in_a_server = interaction.guild_id is not None
    bot = Mention(interaction.client.user.id if interaction.client.user else 0)
    how = _HOW_IN_A_CHANNEL if here.replies_in_channel else _HOW
    lines = [_EXAMPLE.with_values(bot=bot), how if in_a_server else _HOW_IN_PRIVATE, _CONTROLS]
    if not here.locked and (len(agents) > 1 or any(agent.models for agent in agents)):
        lines.append(_CHOICE)
    if in_a_server:
        lines.append(_HELPDESK if here.helpers else _QUIET)
    for feature in core.features:
        if isinstance(feature, DiscordFeature) and (line := feature.help_line(agents, invocation.rules)):
            lines.append(line)
    lines += [_DATA, _REPORT] if in_a_server else [_DATA]
    small_print = marked_up(_PRIVACY)
    if policy := interaction.client.application and interaction.client.application.privacy_policy_url:
        small_print += f" [{plain(Phrase('Privacy policy'))}](<{policy}>)"
    await invocation.reply(f"{in_lines(*lines)}\n-# {small_print}")


@app_commands.command(description="How many tokens you have used today, and how many are left")
async def usage(interaction: discord.Interaction) -> None:
    invocation = invocation_of(interaction)
    status = await invocation.core.servers.budget_of(invocation.actor)
    own, server, paid = status.member, status.server, status.paid
    lines = [plural("You have used **{count}** token today.", "You have used **{count}** tokens today.", own.used)]
    if own.limit is not None:
        lines.append(Phrase("**{left}** of {limit} are left.", {"left": own.left or 0, "limit": own.limit}))
    elif paid.limit is None:
        lines.append(Phrase("You have no limit of your own."))
    if paid.limit is not None:
        on_paid_models = Phrase("On models that are not free, {left} of {limit} are left.")
        lines.append(on_paid_models.with_values(left=paid.left or 0, limit=paid.limit))
    if server.limit is not None:
        of_the_server = Phrase("The whole server has used {used}, and has {left} of {limit} left.")
        lines.append(of_the_server.with_values(used=server.used, left=server.left or 0, limit=server.limit))
    lines.append(Phrase("The count resets {when}.", {"when": Moment(int(status.resets_at), relative=True)}))
    if not status.money.covers():
        lines.append(Phrase("This server's spending limit for the month is used up."))
        if status.money.assumed:
            lines.append(Phrase("Spending of unknown price has counted against it at an assumed price."))
    await invocation.reply(in_lines(*lines))
