"""Records how far the bot has read each channel. Every message up to a stored checkpoint has been processed.

A channel in use has its own checkpoint, and a server has one for all its other channels. A checkpoint advances only
while the bot is sure to have missed nothing, and never past a message that is still being processed.
"""

import asyncio
import itertools
from collections.abc import Iterator
from contextlib import contextmanager

import discord

from bot.core.tasks import log_failure
from bot.discord_ui.inbound.coverage import Coverages
from bot.domain.errors import StorageError
from bot.store import channels
from bot.store.database import Database

_SAVE_SECONDS = 1
_SERVERS_EVERY = 10  # saves; if a server's checkpoint lags, a few messages are merely read again


class Checkpoints:
    """Collects the checkpoints of channels and servers in memory, and stores them periodically."""

    def __init__(self, db: Database, coverages: Coverages) -> None:
        self._db = db
        self._coverages = coverages
        self._channels: dict[int, int] = {}
        self._servers: dict[discord.Guild, int] = {}
        self._busy: list[discord.Message] = []

    @contextmanager
    def dealing_with(self, message: discord.Message) -> Iterator[None]:
        coverage = self._coverages.of(message.guild)
        self._busy.append(message)
        try:
            yield
            if coverage.covers(message.channel.id):
                self.advance(message.channel.id, message.id)
            self.advance_server(message.guild, message.id)
        finally:
            self._busy.remove(message)

    def advance(self, channel_id: int, message_id: int) -> None:
        self._channels[channel_id] = max(message_id, self._channels.get(channel_id, 0))

    def advance_server(self, guild: discord.Guild | None, message_id: int) -> None:
        """Advances a server's checkpoint. It is stored only after the catch-up on that server has finished."""
        if guild:
            self._servers[guild] = max(message_id, self._servers.get(guild, 0))

    def leave(self, guild: discord.Guild) -> None:
        self._servers.pop(guild, None)

    async def keep_saving(self) -> None:
        for count in itertools.count(1):
            await asyncio.sleep(_SAVE_SECONDS)
            try:
                await self.save(servers=count % _SERVERS_EVERY == 0)
            except StorageError as error:
                log_failure("Saving how far the bot has read", error)
                await asyncio.sleep(30)

    async def save(self, *, servers: bool = True) -> None:
        busy = {message.channel.id for message in self._busy}
        if settled := {channel_id: self._channels.pop(channel_id) for channel_id in self._channels.keys() - busy}:
            await self._db.write(channels.advance, settled)
        if servers:
            idle = self._servers.keys() - {message.guild for message in self._busy}
            if settled := {guild.id: self._servers.pop(guild) for guild in idle if self._coverages.of(guild).swept}:
                await self._db.write(channels.advance_servers, settled)
