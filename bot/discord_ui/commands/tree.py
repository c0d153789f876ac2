"""All the commands, behind the one access check."""

from typing import Any

import discord
from discord import app_commands

from bot.core.policy.access import Rank
from bot.discord_ui.commands import about, audit, chat, controls, helpdesk, privacy, reviewing, server
from bot.discord_ui.invocations import DiscordServices, begin, invocation_of
from bot.features.knowledge.discord_ui import commands
from bot.features.memory import commands

COMMANDS: tuple[app_commands.Command[Any, ..., None] | app_commands.Group, ...] = (
    *(chat.chat, chat.agent, chat.model, about.usage, about.help_command),
    *(controls.stop, controls.retry, controls.reset, privacy.export, privacy.forget, commands.memory),
    *(helpdesk.solved, helpdesk.handover, helpdesk.resume, audit.group, server.group, commands.group),
)
MESSAGE_COMMANDS = (reviewing.report, commands.add_message)


class Commands(app_commands.CommandTree[discord.Client]):
    """The command tree, which begins an Invocation for every use of a command."""

    def __init__(self, client: discord.Client, services: DiscordServices) -> None:
        super().__init__(
            client,
            allowed_installs=app_commands.AppInstallationType(guild=True, user=False),
            allowed_contexts=app_commands.AppCommandContext(guild=True, dm_channel=True, private_channel=False),
        )
        self._services = services
        for command in (*COMMANDS, *MESSAGE_COMMANDS):
            self.add_command(command)

    async def interaction_check(self, interaction: discord.Interaction, /) -> bool:
        """Unlike a command's own checks, this also runs for autocomplete."""
        rank = interaction.command.extras.get("rank", Rank.MEMBER) if interaction.command else Rank.MEMBER
        return await begin(self._services, interaction, rank) is not None

    async def on_error(self, interaction: discord.Interaction, error: app_commands.AppCommandError, /) -> None:
        invocation = invocation_of(interaction)
        if isinstance(error, app_commands.TransformerError):
            await invocation.reply("I cannot see that channel, role or member here. Check my permissions.")
        else:
            await invocation.fail(error.__cause__ or error)
