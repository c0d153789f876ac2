"""Handles replies to the answers that the bot has given in a channel. The first of them opens the thread."""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import discord

from bot.core.tasks import Tasks
from bot.core.wiring import Core
from bot.discord_ui import permissions
from bot.discord_ui.delivery.failures import DiscordError, persistently
from bot.discord_ui.delivery.rest import Rest
from bot.discord_ui.inbound.addressing import replied_to
from bot.discord_ui.inbound.titles import title_for
from bot.discord_ui.places import place_of
from bot.domain.errors import Refusal
from bot.domain.history import Conversation
from bot.domain.phrases import Phrase
from bot.domain.places import Place, PlaceKind

log = logging.getLogger(__name__)
_PATIENCE = 60  # seconds for which an outage is waited out, before the answer stays in the channel
_FOR_A_THREAD = ("create_public_threads", "send_messages_in_threads")


@dataclass(frozen=True)
class FollowUps:
    """Finds the conversation that a message in a channel goes on with, and moves that conversation to its thread."""

    client: discord.Client
    core: Core
    rest: Rest
    tasks: Tasks

    async def place_continued_by(self, message: discord.Message) -> Place | None:
        """Returns the thread, opened or not, of the answer that a channel's message replies to."""
        target = replied_to(message)
        if not (isinstance(message.channel, discord.TextChannel) and target and target.author == self.client.user):
            return None
        conversation = await self.core.history.answered_in_channel(target.id)
        if conversation is None:
            return None
        return replace(place_of(message.channel), id=conversation.id, kind=PlaceKind.THREAD, from_its_channel=True)

    async def bring_to_thread(self, conversation: Conversation, member_id: int) -> None:
        """Opens the conversation's thread if it has none, and adds the member, who has not written there.

        If no thread can be opened, as when the question has been deleted, the conversation stays in the channel.
        Raises a Refusal if the thread is locked.
        """
        if conversation.has_thread and await self._is_locked(conversation.id):
            raise Refusal(Phrase("That conversation's thread is locked. Mention me to start a new one."))
        if conversation.has_thread or await self._open_thread(conversation):
            self.tasks.spawn(self._invite(conversation.id, member_id))

    async def _is_locked(self, thread_id: int) -> bool:
        thread = self.client.get_channel(thread_id)
        with suppress(DiscordError):  # discord.py's cache has no archived threads
            thread = thread or await self.rest.read(partial(self.client.fetch_channel, thread_id))
        return isinstance(thread, discord.Thread) and thread.locked

    async def _open_thread(self, conversation: Conversation) -> bool:
        question = await self.core.history.opening_question(conversation.id)
        if question is None or permissions.lacking(self.client, conversation.channel_id, *_FOR_A_THREAD):
            return False
        title = title_for(question, self.core.masker.mask)
        attempt = partial(self.rest.open_thread, conversation.channel_id, title, on=conversation.id)
        try:
            await persistently(attempt, within=_PATIENCE, should_retry=lambda failure: failure.in_doubt)
        except DiscordError as failure:
            log.warning("Could not open a thread in channel %d (%s).", conversation.channel_id, failure)
            return False
        await self.core.conversations.note_thread_opened(conversation.id)
        return True

    async def _invite(self, thread_id: int, member_id: int) -> None:
        with suppress(DiscordError):  # the answer names the member in any case
            await persistently(partial(self.rest.add_to_thread, thread_id, member_id), within=_PATIENCE)
