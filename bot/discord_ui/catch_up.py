"""Finds what was said while the bot could not hear.

Each channel in use has a stored mark: every message up to it has been dealt with. A mark moves only while the bot is
sure to have missed nothing there. After a fresh connection, only channels whose last message is past it are read.
"""

import asyncio
import logging
import time
from collections import Counter
from contextlib import suppress

import discord

from bot.core.services import Core
from bot.core.tasks import log_failure
from bot.discord_ui.delivery.budget import Priority
from bot.discord_ui.delivery.wire import urgency
from bot.discord_ui.intake import Intake
from bot.domain.errors import StorageError
from bot.domain.history import DIRECT
from bot.domain.ids import id_at
from bot.store import channels, messages

log = logging.getLogger(__name__)
MAX_MESSAGES = 1000  # for each channel
_SAVE_SECONDS = 1
_RETRIES = (1, 3, 10, 30)


class CatchUp:
    def __init__(self, client: discord.Client, core: Core, intake: Intake, minutes: int) -> None:
        self._client, self._core, self._intake, self._minutes = client, core, intake, minutes
        self._current_shards: set[int] = set()
        self._current_channels: dict[int, set[int]] = {}  # by shard, while the rest of that shard is behind
        self._heard: dict[int, int] = {}
        self._busy = Counter[int]()

    async def hear(self, message: discord.Message) -> None:
        """Take a live message, after any that were missed before it."""
        channel, shard = message.channel, message.guild.shard_id if message.guild else 0
        self._busy[channel.id] += 1
        try:
            if self._intake.may_concern_us(message):
                starts_thread = isinstance(channel, discord.abc.GuildChannel)
                async with self._intake.in_order(message.id if starts_thread else channel.id):
                    due = set() if starts_thread else await self._read_missed(shard, channel)
                    self._wake(due | {await self._intake.take(message)})
            if self._is_current(shard, channel.id):
                self._heard[channel.id] = max(message.id, self._heard.get(channel.id, 0))
        finally:
            self._busy -= Counter([channel.id])

    def fall_behind(self, shard: int) -> None:
        """The shard has a new session, so Discord replays nothing of what it missed."""
        self._current_shards.discard(shard)
        self._current_channels[shard] = set()

    async def sweep(self, shard: int) -> None:
        urgency.set(Priority.BACKGROUND)
        session = self._current_channels.setdefault(shard, set())
        for delay in _RETRIES:
            behind = await self._behind(shard)
            for channel in behind:
                async with self._intake.in_order(channel.id):
                    self._wake(await self._read_missed(shard, channel))
            if all(channel.id in session for channel in behind):
                break
            await asyncio.sleep(delay)
        if self._current_channels.get(shard) is session:
            self._current_shards.add(shard)
            del self._current_channels[shard]

    async def keep_saving(self) -> None:
        while True:
            await asyncio.sleep(_SAVE_SECONDS)
            try:
                await self.save()
            except StorageError as error:
                log_failure("Saving how far the bot has read", error)
                await asyncio.sleep(30)

    async def save(self) -> None:
        settled = {channel: self._heard.pop(channel) for channel in list(self._heard) if channel not in self._busy}
        if settled:
            await self._core.db.write(channels.advance, settled)

    async def _behind(self, shard: int) -> list["discord.abc.MessageableChannel"]:
        found: list[discord.abc.MessageableChannel] = []
        for channel_id, guild_id, heard_until in await self._core.db.read(channels.watched):
            guild = self._client.get_guild(guild_id)
            channel = guild.get_channel_or_thread(channel_id) if guild and guild.shard_id == shard else None
            if isinstance(channel, discord.TextChannel | discord.Thread):
                if (channel.last_message_id or 0) > max(heard_until, self._horizon()):
                    found.append(channel)
            elif guild_id == DIRECT and shard == 0 and heard_until > self._horizon():
                # Discord does not say which direct channels have news, so only those lately used are asked.
                found.append(self._client.get_partial_messageable(channel_id))
        return found

    async def _read_missed(self, shard: int, channel: "discord.abc.MessageableChannel") -> set[int | None]:
        if self._is_current(shard, channel.id):
            return set()
        session, due = self._current_channels.setdefault(shard, set()), set()
        heard_until = await self._core.db.read(channels.heard_until, channel.id)
        if heard_until is not None and self._minutes:
            after = discord.Object(max(heard_until, self._horizon()))
            try:
                async for message in channel.history(limit=MAX_MESSAGES, after=after, oldest_first=True):
                    due.add(await self._take_missed(message))
                    heard_until = message.id
            except (discord.HTTPException, OSError) as error:
                log.warning("Could not catch up on channel %d: %s", channel.id, error)
                if not isinstance(error, discord.Forbidden | discord.NotFound):
                    return due
            self._heard[channel.id] = max(heard_until, self._heard.get(channel.id, 0))
        session.add(channel.id)
        return due

    async def _take_missed(self, message: discord.Message) -> int | None:
        guild, db = message.guild, self._core.db
        if not self._intake.may_concern_us(message) or await db.read(messages.known, message.id):
            return None
        if not await db.read(messages.readable, guild.id if guild else DIRECT, message.author.id, message.id):
            return None
        if guild and not isinstance(message.author, discord.Member):  # a fetched message comes without its roles
            with suppress(discord.NotFound):
                message.author = await guild.fetch_member(message.author.id)
        return await self._intake.take(message)

    def _wake(self, conversation_ids: set[int | None]) -> None:
        for conversation_id in filter(None, conversation_ids):
            self._core.dispatcher.wake(conversation_id)

    def _is_current(self, shard: int, channel_id: int) -> bool:
        return shard in self._current_shards or channel_id in self._current_channels.get(shard, ())

    def _horizon(self) -> int:
        return id_at(time.time() - 60 * self._minutes)
