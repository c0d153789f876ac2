"""Shows turns in Discord: opens the thread, runs the writer, and deals with a place that has gone or is barred."""

import logging
from dataclasses import dataclass

import discord

from bot.core.live import LiveTurn
from bot.core.tasks import Tasks
from bot.core.wiring import Core
from bot.discord_ui import permissions
from bot.discord_ui.delivery.pacer import Priority
from bot.discord_ui.delivery.rest import LOCKED, UNKNOWN_CHANNEL, UNKNOWN_MESSAGE, Rest, persistently
from bot.discord_ui.delivery.threads import why_no_thread
from bot.discord_ui.delivery.wire import DiscordError
from bot.discord_ui.delivery.writer import Writer
from bot.domain.history import Conversation
from bot.store import conversations, posts
from bot.store.database import Database

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DiscordPresenter:
    """The Presenter for Discord."""

    client: discord.Client
    core: Core
    db: Database
    rest: Rest
    tasks: Tasks

    async def present(self, live: LiveTurn) -> None:
        place = live.conversation
        if live.abandoned or (place.pending_title and not await self._open_thread(place)):
            return live.abandon()
        embeds, files = (
            not permissions.lacking(self.client, place.channel_id, p) for p in ("embed_links", "attach_files")
        )
        writer = Writer(live, self.rest, self.db, self.tasks, embeds=embeds, files=files)
        if live.resumed and self.client.user:
            await writer.adopt(await self.db.read(posts.of_turn, live.id), self.client.user.id)
        try:
            await writer.write()
        except DiscordError as failure:
            if failure.transient:
                raise  # it stays undelivered, for the next start
            live.abandon()
            await self._give_up(live, failure)
        return None

    async def _open_thread(self, place: Conversation) -> bool:
        async def attempt() -> int:
            ticket = await self.rest.pacer.take(lambda: Priority.FIRST_TEXT)
            return await self.rest.open_thread(place.channel_id, place.pending_title, on=place.id, ticket=ticket)

        try:
            await persistently(attempt)
        except DiscordError as failure:
            await self.core.eraser.delete_place(place.guild_id, place.id)
            if failure.code not in (UNKNOWN_CHANNEL, UNKNOWN_MESSAGE):
                await self.rest.tell(place.channel_id, why_no_thread(failure, "create_public_threads"), about=place.id)
            return False
        self.tasks.spawn(self.db.write(conversations.mark_opened, place.id))
        return True

    async def _give_up(self, live: LiveTurn, failure: DiscordError) -> None:
        place = live.conversation
        if failure.code == UNKNOWN_CHANNEL:
            await self.core.eraser.delete_place(place.guild_id, place.id)
        elif failure.code == LOCKED:
            await self.core.dispatcher.drop_queue(place.id)
        elif failure.status == 403 and place.channel_id != place.id:
            missing = permissions.lacking(self.client, place.channel_id, "view_channel", "send_messages_in_threads")
            text = f"I cannot answer in <#{place.id}>: I lack the "
            text += permissions.named(missing or ["Send Messages in Threads"]) + "."
            await self.rest.tell(place.channel_id, text, about=live.id, reply=False)
        elif failure.code != UNKNOWN_MESSAGE:
            log.warning("Discord refused the reply (%s).", failure)
