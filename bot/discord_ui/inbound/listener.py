"""Receives the gateway's events about messages, and passes them to the rest of this package."""

import asyncio
from contextlib import suppress
from functools import partial

import discord

from bot.core.tasks import Tasks
from bot.core.wiring import Core
from bot.discord_ui.delivery.failures import DiscordError, persistently
from bot.discord_ui.delivery.notices import Notices
from bot.discord_ui.delivery.rest import Rest
from bot.discord_ui.inbound.arrivals import InboundMessage, InboundMessages
from bot.discord_ui.inbound.attachments import AttachmentReader
from bot.discord_ui.inbound.catch_up import CatchUp
from bot.discord_ui.inbound.checkpoints import Checkpoints
from bot.discord_ui.inbound.context_messages import ContextMessages
from bot.discord_ui.inbound.coverage import Coverages
from bot.discord_ui.inbound.deleted_threads import DeletedThreads
from bot.discord_ui.inbound.follow_ups import FollowUps
from bot.discord_ui.inbound.history_sync import DiscordHistorySync
from bot.discord_ui.inbound.intake import Intake
from bot.discord_ui.inbound.message_text import MessageText
from bot.discord_ui.inbound.posted_answers import PostedAnswers
from bot.discord_ui.inbound.proxies import Proxies, is_from_a_webhook
from bot.discord_ui.inbound.reader import Reader
from bot.discord_ui.inbound.tags import Tags
from bot.discord_ui.people import guild_id_of
from bot.domain.places import Intent
from bot.parsing.parser import Parser
from bot.store.database import Database

_SLOW = 0.4  # seconds, after which a member sees that their question has arrived
_TYPING_SECONDS = 8


class Listener:
    """Builds the objects of this package, and routes each new or deleted message to the right one."""

    def __init__(
        self,
        client: discord.Client,
        core: Core,
        db: Database,
        rest: Rest,
        notices: Notices,
        parser: Parser,
        tasks: Tasks,
        catch_up_minutes: int,
    ) -> None:
        self.reader = reader = Reader(client, core.history, MessageText(rest), AttachmentReader(client, core, parser))
        self._client = client
        self._rest = rest
        self._tasks = tasks
        self._arrivals = InboundMessages()
        self._proxies = Proxies()
        self.coverages = Coverages()
        self._context_messages = ContextMessages(client, core.history, reader, self.coverages)
        follow_ups = FollowUps(client, core, rest, tasks)
        self.intake = Intake(client, core, rest, notices, reader, self._context_messages, follow_ups, self._arrivals)
        self.checkpoints = Checkpoints(db, self.coverages)
        self.answered = PostedAnswers(client, core, rest, follow_ups)
        self.catch_up = CatchUp(
            client,
            core,
            db,
            rest,
            self.intake,
            self._arrivals,
            self.coverages,
            self.checkpoints,
            self.answered,
            catch_up_minutes,
        )
        self.history_sync = DiscordHistorySync(client, core, rest, reader, self.intake, self.coverages, tasks)
        self.tags = Tags(core)
        self._deleted_threads = DeletedThreads(client, db, rest, self.intake, self.tags, self.coverages)

    async def make_up_for(self, guild: discord.Guild, *, is_fresh: bool = True) -> None:
        """Catches up on a server after a gap: its missed messages, its solved tags and its deleted threads."""
        coverage = self.coverages.of(guild)
        if is_fresh:
            coverage.talk = {channel.id: channel.last_message_id or 0 for channel in guild.text_channels}
        await self.catch_up.sweep(guild, is_fresh=is_fresh)
        if coverage is self.coverages.of(guild):
            await self.tags.sweep(guild)
            await self._deleted_threads.sweep(guild)

    async def regain_channel_in(self, guild: discord.Guild) -> None:
        """Catches up on a server again after the bot has gained access to one of its channels.

        Until now, that channel sent no events, or its history could not be read.
        """
        self.coverages.lose(guild)
        coverage = self.coverages.of(guild)
        await asyncio.sleep(1)  # its threads come in an event of their own, and other channels may follow
        if coverage is self.coverages.of(guild):
            await self.make_up_for(guild, is_fresh=False)

    def begin_session(self, shard_id: int) -> None:
        self.coverages.connect(shard_id, resumed=False)
        self._arrivals.forget_edits()

    async def hear(self, message: discord.Message) -> None:
        self._context_messages.note(message)
        with self.checkpoints.dealing_with(message):
            if is_from_a_webhook(message):
                if pair := self._proxies.on_webhook_message(message):
                    await self._take_copies(*pair)
            elif self.intake.may_concern_us(message) and self._arrivals.is_new(message.id):
                self._rest.note_in_use(message.channel.id)
                arrival = InboundMessage(message)
                self._proxies.note(arrival)
                await self._take(arrival)

    async def delete(self, channel_id: int, message_id: int) -> None:
        if pair := self._proxies.on_deletion(message_id):
            await self._swap(*pair)
            return
        for copy in self._proxies.without_an_original(channel_id, after=message_id):
            if await self.intake.replace_copy(message_id, copy):
                self._proxies.settle(copy)
                return
        await self.intake.delete(channel_id, message_id)

    async def _swap(self, original: InboundMessage, copies: list[discord.Message]) -> None:
        """Go on with the copies in place of the deleted original, or start again from them."""
        message_id = original.message.id
        channel = copies[0].channel
        is_in_a_channel = isinstance(channel, discord.abc.GuildChannel)
        lacks_thread = is_in_a_channel and self._client.get_channel(message_id) is None
        if not await self.intake.replace_with_copy(message_id, *copies, lacks_thread=lacks_thread):
            if lacks_thread:  # and none can be opened on it any more
                await self.intake.delete(channel.id, message_id)
                await self.intake.delete_place(guild_id_of(copies[0]), message_id)
            await self._take_copies(original, copies)
        elif is_in_a_channel and not lacks_thread:  # with the original gone, the channel no longer links to the thread
            with suppress(DiscordError):
                await persistently(partial(self._rest.add_to_thread, message_id, original.message.author.id))

    async def _take_copies(self, original: InboundMessage, copies: list[discord.Message]) -> None:
        """Processes a proxy's copies as the real member's message. If the original was rejected, so are the copies."""
        copy, *extra_copies = copies
        if (original.counted or original.dropped) and self._arrivals.is_new(copy.id):
            copy.author = original.message.author
            copy.reference = original.message.reference
            copy.mentions = original.message.mentions
            await self._take(InboundMessage(copy, original=original, extra_copies=extra_copies))

    async def _take(self, arrival: InboundMessage) -> None:
        if self.intake.looks_like_a_question(arrival.message):
            arrival.intent = Intent.QUESTION
        typing = self._tasks.spawn(self._show_typing_if_slow(arrival))
        try:
            with self._arrivals.tracking(arrival):
                await self.catch_up.take_in_order(arrival)
        finally:
            typing.cancel()

    async def _show_typing_if_slow(self, arrival: InboundMessage) -> None:
        """Shows the typing indicator while a question is taking long to read."""
        await asyncio.sleep(_SLOW)
        while arrival.expects_a_reply:
            with suppress(DiscordError):
                await self._rest.typing(arrival.message.channel.id)
            await asyncio.sleep(_TYPING_SECONDS)
