"""Registers the bot's slash commands with Discord."""

import asyncio
import hashlib
import json
import logging

import discord
from discord import app_commands

from bot.core.tasks import delays
from bot.discord_ui.delivery.failures import DiscordError, translated
from bot.store import metadata
from bot.store.database import Database

log = logging.getLogger(__name__)


async def sync_if_changed(tree: app_commands.CommandTree[discord.Client], db: Database) -> None:
    """Syncs the command tree if it has changed since the last sync, and retries until that succeeds.

    Discord limits syncs, and each one briefly outdates the commands in members' apps.
    """
    name = f"commands of {tree.client.application_id}"
    described = json.dumps([command.to_dict(tree) for command in tree.get_commands()], sort_keys=True)
    digest = hashlib.sha256(described.encode()).hexdigest()
    waits = delays(first=1, longest=3600, factor=4)
    while await db.read(metadata.get, name) != digest:
        try:
            with translated():
                await tree.sync()
        except DiscordError as error:
            log.warning("Could not sync the slash commands, and will try again: %s", error)
            await asyncio.sleep(max(next(waits), error.retry_after))
        else:
            await db.write(metadata.put, name, digest)
            log.info("The slash commands have been synced.")
