"""Follows a question's links to other Discord messages, if everyone who can read the answer may read them too."""

import re
from dataclasses import dataclass, replace
from functools import partial

import discord

from bot.core.services.conversations import Admission
from bot.discord_ui import audiences
from bot.discord_ui.delivery.failures import DiscordError
from bot.discord_ui.inbound.fetching import Fetch
from bot.discord_ui.inbound.reader import Reader
from bot.discord_ui.people import Person, channel_ids_of
from bot.domain.errors import PhrasedError
from bot.domain.history import Attachment, Message, QuoteKind
from bot.domain.markdown import without_code
from bot.domain.phrases import Phrase

MAX_LINKS = 5
_LINK = re.compile(r"https?://(?:\w+\.)?discord(?:app)?\.com/channels/(\d{1,19}|@me)/(\d{1,19})/(\d{1,19})\b")
# A missing and a forbidden message get the same reason, which would otherwise reveal what exists in a closed channel.
_NOT_FOR_ALL = Phrase("it is gone, or not everyone who can read this thread may read it")


class _LinkNotFollowed(PhrasedError):
    """Reports that a linked message was not read. The exception's text is the reason."""


@dataclass(frozen=True)
class Links:
    """Adds the messages that one member's question links to as quotes, after checking who may read them."""

    client: discord.Client
    reader: Reader
    fetch: Fetch
    asker: Person
    place: object
    admission: Admission

    async def added_to(self, read: Message, typed: str) -> Message:
        links = list(dict.fromkeys(_LINK.findall(without_code(typed))))
        for number, link in enumerate(links[: MAX_LINKS + 1], 1):
            try:
                if number > MAX_LINKS:
                    raise _LinkNotFollowed(Phrase("only the first {limit} links are followed", {"limit": MAX_LINKS}))
                read = await self._with_source(read, await self._source(*link))
            except _LinkNotFollowed as reason:
                label = Phrase("The linked message")
                if len(links) > 1:
                    label = Phrase("Linked message {number}", {"number": number})
                unread = Attachment(0, str(label), problem=reason.phrase, label=label)
                read = replace(read, attachments=(*read.attachments, unread))
        return read

    async def _with_source(self, read: Message, source: discord.Message) -> Message:
        read = await self.reader.with_quote(read, source, QuoteKind.LINK, with_files=True, admission=self.admission)
        if all(quote.message_id != source.id for quote in read.quotes):
            raise _LinkNotFollowed(Phrase("I may not use what its author wrote"))
        return read

    async def _source(self, guild_id: str, channel_id: str, message_id: str) -> discord.Message:
        asker = self.asker
        if not (isinstance(asker, discord.Member) and guild_id == str(asker.guild.id)):
            raise _LinkNotFollowed(Phrase("it is not in this server"))
        try:
            channel: object = asker.guild.get_channel_or_thread(int(channel_id))
            channel = channel or await self.fetch(partial(self.client.fetch_channel, int(channel_id)))
            if not (isinstance(channel, discord.abc.Messageable) and self._is_open(asker, channel)):
                raise _LinkNotFollowed(_NOT_FOR_ALL)
            return await self.fetch(partial(channel.fetch_message, int(message_id)))
        except DiscordError as failure:
            raise _LinkNotFollowed(Phrase("Discord did not give it") if failure.transient else _NOT_FOR_ALL) from None

    def _is_open(self, asker: discord.Member, channel: object) -> bool:
        if not (isinstance(channel, audiences.Readable) and isinstance(self.place, audiences.Readable)):
            return False
        if channel.guild != asker.guild or not self.admission.closed_channels.isdisjoint(channel_ids_of(channel)):
            return False
        return audiences.member_may_read(asker, channel) and audiences.all_may_read(channel, readers_of=self.place)
