"""All the commands, behind the one access check."""

import asyncio
import hashlib
import json
import logging
from typing import Any

import discord
from discord import app_commands

from bot.core.policy.access import Rank
from bot.discord_ui.commands import about, audit, chat, privacy, server, steering
from bot.discord_ui.delivery.wire import REQUEST_ERRORS
from bot.discord_ui.invocations import Frontend, begin, invocation_of
from bot.store import facts

log = logging.getLogger(__name__)
COMMANDS: tuple[app_commands.Command[Any, ..., None] | app_commands.Group, ...] = (
    *(chat.chat, chat.agent, chat.model, about.usage, about.help_command),
    *(steering.stop, steering.retry, steering.reset, privacy.export, privacy.forget),
    *(audit.group, server.group),
)


class Commands(app_commands.CommandTree[discord.Client]):
    def __init__(self, client: discord.Client, frontend: Frontend) -> None:
        super().__init__(
            client,
            allowed_installs=app_commands.AppInstallationType(guild=True, user=False),
            allowed_contexts=app_commands.AppCommandContext(guild=True, dm_channel=True, private_channel=False),
        )
        self._frontend = frontend
        for command in COMMANDS:
            self.add_command(command)

    async def interaction_check(self, interaction: discord.Interaction, /) -> bool:
        """Unlike a command's own checks, this also runs for autocomplete."""
        rank = interaction.command.extras.get("rank", Rank.MEMBER) if interaction.command else Rank.MEMBER
        return await begin(self._frontend, interaction, rank) is not None

    async def on_error(self, interaction: discord.Interaction, error: app_commands.AppCommandError, /) -> None:
        invocation = invocation_of(interaction)
        if isinstance(error, app_commands.TransformerError):
            await invocation.reply("I cannot see that channel, role or member here. Check my permissions.")
        else:
            await invocation.fail(error.__cause__ or error)

    async def sync_if_changed(self) -> None:
        """Discord limits syncs, and each one briefly outdates the commands in members' apps."""
        db = self._frontend.core.db
        name = f"commands of {self.client.application_id}"
        described = json.dumps([command.to_dict(self) for command in self.get_commands()], sort_keys=True)
        digest = hashlib.sha256(described.encode()).hexdigest()
        delay = 1
        while await db.read(facts.get, name) != digest:
            try:
                await self.sync()
            except REQUEST_ERRORS as error:
                log.warning("Could not sync the slash commands, and will try again: %s", error)
                await asyncio.sleep(delay)
                delay = min(4 * delay, 3600)
            else:
                await db.write(facts.put, name, digest)
                log.info("The slash commands have been synced.")
