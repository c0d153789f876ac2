"""Finds the messages that give a question its context: a thread's earlier messages, and those just above a mention."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import discord

from bot.core.services.conversations import Admission
from bot.core.services.history import History
from bot.discord_ui import audiences, permissions
from bot.discord_ui.delivery.failures import DiscordError
from bot.discord_ui.inbound.addressing import addressee_of
from bot.discord_ui.inbound.coverage import Coverages
from bot.discord_ui.inbound.fetching import PAGE, Fetch, page_before
from bot.discord_ui.inbound.reader import Reader
from bot.discord_ui.inbound.titles import title_of
from bot.discord_ui.people import guild_id_of
from bot.discord_ui.places import opens_a_post
from bot.domain.history import Message, QuoteKind
from bot.domain.ids import id_at, time_of
from bot.domain.places import Addressee

PAST_MESSAGES = 50  # read when the bot is first mentioned in someone else's thread
OLD_WITH_FILES = 5  # files are read for only this many of the newest context messages
ABOVE_SECONDS = 1800


@dataclass(frozen=True)
class ContextMessages:
    """Fetches the messages that give a question its context, and reads them with the shared Reader."""

    client: discord.Client
    history: History
    reader: Reader
    coverages: Coverages

    def note(self, message: discord.Message) -> None:
        """Records that members are talking in a channel.

        In a quiet channel, a mention then needs no history request.
        """
        if isinstance(message.channel, discord.TextChannel) and self._is_talk(message):
            self.coverages.of(message.guild).note_talk(message.channel.id, message.id)

    async def past(self, fetch: Fetch, before: discord.Message, admission: Admission) -> list[Message] | None:
        """Returns a thread's opening message and its recent ones, or None if they cannot be read now."""
        thread = before.channel
        if not isinstance(thread, discord.Thread) or opens_a_post(before):
            return []
        if permissions.lacking(self.client, thread.parent_id, "read_message_history"):
            return None
        try:
            found = {message.id: message for message in await page_before(fetch, thread, before.id, PAST_MESSAGES)}
            needs_opening = thread.id not in found and not thread.is_private()
            if needs_opening and (opening := await self._opening(fetch, thread)):
                found[opening.id] = opening
        except DiscordError:
            return None
        ids = [n for n in sorted(found) if await self._may_use(found[n]) and not await self.history.is_known(n)]
        recent = {thread.id, *ids[-OLD_WITH_FILES:]}
        read = partial(self.reader.read, asks=False, admission=admission)
        return await asyncio.gather(*(read(found[n], with_files=n in recent) for n in ids))

    async def title(self, thread: discord.Thread) -> list[Message]:
        title = title_of(thread)
        return [title] if await self.history.may_read(thread.guild.id, thread.owner_id, title.id) else []

    async def with_above(self, fetch: Fetch, read: Message, mention: discord.Message, admission: Admission) -> Message:
        channel = mention.channel
        asker = mention.author
        if not (admission.messages_above and isinstance(channel, discord.TextChannel)):
            return read
        oldest = id_at(time_of(mention.id) - ABOVE_SECONDS)
        if self.coverages.of(channel.guild).was_quiet(channel.id, since=oldest):
            return read
        if not (isinstance(asker, discord.Member) and audiences.member_may_read(asker, channel)):
            return read
        if permissions.lacking(self.client, channel.id, "read_message_history"):
            return read
        above: list[discord.Message] = []
        with suppress(DiscordError):
            for message in await page_before(fetch, channel, mention.id, min(PAGE, 5 * admission.messages_above)):
                if len(above) == admission.messages_above or message.id < oldest:
                    break
                if self._is_talk(message) and await self._may_use(message):
                    above.append(message)
        for message in reversed(above):
            read = await self.reader.with_quote(read, message, QuoteKind.ABOVE, with_files=False, admission=admission)
        return read

    def _is_talk(self, message: discord.Message) -> bool:
        asks_the_bot = addressee_of(message, self.client.user) in (Addressee.BOT, Addressee.BOTS_MESSAGE)
        return self.reader.is_conversation(message) and not asks_the_bot

    async def _may_use(self, message: discord.Message) -> bool:
        if not self.reader.is_conversation(message):
            return False
        return await self.history.may_read(guild_id_of(message), message.author.id, message.id)

    async def _opening(self, fetch: Fetch, thread: discord.Thread) -> discord.Message | None:
        home_id = thread.id if isinstance(thread.parent, discord.ForumChannel) else thread.parent_id
        home = self.client.get_partial_messageable(home_id, guild_id=thread.guild.id)
        try:
            return await fetch(partial(home.fetch_message, thread.id))
        except DiscordError as failure:
            if failure.transient:
                raise
            return None
