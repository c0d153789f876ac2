"""This module fetches a server's messages for one turn, and keeps back those that a model may not be given."""

import asyncio
import json
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import discord

from bot.core.masking import Masker
from bot.discord_ui.delivery.failures import DiscordError
from bot.discord_ui.inbound.fetching import PAGE, Fetch, page_before
from bot.discord_ui.inbound.reader import Reader
from bot.domain.ids import title_id
from bot.domain.members import Member
from bot.domain.text import clip
from bot.features.reading.discord_ui.cache import MessageCache
from bot.features.reading.discord_ui.scope import Place, Scope
from bot.features.reading.results import ChatMessage, Reference

log = logging.getLogger(__name__)
HasMessages = discord.TextChannel | discord.Thread
ReadableAmong = Callable[[Mapping[int, int]], Awaitable[set[int]]]  # takes authors' ids by their messages' ids

_MAX_LENGTH = 4200  # characters of one message, which is a little more than a member can type
_PATIENCE = 20  # seconds for which a prompt waits for messages that have to be fetched again


@dataclass(frozen=True)
class Messages:
    """Fetches messages within a Scope. Whatever it returns is by an author whose words may be shown to a model."""

    scope: Scope
    fetch: Fetch
    cache: MessageCache
    _reader: Reader
    _masker: Masker
    _readable_among: ReadableAmong

    async def newest(self, place: HasMessages, since_id: int, pages: int) -> tuple[list[ChatMessage], bool]:
        """Return a place's messages since an id, newest first, and whether the pages have reached back that far."""
        found: list[ChatMessage] = []
        before = 0
        for _ in range(pages):
            with self.cache.fetching() as keep:
                page = await page_before(self.fetch, place, before)
                recent = self.converted(message for message in page if message.id >= since_id)
                keep(recent)
            found += await self.permitted(recent.values())
            if len(page) < PAGE or page[-1].id < since_id:
                return found, True
            before = page[-1].id
        return found, False

    async def recall(self, references: Sequence[Reference]) -> dict[int, ChatMessage]:
        """Return those of the messages that still exist and may be given, as they are now.

        During an outage, those that are not in the cache are left out.
        """
        by_place: defaultdict[int, set[int]] = defaultdict(set)
        for reference in references:
            by_place[reference.channel_id].add(reference.message_id)
        found: dict[int, ChatMessage | None] = {}

        async def gather_from(place_id: int, ids: set[int]) -> None:
            try:
                if isinstance(place := await self.scope.place(place_id), HasMessages):
                    found.update(self.cache.get(self.scope.guild, ids))
                    while missing := ids - found.keys():
                        found.update(await self._fetch_newest_of(place, missing))
            except DiscordError as failure:
                log.warning("Could not read messages of channel %d again (%s).", place_id, failure)

        with suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                await asyncio.gather(*(gather_from(*place) for place in by_place.items()))
        return {message.id: message for message in await self.permitted(filter(None, found.values()))}

    def converted(self, messages: Iterable[discord.Message]) -> dict[int, ChatMessage]:
        """Convert what people and other bots have said to text, by id."""
        return {message.id: self._converted(message) for message in messages if self._reader.is_conversation(message)}

    async def permitted(self, messages: Iterable[ChatMessage]) -> list[ChatMessage]:
        """Return the messages whose place and author allow it, each with the names of its place."""
        messages = list(messages)
        places: dict[int, Place] = {}
        for place_id in {message.channel_id for message in messages}:
            with suppress(DiscordError):
                if place := await self.scope.place(place_id):
                    places[place_id] = place
        authors = {message.id: message.author.id for message in messages if message.channel_id in places}
        titles = {title_id(place.id): place.owner_id for place in places.values() if isinstance(place, discord.Thread)}
        readable = await self._readable_among(titles | authors) if authors else set()
        return [
            self._placed(message, places[message.channel_id], with_title=title_id(message.channel_id) in readable)
            for message in messages
            if message.id in authors and message.id in readable
        ]

    async def _fetch_newest_of(self, place: HasMessages, wanted: set[int]) -> dict[int, ChatMessage | None]:
        """Fetch the page that ends at the newest wanted message. Any that it spans and does not have is gone."""
        limit = PAGE if len(wanted) > 1 else 1
        with self.cache.fetching() as keep:
            page = await page_before(self.fetch, place, max(wanted) + 1, limit)
            oldest = page[-1].id if len(page) == limit else 0
            there = self.converted(message for message in page if message.id in wanted)
            spanned = {message_id: there.get(message_id) for message_id in wanted if message_id >= oldest}
            keep(spanned)
        return spanned

    def _converted(self, message: discord.Message) -> ChatMessage:
        files = (f"[file {attachment.filename}]" for attachment in message.attachments)
        text = self._masker.mask("\n".join(filter(None, [self._reader.words_in(message), *files])))
        name = f"{message.author.display_name} (a bot)" if message.author.bot else message.author.display_name
        return ChatMessage(
            message.id,
            message.channel.id,
            Member(message.author.id, name),
            clip(text, _MAX_LENGTH, " [cut]"),
            (message.reference and message.reference.message_id) or 0,
        )

    def _placed(self, message: ChatMessage, place: Place, *, with_title: bool) -> ChatMessage:
        if not isinstance(place, discord.Thread):
            return replace(message, channel=place.name)
        parent = self.scope.guild.get_channel(place.parent_id)
        thread = f"in the thread <#{place.id}>"
        # A post's title is its author's own. Any other thread's may keep words that have been edited away.
        if with_title and isinstance(parent, discord.ForumChannel):
            thread = f"in the post {json.dumps(self._masker.mask(place.name), ensure_ascii=False)} <#{place.id}>"
        return replace(message, channel=parent.name if parent else "", thread=thread)
