"""This module answers the two tools from Discord: it pages through channels, and searches them."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import discord

from bot.discord_ui.delivery.failures import DiscordError
from bot.domain.errors import ToolError
from bot.domain.text import folded
from bot.features.reading.discord_ui.messages import HasMessages, Messages
from bot.features.reading.discord_ui.scope import Channel, Place
from bot.features.reading.discord_ui.search import Search, SearchUnavailable
from bot.features.reading.results import ChatMessage
from bot.features.reading.tools import Found

_MAX_PAGES = 6  # of one channel; those past the first two only count what is left out
_MAX_PLACES = 10  # where there are several, of which each gives one page
_EVERYWHERE = "the channels that can be read here"
_ONLY_ACTIVE_POSTS = f"Of a forum, up to {_MAX_PLACES} active posts are read. A search also finds the others."
_STILL_INDEXING = "Discord is still indexing this server, so older messages may be missing."
_WITHOUT_SEARCH = (
    "Discord's search is not available for this server now, so only the recent messages of the most active channels "
    "were looked through. That does not show that there are no others."
)


@dataclass(frozen=True)
class DiscordReader:
    """Implements the tools' Reader for one call."""

    _messages: Messages
    _question_id: int  # which has the very words that are searched for, and is no answer

    async def read(self, channel: str, since_id: int) -> Found:
        with _explained():
            place = await self._messages.scope.named(channel)
            if isinstance(place, discord.ForumChannel):
                messages, is_all = await self._newest_in(self._messages.scope.active_threads([place]), since_id)
                return Found(messages, _name_of(place), is_all, _ONLY_ACTIVE_POSTS)
            messages, is_all = await self._messages.newest(place, since_id, _MAX_PAGES if since_id else 2)
            return Found(messages, _name_of(place), is_all)

    async def search(self, text: str, channel: str, limit: int) -> Found:
        scope = self._messages.scope
        with _explained():
            within = await scope.named(channel) if channel else None
            places = await self._places_in(within)
            found = Found((), _name_of(within) if within else _EVERYWHERE)
            search = Search(self._messages, text, limit + 1, within)
            try:
                hits = [hit for hit in await search.run(places) if hit.id != self._question_id][:limit]
            except SearchUnavailable:
                recent, _ = await self._newest_in(places, 0)
                recent = [message for message in recent if message.id != self._question_id]
                words = folded(text.replace('"', " ")).split()
                hits = [message for message in recent if all(word in folded(message.text) for word in words)]
                return replace(found, messages=hits, caveat=_WITHOUT_SEARCH)
            caveat = _STILL_INDEXING if search.is_still_indexing else ""
            return replace(found, messages=hits, is_all=len(hits) < limit, caveat=caveat)

    async def _places_in(self, within: Place | None) -> list[Place]:
        """List a place with its active threads, or all that may be read. Channels come first."""
        if isinstance(within, discord.Thread):
            return [within]
        channels: Sequence[Channel] = [within] if within else await self._messages.scope.channels()
        return [*channels, *sorted(self._messages.scope.active_threads(channels), key=_activity, reverse=True)]

    async def _newest_in(self, places: Sequence[Place], since_id: int) -> tuple[list[ChatMessage], bool]:
        """Page through the most recently active of these places, and merge their messages, newest first."""
        active = [place for place in places if isinstance(place, HasMessages) and _activity(place) >= since_id]
        chosen = sorted(active, key=_activity, reverse=True)[:_MAX_PLACES]
        pages = max(1, _MAX_PAGES // max(1, len(chosen)))
        read = await asyncio.gather(*(self._messages.newest(place, since_id, pages) for place in chosen))
        messages = sorted((message for own, _ in read for message in own), key=lambda it: it.id, reverse=True)
        return messages, len(chosen) == len(active) and all(is_all for _, is_all in read)


def _activity(place: Place) -> int:
    return place.last_message_id or place.id


def _name_of(place: Place) -> str:
    """Name a place for a stored result, which must not hold a thread's title: that is a member's words."""
    return f"a thread of #{place.parent}" if isinstance(place, discord.Thread) else f"#{place.name}"


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except DiscordError as failure:
        raise ToolError(f"Discord did not give the messages ({failure}). That does not mean there are none.") from None
