"""Finds what was said while the bot could not hear.

Each channel in use has a stored mark: every message up to it has been dealt with. A mark moves only while the bot is
sure to have missed nothing there. When a server comes back, only channels whose last message is past it are read.
"""

import asyncio
import logging
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

import discord

from bot.core.tasks import delays, log_failure
from bot.core.wiring import Core
from bot.discord_ui.delivery.pacer import Priority
from bot.discord_ui.delivery.wire import REQUEST_ERRORS, urgency
from bot.discord_ui.intake import Intake
from bot.discord_ui.people import guild_id_of
from bot.domain.errors import StorageError
from bot.domain.history import DIRECT
from bot.domain.ids import id_at
from bot.store import channels
from bot.store.database import Database

log = logging.getLogger(__name__)
MAX_MESSAGES = 1000  # for each channel
_SAVE_SECONDS = 1
_LONGEST_RETRY = 120


@dataclass
class _Coverage:
    """How much of one server the bot has caught up on, since Discord last stopped sending its events."""

    whole: bool = False
    channel_ids: set[int] = field(default_factory=set)  # until it is whole

    def covers(self, channel_id: int) -> bool:
        return self.whole or channel_id in self.channel_ids


class CatchUp:
    """Every message passes through here, so that none is taken before those that were missed."""

    def __init__(self, client: discord.Client, core: Core, db: Database, intake: Intake, minutes: int) -> None:
        self._client = client
        self._core = core
        self._db = db
        self._intake = intake
        self._minutes = minutes
        self._shards: defaultdict[int, defaultdict[int, _Coverage]] = defaultdict(lambda: defaultdict(_Coverage))
        self._heard: dict[int, int] = {}
        self._busy = Counter[int]()

    async def hear(self, message: discord.Message) -> None:
        """Take a live message, after any that were missed before it."""
        channel = message.channel
        coverage = self._coverage(message.guild)
        self._busy[channel.id] += 1
        try:
            if self._intake.may_concern_us(message):
                starts_thread = isinstance(channel, discord.abc.GuildChannel)
                async with self._intake.in_order(message.id if starts_thread else channel.id):
                    due = set() if starts_thread else await self._read_missed(coverage, channel)
                    self._wake(due | {await self._intake.take(message)})
            if coverage.covers(channel.id):
                self._heard[channel.id] = max(message.id, self._heard.get(channel.id, 0))
        finally:
            self._busy -= Counter([channel.id])

    def lose_shard(self, shard_id: int) -> None:
        """It has a new session, so Discord replays nothing of what it missed."""
        self._shards.pop(shard_id, None)

    def lose_guild(self, guild: discord.Guild) -> None:
        self._shards[guild.shard_id].pop(guild.id, None)

    async def sweep(self, guild: discord.Guild | None) -> None:
        """Catch up on a server, or with None, on direct messages."""
        urgency.set(Priority.BACKGROUND)
        coverage = self._coverage(guild)
        waits = delays(first=1, longest=_LONGEST_RETRY)
        marks = await self._db.read(channels.marks, guild.id if guild else DIRECT)
        behind = self._behind(guild, marks)
        while coverage is self._coverage(guild):
            for channel in behind:
                async with self._intake.in_order(channel.id):
                    # A thread without a mark was heard at least until the last message that was heard anywhere.
                    self._wake(await self._read_missed(coverage, channel, max(marks.values())))
            if all(coverage.covers(channel.id) for channel in behind):
                coverage.whole = True
                coverage.channel_ids = set()
                return
            await asyncio.sleep(next(waits))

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
            await self._db.write(channels.advance, settled)

    def _behind(self, guild: discord.Guild | None, marks: dict[int, int]) -> list["discord.abc.MessageableChannel"]:
        horizon = self._horizon()
        latest = max(marks.values(), default=0)
        if guild is None:  # Discord does not say which direct channels have news, so those lately used are asked
            return [self._client.get_partial_messageable(n) for n, mark in marks.items() if mark > horizon]
        in_use: list[discord.Thread | discord.TextChannel] = [t for t in guild.threads if t.parent_id in marks]
        in_use += [channel for channel in guild.text_channels if channel.id in marks]
        return [c for c in in_use if (c.last_message_id or 0) > max(marks.get(c.id, latest), horizon)]

    async def _read_missed(
        self, coverage: _Coverage, channel: "discord.abc.MessageableChannel", if_unmarked: int | None = None
    ) -> set[int | None]:
        """Returns the conversations that now await an answer."""
        due: set[int | None] = set()
        if coverage.covers(channel.id):
            return due
        mark = await self._db.read(channels.heard_until, channel.id) or if_unmarked
        if mark and self._minutes:
            after = discord.Object(max(mark, self._horizon()))
            try:
                async for message in channel.history(limit=MAX_MESSAGES, after=after, oldest_first=True):
                    due.add(await self._take_missed(message))
                    mark = message.id
            except REQUEST_ERRORS as error:
                log.warning("Could not catch up on channel %d: %s", channel.id, error)
                if not isinstance(error, discord.Forbidden | discord.NotFound):
                    return due
            self._heard[channel.id] = max(mark, self._heard.get(channel.id, 0))
        if mark:
            coverage.channel_ids.add(channel.id)
        return due

    async def _take_missed(self, message: discord.Message) -> int | None:
        guild = message.guild
        history = self._core.history
        if not self._intake.may_concern_us(message) or await history.is_known(message.id):
            return None
        if not await history.may_read(guild_id_of(message), message.author.id, message.id):
            return None
        if guild and not isinstance(message.author, discord.Member):  # a fetched message comes without its roles
            with suppress(discord.NotFound):
                message.author = await guild.fetch_member(message.author.id)
        return await self._intake.take(message)

    def _wake(self, conversation_ids: set[int | None]) -> None:
        for conversation_id in filter(None, conversation_ids):
            self._core.conversations.wake(conversation_id)

    def _coverage(self, guild: discord.Guild | None) -> _Coverage:
        return self._shards[guild.shard_id][guild.id] if guild else self._shards[0][DIRECT]

    def _horizon(self) -> int:
        return id_at(time.time() - 60 * self._minutes)
