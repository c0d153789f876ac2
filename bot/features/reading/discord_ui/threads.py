"""This module finds threads by their ids. discord.py knows only the active ones."""

from contextlib import suppress
from functools import partial
from typing import Any

import discord
from cachetools import TTLCache

from bot.discord_ui.delivery.failures import DiscordError
from bot.discord_ui.feature import Listeners
from bot.discord_ui.inbound.fetching import Fetch


class Threads:
    """Fetches archived threads, and remembers them for ten minutes or until they change."""

    def __init__(self, client: discord.Client, fetch: Fetch) -> None:
        self._client = client
        self._fetch = fetch
        self._known: TTLCache[int, discord.Thread | None] = TTLCache(2000, 600)

    async def get(self, guild: discord.Guild, thread_id: int) -> discord.Thread | None:
        """Return the server's thread, or None if there is none that the bot can see. An outage raises DiscordError."""
        if active := guild.get_thread(thread_id):
            return active
        try:
            thread = self._known[thread_id]
        except KeyError:
            thread = self._known[thread_id] = await self._fetched(thread_id)
        return thread if thread and thread.guild.id == guild.id else None

    def learn(self, guild: discord.Guild, data: Any) -> None:
        """Remember a thread that Discord has described along with a search's hits."""
        with suppress(KeyError):  # then it is fetched whole
            thread = discord.Thread(guild=guild, state=guild._state, data=data)
            self._known[thread.id] = thread

    def listeners(self) -> Listeners:
        return {"raw_thread_update": self._on_change, "raw_thread_delete": self._on_change}

    async def _on_change(self, event: discord.RawThreadUpdateEvent | discord.RawThreadDeleteEvent) -> None:
        self._known.pop(event.thread_id, None)

    async def _fetched(self, thread_id: int) -> discord.Thread | None:
        try:
            channel = await self._fetch(partial(self._client.fetch_channel, thread_id))
        except DiscordError as failure:
            if failure.transient:
                raise
            return None
        return channel if isinstance(channel, discord.Thread) else None
