"""Registers the bot's slash commands with Discord, described in every language that it has."""

import asyncio
import hashlib
import json
import logging

import discord
from discord import app_commands

from bot.core.tasks import delays
from bot.discord_ui import languages
from bot.discord_ui.delivery.failures import DiscordError, translated
from bot.store import metadata
from bot.store.database import Database

log = logging.getLogger(__name__)


async def sync_if_changed(tree: app_commands.CommandTree[discord.Client], db: Database) -> None:
    """Syncs the command tree if it has changed since the last sync, and retries until that succeeds.

    Discord limits syncs, and each one briefly outdates the commands in members' apps.
    """
    name = f"commands of {tree.client.application_id}"  # not for Discord
    described = json.dumps([command.to_dict(tree) for command in tree.get_commands()], sort_keys=True)
    digest = await asyncio.to_thread(_digest, described)
    waits = delays(first=1, longest=3600, factor=4)
    while await db.read(metadata.get, name) != digest:
        try:
            await _sync(tree)
        except DiscordError as error:
            log.warning("Could not sync the slash commands, and will try again: %s", error)
            await asyncio.sleep(max(next(waits), error.retry_after))
        else:
            await db.write(metadata.put, name, digest)
            log.info("The slash commands have been synced.")


class CommandTranslator(app_commands.Translator):
    """Translates descriptions and the names of message commands. Slash commands keep their English names."""

    def __init__(self) -> None:
        self._loaded = {path: languages.load(path) for path in languages.CATALOGUES.values()}

    async def translate(
        self, string: app_commands.locale_str, locale: discord.Locale, context: app_commands.TranslationContextTypes
    ) -> str | None:
        catalogue = languages.catalogue_for(str(locale.value))
        if catalogue is None or not is_translated(context):
            return None
        return self._loaded[catalogue].gettext(string.message)


def is_translated(context: app_commands.TranslationContextTypes) -> bool:
    return context.location.name.endswith("_description") or isinstance(context.data, app_commands.ContextMenu)


async def _sync(tree: app_commands.CommandTree[discord.Client]) -> None:
    """Syncs once. The translations are dropped afterwards, so that an unused language takes no memory."""
    await tree.set_translator(await asyncio.to_thread(CommandTranslator))
    try:
        with translated():
            await tree.sync()
    finally:
        await tree.set_translator(None)


def _digest(commands: str) -> str:
    digest = hashlib.sha256(commands.encode())
    for path in languages.CATALOGUES.values():
        digest.update(path.read_bytes())
    return digest.hexdigest()
