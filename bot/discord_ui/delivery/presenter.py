"""Shows turns in Discord: opens the thread, runs the writer, and handles a channel that is gone or refuses posts."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import discord

from bot.core.live import LiveTurn
from bot.core.tasks import Tasks
from bot.core.wiring import Core
from bot.discord_ui import permissions
from bot.discord_ui.delivery.blocked_work import BlockedWork
from bot.discord_ui.delivery.failures import LOCKED, UNKNOWN_CHANNEL, UNKNOWN_MESSAGE, DiscordError, persistently
from bot.discord_ui.delivery.notices import Notices
from bot.discord_ui.delivery.pacer import Priority
from bot.discord_ui.delivery.redraws import Redraws
from bot.discord_ui.delivery.references import reference_of
from bot.discord_ui.delivery.rest import Rest
from bot.discord_ui.delivery.threads import why_no_thread
from bot.discord_ui.delivery.writer import Writer
from bot.discord_ui.languages import speak
from bot.domain.history import Conversation
from bot.domain.phrases import ChannelMention, Phrase
from bot.store import attachments, cases, conversations, post_cleanup
from bot.store.database import Database
from bot.store.post_cleanup import CleanupAction

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DiscordPresenter:
    """Implements the core's Presenter for Discord. It waits out an outage of any length."""

    client: discord.Client
    core: Core
    db: Database
    rest: Rest
    notices: Notices
    redraws: Redraws
    blocked_work: BlockedWork
    tasks: Tasks

    async def present(self, live: LiveTurn) -> None:
        place = live.conversation
        speak(self.rest.languages.of(place.guild_id))
        if live.abandoned or (place.pending_title and not await self._open_thread(live)):
            return live.abandon()
        embeds, files = (
            not permissions.lacking(self.client, place.channel_id, p) for p in ("embed_links", "attach_files")
        )
        refer = partial(reference_of, self.client, self.db, live)
        writer = Writer(live, self.rest, self.db, self.core.eraser, self.tasks, refer, embeds=embeds, files=files)
        began = time.monotonic()
        try:
            await writer.write()
        except DiscordError as failure:
            await self._handle_refusal(live, failure, has_posts=bool(writer.last_post_id))
            if live.postponed:
                self.blocked_work.wait(place.guild_id, place.id, self.core.dispatcher.redeliver, [failure], began)
        else:
            await self._note_answer(live, writer.last_post_id)
            await self._check_transcript(live)
        await self.rest.put_back(place.id)
        return None

    async def _note_answer(self, live: LiveTurn, last_post_id: int) -> None:
        if live.here.is_for_help and last_post_id:
            buttons_on = last_post_id if live.here.helpers else 0
            await self.db.write(cases.note_answer, live.turn, buttons_on=buttons_on)
            self.redraws.look_now()

    async def _check_transcript(self, live: LiveTurn) -> None:
        """Queues the posted voice transcript for trimming if one of its recordings has since been deleted.

        A stopped turn may have left its recordings to the next turn, in which case their deletion misses this post.
        """
        place = live.conversation
        if live.turn.heard and live.turn.heard != await self.db.read(attachments.heard_in, place.id, live.id):
            await self.db.write(post_cleanup.add, live.id, place.guild_id, live.channel_id, CleanupAction.TRIM)

    async def _tell(self, live: LiveTurn, text: Phrase, *, about: int, reply: bool) -> None:
        """Posts a notice in the parent channel. If nobody asked for an answer, the text is only logged."""
        place = live.conversation
        if place.unasked:
            log.warning("In channel %d: %s", place.channel_id, text)
        else:
            await self.notices.tell(place.guild_id, place.channel_id, text, about=about, reply=reply)

    async def _open_thread(self, live: LiveTurn) -> bool:
        place = live.conversation
        is_first_try = True

        async def attempt() -> None:
            nonlocal is_first_try
            # The question may have been edited or erased during an outage.
            stored = place if is_first_try else await self.db.read(conversations.get, place.id)
            is_first_try = False
            ticket = await self.rest.pacer.take(lambda: Priority.FIRST_TEXT)
            if stored and stored.pending_title and not (live.abandoned or live.muted):
                await self.rest.open_thread(place.channel_id, stored.pending_title, on=place.id, ticket=ticket)

        def should_retry(failure: DiscordError) -> bool:
            """Says whether to retry the request silently.

            Discord's limit on new threads can last minutes, so a member who is waiting gets a notice instead.
            """
            return failure.transient if place.unasked else failure.in_doubt or failure.blocked

        try:
            await persistently(attempt, should_retry=should_retry)
        except DiscordError as refusal:
            if refusal.code not in (UNKNOWN_CHANNEL, UNKNOWN_MESSAGE):
                missing = permissions.lacking(self.client, place.channel_id, "create_public_threads")
                text = why_no_thread(refusal, missing or [permissions.NEEDED["create_public_threads"]])
                await self._tell(live, text, about=place.id, reply=True)
            await self.core.eraser.delete_place(place.guild_id, place.id)
            return False
        if live.abandoned or live.muted:
            return False
        self.tasks.spawn(self._finish_opening(place))
        return True

    async def _finish_opening(self, place: Conversation) -> None:
        if place.invites_starter:
            with suppress(DiscordError):  # a refusal here also hits the reply, which reports it
                await persistently(partial(self.rest.add_to_thread, place.id, place.starter_id))
        await self.db.write(conversations.mark_opened, place.id)

    async def _handle_refusal(self, live: LiveTurn, failure: DiscordError, *, has_posts: bool) -> None:
        place = live.conversation
        if failure.code == UNKNOWN_CHANNEL:
            live.abandon()
            await self.core.eraser.delete_place(place.guild_id, place.id)
        elif failure.code == LOCKED or failure.about_thread_state:
            live.postpone()
            await self.core.dispatcher.drop_queue(place.id)
        elif failure.status == 403:
            if has_posts:
                live.postpone()
            else:
                live.abandon()
            is_known = has_posts and live.resumed  # or every start would say it again
            if live.channel_id != place.channel_id and not is_known:
                missing = permissions.lacking(self.client, place.channel_id, "send_messages_in_threads")
                lacked = permissions.named(missing or [permissions.NEEDED["send_messages_in_threads"]])
                text = Phrase("I cannot answer in {thread}: I lack {permissions}.")
                text = text.with_values(thread=ChannelMention(place.id), permissions=lacked)
                await self._tell(live, text, about=live.id, reply=False)
        else:
            live.abandon()
            if failure.code != UNKNOWN_MESSAGE:
                log.warning("Discord refused the reply (%s).", failure)
