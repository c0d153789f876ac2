"""This module connects to Discord, and routes each of its events."""

import asyncio
import logging
import sys
from contextlib import suppress
from typing import Any

import discord

from bot.config.settings import Settings
from bot.core.ports import Ports
from bot.core.tasks import Tasks, log_failure
from bot.core.wiring import Core
from bot.discord_ui import audiences, login, permissions
from bot.discord_ui.buttons import BUTTONS, on_press
from bot.discord_ui.command_sync import sync_if_changed
from bot.discord_ui.commands.tree import Commands
from bot.discord_ui.delivery.blocked_work import BlockedWork
from bot.discord_ui.delivery.failures import DiscordError
from bot.discord_ui.delivery.log_channel import LogChannels, check_quotes, check_readers
from bot.discord_ui.delivery.notices import Notices
from bot.discord_ui.delivery.pacer import Pacer
from bot.discord_ui.delivery.presenter import DiscordPresenter
from bot.discord_ui.delivery.redraws import Redraws
from bot.discord_ui.delivery.request_runner import RequestRunner
from bot.discord_ui.delivery.rest import Rest
from bot.discord_ui.directory import DiscordDirectory
from bot.discord_ui.feature import DiscordFeature
from bot.discord_ui.inbound.listener import Listener
from bot.discord_ui.inbound.reactions import Reactions, is_a_thumbs_down
from bot.discord_ui.invocations import DiscordServices
from bot.discord_ui.languages import ServerLanguages
from bot.discord_ui.places import DiscordPlaces
from bot.domain import clock
from bot.domain.errors import SetupError
from bot.domain.guilds import Verdict
from bot.domain.rules import Shards
from bot.domain.text import Json
from bot.parsing.parser import Parser
from bot.store import metadata
from bot.store.database import Database

log = logging.getLogger(__name__)


class Threadwise(discord.AutoShardedClient):
    """Connects the core and its features to Discord. The client passes events on, and decides nothing.

    discord.py never cancels a handler, so their work goes to tasks that end before the database is closed.
    """

    def __init__(self, settings: Settings, core: Core, db: Database, parser: Parser, tasks: Tasks) -> None:
        self.pacer = Pacer(max(1, int(settings.discord_requests_per_second * settings.shards.share)))
        runner = RequestRunner(self.pacer, tasks)
        shards: dict[str, Any] = {"shard_count": settings.shard_count, "shard_ids": list(settings.shards.ids)}
        super().__init__(
            intents=discord.Intents(guilds=True, messages=True, message_content=True, guild_reactions=True),
            allowed_mentions=discord.AllowedMentions.none(),
            max_messages=None,
            guild_ready_timeout=1,
            http_trace=runner.trace,
            **(shards if settings.shard_count else {}),
        )
        self._ignore_own_edits()
        self._settings = settings
        self._core = core
        self._db = db  # for Discord's own bookkeeping: what is posted, heard and synced
        self._tasks = tasks
        self._trace = runner.trace
        self._starts_left = 0
        self.has_its_servers = asyncio.Event()
        self._rest = Rest(self, runner, core.servers.blocklists, ServerLanguages(self, core.servers.languages))
        self._notices = Notices(self, db, self._rest, tasks)
        self._blocked_work = BlockedWork(tasks)
        self._redraws = Redraws(core, db, self._rest, self._blocked_work, tasks)
        self.listener = Listener(self, core, db, self._rest, self._notices, parser, tasks, settings.catch_up_minutes)
        self._reactions = Reactions(self, core)
        self._directory = DiscordDirectory(self, self._rest)
        self._services = DiscordServices(
            self,
            core,
            self._rest,
            self._redraws,
            self._notices,
            self.listener.reader,
            parser,
            self.listener.coverages,
            tasks,
        )
        features = [feature for feature in core.features if isinstance(feature, DiscordFeature)]
        self.tree = Commands(self._services, features)
        self._buttons = {**BUTTONS, **{action: own for feature in features for action, own in feature.buttons.items()}}
        self._feature_listeners = [feature.connect(self._services) for feature in features]
        presenter = DiscordPresenter(
            self, core, db, self._rest, self._notices, self._redraws, self._blocked_work, tasks
        )
        core.front_end.attach(
            Ports(
                presenter=presenter,
                history_sync=self.listener.history_sync,
                audiences=audiences.DiscordAudiences(self),
                directory=self._directory,
                places=DiscordPlaces(self),
            )
        )

    def dispatch(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        """Pass an event to the features' listeners, and then to this client's own handler."""
        for listeners in self._feature_listeners:
            if listener := listeners.get(event):
                self._tasks.spawn(listener(*args, **kwargs))
        super().dispatch(event, *args, **kwargs)

    def _ignore_own_edits(self) -> None:
        """Drop Discord's echo of each of the bot's own edits, before discord.py spends time on building a Message."""
        parse = self._connection.parsers["MESSAGE_UPDATE"]

        def parse_if_anothers(data: Json) -> None:
            if self.user is None or data.get("author", {}).get("id") != str(self.user.id):
                parse(data)

        self._connection.parsers["MESSAGE_UPDATE"] = parse_if_anothers

    @property
    def connected(self) -> bool:
        return self.is_ready() and not any(shard.is_closed() for shard in self.shards.values())

    async def reach_discord(self) -> None:
        """Wait until Discord would let the bot connect. Its answer also sets the clock."""
        settings = self._settings
        shards = len(settings.shards.ids) if settings.shard_count else None
        self._starts_left = await login.wait_until_welcome(settings.discord_token, shards, self._trace)
        if abs(error := clock.machine_error()) > 5:
            log.warning("This machine's clock is off by %+.0f seconds. The bot goes by Discord's.", error)

    async def setup_hook(self) -> None:
        shards = self._settings.shards
        if self.application:
            login.check_intent(self.application)
            try:
                login.check_endpoint(self.application)
            except SetupError as fault:
                log.warning("%s", fault)
            log.info("Invite the bot to a server with %s", permissions.invite_link(self.application.id))
        if 0 in shards.ids:
            self._tasks.spawn(sync_if_changed(self.tree, self._db))
        await self._core.servers.recall(shards)
        await self._core.channels.recall(shards)
        await self._name_older_servers()
        await self.listener.answered.settle_unfinished_turns(shards)
        await self._core.dispatcher.recover(shards)
        await self._notices.recover(shards)
        self._tasks.spawn(self._notices.run(self._core.outbox, shards))
        self._tasks.spawn(LogChannels(self, self._core, self._db, self._rest, self._redraws, shards, self._tasks).run())
        self._tasks.spawn(self._redraws.run(shards))
        self._tasks.spawn(self.listener.checkpoints.keep_saving())

    async def _name_older_servers(self) -> None:
        verdicts = await self._core.served.verdicts()
        if older := [str(guild_id) for guild_id, verdict in verdicts.items() if verdict is Verdict.HISTORY]:
            log.info(
                "These servers stay on, as they were in use before the upgrade: %s. ALLOWED_GUILDS overrides that.",
                ", ".join(older),
            )

    async def before_identify_hook(self, shard_id: int | None, *, initial: bool = False) -> None:
        """Stop before identifying too often, for which Discord resets the token. The next start waits until it may."""
        await super().before_identify_hook(shard_id, initial=initial)
        if not initial:
            with suppress(DiscordError, TimeoutError):  # then our own count has to do
                async with asyncio.timeout(10):
                    self._starts_left = (await self._rest.read(self.fetch_session_start_limits)).remaining
        if self._starts_left < 1:
            raise SetupError(login.NO_STARTS_LEFT)
        self._starts_left -= 1

    async def on_shard_connect(self, shard_id: int) -> None:
        self.listener.begin_session(shard_id)

    async def on_shard_resumed(self, shard_id: int) -> None:
        self.listener.coverages.connect(shard_id, resumed=True)

    async def on_shard_disconnect(self, shard_id: int) -> None:
        self.listener.coverages.disconnect(shard_id)

    async def on_shard_ready(self, shard_id: int) -> None:
        if shard_id == 0:
            self._tasks.spawn(self.listener.catch_up.sweep(None))
        self._tasks.spawn(self._erase_servers_left(shard_id))

    async def _erase_servers_left(self, shard_id: int) -> None:
        # Another application's token, tried on this database, must not pass for having left every server.
        if await self._db.write(metadata.settle, "application", str(self.application_id)):
            await self._core.eraser.leave_if(lambda guild_id: self._has_left(guild_id, shard_id))

    def _has_left(self, guild_id: int, shard_id: int) -> bool:
        """Tell whether the bot has left a server. Discord lists even the unavailable ones when a shard connects."""
        return Shards(self.shard_count or 1, (shard_id,)).serves(guild_id) and self.get_guild(guild_id) is None

    async def on_guild_available(self, guild: discord.Guild) -> None:
        self._blocked_work.release_all_in(guild)
        self._tasks.spawn(self.listener.make_up_for(guild))
        self._check_the_log(guild)
        self._tasks.spawn(self._core.eraser.note_return(guild.id))
        self._tasks.spawn(self._core.served.serves(guild.id))  # judged now, before the app can be made private

    async def on_guild_join(self, guild: discord.Guild) -> None:
        """Take in a server that has invited the bot, or one that arrives very late after a start."""
        self._directory.doubt_the_app()
        await self.on_guild_available(guild)

    def _check_the_log(self, guild: discord.Guild) -> None:
        self._tasks.spawn(check_readers(self._core, guild))
        self._tasks.spawn(check_quotes(self, self._db, guild))

    async def on_guild_unavailable(self, guild: discord.Guild) -> None:
        self.listener.coverages.lose(guild)

    async def on_ready(self) -> None:
        log.info("Ready as %s. Servers: %d.", self.user, len(self.guilds))
        self.has_its_servers.set()

    async def on_message(self, message: discord.Message) -> None:
        self._tasks.spawn(self.listener.hear(message))

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        if interaction.type in (discord.InteractionType.component, discord.InteractionType.modal_submit):
            self._tasks.spawn(on_press(self._services, self._buttons, interaction))

    async def on_raw_message_edit(self, event: discord.RawMessageUpdateEvent) -> None:
        self._tasks.spawn(self.listener.intake.edit(event.message))

    async def on_raw_message_delete(self, event: discord.RawMessageDeleteEvent) -> None:
        self._tasks.spawn(self.listener.delete(event.channel_id, event.message_id))

    async def on_raw_bulk_message_delete(self, event: discord.RawBulkMessageDeleteEvent) -> None:
        for message_id in event.message_ids:
            self._tasks.spawn(self.listener.delete(event.channel_id, message_id))

    async def on_raw_reaction_add(self, event: discord.RawReactionActionEvent) -> None:
        if is_a_thumbs_down(event):
            self._tasks.spawn(self._reactions.take(event))

    on_raw_reaction_remove = on_raw_reaction_add

    async def on_raw_thread_update(self, event: discord.RawThreadUpdateEvent) -> None:
        if "applied_tags" in event.data:
            applied = list(map(int, event.data["applied_tags"]))
            self._tasks.spawn(self.listener.tags.note_ids(self.get_channel(event.parent_id), event.thread_id, applied))
        if isinstance(thread := event.thread or self.get_channel(event.thread_id), discord.Thread):
            self._tasks.spawn(self.listener.intake.retitle(thread))
        state = event.data["thread_metadata"]
        if self._rest.is_own_change(event.thread_id, archived=state["archived"]):
            return
        self._blocked_work.release(event.thread_id)
        if state.get("locked"):
            if state["archived"] and self._core.dispatcher.running_in(event.thread_id):
                self._rest.note_archived(event.thread_id)
            self._tasks.spawn(self._core.dispatcher.drop_queue(event.thread_id))

    async def on_guild_channel_update(self, before: discord.abc.GuildChannel, after: discord.abc.GuildChannel) -> None:
        if _audience_of(after) != _audience_of(before):
            self._check_the_log(after.guild)
        held_before = permissions.held_in(before)
        held = permissions.held_in(after)
        if not held <= held_before:
            self._blocked_work.release_all_in(after.guild)
        if _may_read(held) and not _may_read(held_before):
            self._tasks.spawn(self.listener.regain_channel_in(after.guild))

    async def on_guild_role_update(self, before: discord.Role, after: discord.Role) -> None:
        if after.permissions != before.permissions:
            self._check_the_log(after.guild)
        if not after.permissions <= before.permissions and after in after.guild.me.roles:
            self._blocked_work.release_all_in(after.guild)
            gained = after.permissions & ~before.permissions
            if gained.view_channel or gained.read_message_history or gained.administrator:
                self._tasks.spawn(self.listener.regain_channel_in(after.guild))

    async def on_guild_role_create(self, role: discord.Role) -> None:
        self._check_the_log(role.guild)

    on_guild_role_delete = on_guild_role_create

    async def on_thread_remove(self, thread: discord.Thread) -> None:
        if thread.is_private():
            self.listener.coverages.of(thread.guild).doubt(thread.id)

    async def on_member_update(self, before: discord.Member, after: discord.Member) -> None:
        if after == after.guild.me:
            self._blocked_work.release_all_in(after.guild)
            if after.roles != before.roles:  # losing one can open a channel too
                self._tasks.spawn(self.listener.regain_channel_in(after.guild))

    async def on_raw_thread_delete(self, event: discord.RawThreadDeleteEvent) -> None:
        self._tasks.spawn(self.listener.intake.delete_place(event.guild_id, event.thread_id))

    async def on_guild_channel_delete(self, channel: discord.abc.GuildChannel) -> None:
        self._tasks.spawn(self.listener.intake.delete_place(channel.guild.id, channel.id))
        self._tasks.spawn(self._core.channels.forget(channel.guild.id, channel.id))
        self._check_the_log(channel.guild)

    async def on_guild_remove(self, guild: discord.Guild) -> None:
        self.listener.coverages.lose(guild)
        self.listener.checkpoints.leave(guild)
        self._core.served.forget(guild.id)
        self._tasks.spawn(self.listener.intake.delete_place(guild.id, None))

    async def on_error(self, event_method: str, /, *args: Any, **kwargs: Any) -> None:
        if error := sys.exception():
            log_failure(event_method, error)


def _may_read(held: discord.Permissions) -> bool:
    return held.view_channel and held.read_message_history


def _audience_of(channel: discord.abc.GuildChannel) -> object:
    overwrites = {target.id: overwrite for target, overwrite in channel.overwrites.items()}
    return overwrites, getattr(channel, "nsfw", False)
