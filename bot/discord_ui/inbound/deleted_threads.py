"""Finds the threads and channels that were deleted while the bot was away, and erases their conversations."""

import asyncio
from functools import partial

import discord

from bot.discord_ui import permissions
from bot.discord_ui.delivery.failures import UNKNOWN_CHANNEL, DiscordError, persistently
from bot.discord_ui.delivery.pacer import Priority
from bot.discord_ui.delivery.request_runner import urgency
from bot.discord_ui.delivery.rest import Rest
from bot.discord_ui.inbound.coverage import Coverages
from bot.discord_ui.inbound.intake import Intake
from bot.discord_ui.inbound.tags import Tags
from bot.store import channels
from bot.store.database import Database

PAUSE = 0.25  # seconds between two lookups, for all servers together
_PATIENCE = 180  # seconds for which one lookup is retried during an outage


class DeletedThreads:
    """Asks Discord for each stored thread that a server no longer lists, and erases those that were deleted.

    Discord also omits archived and hidden threads, so only an "unknown channel" error counts as a deletion.
    """

    def __init__(
        self, client: discord.Client, db: Database, rest: Rest, intake: Intake, tags: Tags, coverages: Coverages
    ) -> None:
        self._client = client
        self._db = db
        self._rest = rest
        self._intake = intake
        self._tags = tags
        self._coverages = coverages
        self._one_at_a_time = asyncio.Lock()

    async def sweep(self, guild: discord.Guild) -> None:
        urgency.set(Priority.BACKGROUND)
        coverage = self._coverages.of(guild)
        parents = await self._db.read(channels.threads_to_look_for, guild.id, coverage.since)
        in_use = {*parents.values(), *await self._db.read(channels.with_threadless_conversations, guild.id)}
        missing_parents = {parent for parent in in_use if guild.get_channel(parent) is None}
        for channel_id in (*missing_parents, *parents):
            if coverage is not self._coverages.of(guild):
                return
            if channel_id in missing_parents or _could_tell(guild, channel_id, parents[channel_id]):
                async with self._one_at_a_time:
                    await self._look_for(guild.id, channel_id)
                    await asyncio.sleep(PAUSE)

    async def _look_for(self, guild_id: int, channel_id: int) -> None:
        try:
            found = await persistently(
                partial(self._rest.read, partial(self._client.fetch_channel, channel_id)), within=_PATIENCE
            )
        except DiscordError as failure:
            if failure.code == UNKNOWN_CHANNEL:
                return await self._intake.delete_place(guild_id, channel_id)
            if failure.transient:
                return None  # it stays first in line for the next sweep
        else:
            if isinstance(found, discord.Thread):  # it may have been solved and closed meanwhile
                await self._tags.note(found)
        return await self._db.write(channels.mark_looked_for, channel_id)


def _could_tell(guild: discord.Guild, thread_id: int, parent_id: int) -> bool:
    """Says whether fetching a thread could show anything new: it is not cached, and its parent is visible."""
    if guild.get_thread(thread_id):
        return False
    parent = guild.get_channel(parent_id)
    return parent is not None and permissions.held_in(parent).view_channel
