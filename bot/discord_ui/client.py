"""The connection to Discord, and where each of its events goes."""

import asyncio
import logging
import sys
from typing import Any

import discord

from bot.config.settings import Settings
from bot.core.tasks import Tasks, log_failure
from bot.core.wiring import Core
from bot.discord_ui import permissions
from bot.discord_ui.buttons import on_press
from bot.discord_ui.catch_up import CatchUp
from bot.discord_ui.command_sync import sync_if_changed
from bot.discord_ui.commands.tree import Commands
from bot.discord_ui.delivery.log_channel import LogChannels
from bot.discord_ui.delivery.pacer import Pacer
from bot.discord_ui.delivery.presenter import DiscordPresenter
from bot.discord_ui.delivery.redraws import Redraws
from bot.discord_ui.delivery.rest import Rest
from bot.discord_ui.delivery.wire import Wire
from bot.discord_ui.intake import Intake
from bot.discord_ui.invocations import Frontend
from bot.discord_ui.login import check_intent
from bot.discord_ui.reader import Reader
from bot.domain.rules import Shards
from bot.parsing.parser import Parser
from bot.store import facts
from bot.store.database import Database

log = logging.getLogger(__name__)


class Threadwise(discord.AutoShardedClient):
    """The Discord client. It passes events on and decides nothing."""

    def __init__(self, settings: Settings, core: Core, db: Database, parser: Parser, tasks: Tasks) -> None:
        self.pacer = Pacer(max(1, int(settings.discord_requests_per_second * settings.shards.share)))
        wire = Wire(self.pacer, tasks)
        shards: dict[str, Any] = {"shard_count": settings.shard_count, "shard_ids": list(settings.shards.ids)}
        super().__init__(
            intents=discord.Intents(guilds=True, guild_messages=True, dm_messages=True, message_content=True),
            allowed_mentions=discord.AllowedMentions.none(),
            max_messages=None,
            guild_ready_timeout=1,
            http_trace=wire.trace,
            **(shards if settings.shard_count else {}),
        )
        rest = Rest(self.http, wire)
        self._settings = settings
        self._core = core
        self._db = db  # for Discord's own bookkeeping: what is posted, heard and synced
        self._tasks = tasks
        self._frontend = Frontend(core, rest, Redraws(core, db, rest), tasks)
        self._intake = Intake(self, core, rest, Reader(self, core.history, parser), tasks)
        self.catch_up = CatchUp(self, core, db, self._intake, settings.catch_up_minutes)
        self.tree = Commands(self, self._frontend)
        core.dispatcher.presenter = DiscordPresenter(self, core, db, rest, tasks)

    @property
    def connected(self) -> bool:
        return self.is_ready() and not any(shard.is_closed() for shard in self.shards.values())

    async def setup_hook(self) -> None:
        shards = self._settings.shards
        if self.application:
            check_intent(self.application)
            log.info("Invite the bot to a server with %s", permissions.invite_link(self.application.id))
        if 0 in shards.ids:
            self._tasks.spawn(sync_if_changed(self.tree, self._db))
        await self._core.dispatcher.recover(shards)
        self._tasks.spawn(LogChannels(self._db, self._frontend.rest, shards, self._tasks).run())
        self._tasks.spawn(self._frontend.redraws.keep_up(shards))
        self._tasks.spawn(self.catch_up.keep_saving())

    async def on_shard_connect(self, shard_id: int) -> None:
        self.catch_up.lose_shard(shard_id)

    async def on_shard_ready(self, shard_id: int) -> None:
        if shard_id == 0:
            self._tasks.spawn(self.catch_up.sweep(None))
        # Another application's token, tried on this database, must not pass for having left every server.
        if await self._db.write(facts.settle, "application", str(self.application_id)):
            await self._core.eraser.leave_if(lambda guild_id: self._has_left(guild_id, shard_id))

    def _has_left(self, guild_id: int, shard_id: int) -> bool:
        """Discord lists all of a shard's servers when it connects, even those that are unavailable."""
        return Shards(self.shard_count or 1, (shard_id,)).serves(guild_id) and self.get_guild(guild_id) is None

    async def on_guild_available(self, guild: discord.Guild) -> None:
        self._tasks.spawn(self.catch_up.sweep(guild))

    on_guild_join = on_guild_available  # also what discord.py calls a server that arrives very late

    async def on_guild_unavailable(self, guild: discord.Guild) -> None:
        self.catch_up.lose_guild(guild)

    async def on_ready(self) -> None:
        log.info("Ready as %s. Servers: %d.", self.user, len(self.guilds))

    async def on_message(self, message: discord.Message) -> None:
        await self.catch_up.hear(message)

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        if interaction.type in (discord.InteractionType.component, discord.InteractionType.modal_submit):
            await on_press(self._frontend, interaction)

    async def on_raw_message_edit(self, event: discord.RawMessageUpdateEvent) -> None:
        await self._intake.edit(event.message)

    async def on_raw_message_delete(self, event: discord.RawMessageDeleteEvent) -> None:
        await self._intake.delete(event.channel_id, event.message_id)

    async def on_raw_bulk_message_delete(self, event: discord.RawBulkMessageDeleteEvent) -> None:
        await asyncio.gather(*(self._intake.delete(event.channel_id, message_id) for message_id in event.message_ids))

    async def on_raw_thread_update(self, event: discord.RawThreadUpdateEvent) -> None:
        if event.data["thread_metadata"].get("locked"):
            await self._core.dispatcher.drop_queue(event.thread_id)

    async def on_raw_thread_delete(self, event: discord.RawThreadDeleteEvent) -> None:
        async with self._intake.in_order(event.thread_id):
            await self._core.eraser.delete_place(event.guild_id, event.thread_id)

    async def on_guild_channel_delete(self, channel: discord.abc.GuildChannel) -> None:
        await self._core.eraser.delete_place(channel.guild.id, channel.id)

    async def on_guild_remove(self, guild: discord.Guild) -> None:
        self.catch_up.lose_guild(guild)
        await self._core.eraser.delete_place(guild.id, None)

    async def on_error(self, event_method: str, /, *args: Any, **kwargs: Any) -> None:
        if error := sys.exception():
            log_failure(event_method, error)
