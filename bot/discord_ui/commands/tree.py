"""This module gathers all commands into one tree, behind one access check."""

from collections.abc import Sequence

import discord
from discord import app_commands

from bot.core.policy.access import Rank
from bot.discord_ui.commands import about, audit, chat, controls, helpdesk, privacy, reviewing, server
from bot.discord_ui.feature import Command, DiscordFeature
from bot.discord_ui.invocations import DiscordServices, begin, invocation_of
from bot.domain.phrases import Phrase

_COMMANDS: tuple[Command, ...] = (
    *(chat.chat, chat.agent, chat.model, about.usage, about.help_command),
    *(controls.stop, controls.retry, controls.reset, privacy.export, privacy.forget, reviewing.report),
    *(controls.quiet, helpdesk.solved, helpdesk.handover, helpdesk.resume, audit.group),
)


def all_commands(features: Sequence[DiscordFeature | type[DiscordFeature]]) -> list[Command]:
    server_group = server.group_with(command for feature in features for command in feature.server_commands)
    return [*_COMMANDS, server_group, *(command for feature in features for command in feature.commands)]


class Commands(app_commands.CommandTree[discord.Client]):
    """Holds the commands, and begins an Invocation for every use of one."""

    def __init__(self, services: DiscordServices, features: Sequence[DiscordFeature]) -> None:
        super().__init__(
            services.client,
            allowed_installs=app_commands.AppInstallationType(guild=True, user=False),
            allowed_contexts=app_commands.AppCommandContext(guild=True, dm_channel=True, private_channel=False),
        )
        self._services = services
        for command in all_commands(features):
            self.add_command(command)

    async def interaction_check(self, interaction: discord.Interaction, /) -> bool:
        """Check the caller's access. Unlike a command's own checks, this also runs for autocomplete."""
        rank = interaction.command.extras.get("rank", Rank.MEMBER) if interaction.command else Rank.MEMBER
        return await begin(self._services, interaction, rank) is not None

    async def on_error(self, interaction: discord.Interaction, error: app_commands.AppCommandError, /) -> None:
        invocation = invocation_of(interaction)
        if isinstance(error, app_commands.TransformerError):
            await invocation.reply(Phrase("I cannot see that channel, role or member here. Check my permissions."))
        else:
            await invocation.fail(error.__cause__ or error)
