"""This module uses Discord's search for messages, which discord.py does not wrap.

Discord searches with the bot's rights and not with a member's, so each hit is checked, and its total is never told.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import discord
from discord.http import Route

from bot.discord_ui.delivery.failures import DiscordError
from bot.domain.text import Json
from bot.features.reading.discord_ui.messages import HasMessages, Messages
from bot.features.reading.discord_ui.scope import Place
from bot.features.reading.results import ChatMessage

_PAGE = 25  # hits
_SLOP = 100  # words that may stand between those that are searched for, which is the most that Discord allows
_MAX_PAGES = 4  # for one query
_CHANNELS_A_QUERY = 100  # Discord takes 500, but their ids would make too long an address
_MAX_CHANNELS = 500
_INDEX_WAITS = (0.5, 1, 2)  # seconds, or longer if Discord says so
_LONGEST_INDEX_WAIT = 3


class SearchUnavailable(Exception):
    """Reports that Discord has not indexed the server yet, or does not let the bot search it."""


@dataclass
class Search:
    """Runs one search, and collects the newest hits that may be given."""

    _messages: Messages
    _text: str
    _limit: int
    _within: Place | None  # a channel includes its threads
    is_still_indexing: bool = False  # so Discord may not have searched the older messages
    _hits: dict[int, ChatMessage] = field(default_factory=dict)

    async def run(self, places: Sequence[Place]) -> list[ChatMessage]:
        """Return the hits, newest first. `places` are the known channels and threads in which they may be.

        Discord does not say whether naming a channel covers its threads, so the whole server is searched first. Only
        if hits from elsewhere crowd those pages is the search repeated for these places.
        """
        if not await self._collect({}):
            ids = [place.id for place in places[:_MAX_CHANNELS]]
            for start in range(0, len(ids), _CHANNELS_A_QUERY):
                await self._collect({"channel_id": ids[start : start + _CHANNELS_A_QUERY]})
        return sorted(self._hits.values(), key=lambda hit: hit.id, reverse=True)[: self._limit]

    async def _collect(self, filters: Json) -> bool:
        """Page through one query. Returns False if the pages ran out before it had ended or given enough."""
        collected = 0
        for offset in range(0, _MAX_PAGES * _PAGE, _PAGE):
            with self._messages.cache.fetching() as keep:
                answer = await self._ask(filters | {"offset": offset})
                page = self._messages.converted(await self._in_scope(answer))
                keep(page)
            hits = await self._messages.permitted(page.values())
            self._hits |= {hit.id: hit for hit in hits}
            collected += len(hits)
            # A page may be short though more follow, and the total may be off, so it takes both to end a search.
            has_ended = len(answer["messages"]) < _PAGE and answer.get("total_results", 0) <= offset + _PAGE
            if has_ended or collected >= self._limit:
                return True
        return False

    async def _ask(self, filters: Json) -> Json:
        scope = self._messages.scope
        route = Route("GET", "/guilds/{guild_id}/messages/search", guild_id=scope.guild.id)
        query = {"content": self._text, "limit": _PAGE, "slop": _SLOP, "sort_by": "timestamp", **filters}
        if getattr(scope.here, "nsfw", False):
            query["include_nsfw"] = "true"
        for wait in (*_INDEX_WAITS, None):
            try:
                answer: Json = await self._messages.fetch(partial(scope.guild._state.http.request, route, params=query))
            except DiscordError as failure:
                raise SearchUnavailable from failure
            if "messages" in answer:  # without them it is a 202, which discord.py takes for a success
                self.is_still_indexing |= bool(answer.get("doing_deep_historical_index"))
                return answer
            if wait is None or (asked := answer.get("retry_after") or 0) > _LONGEST_INDEX_WAIT:
                break
            await asyncio.sleep(max(wait, asked))
        raise SearchUnavailable

    async def _in_scope(self, answer: Json) -> list[discord.Message]:
        scope = self._messages.scope
        for thread in answer.get("threads") or ():
            scope.threads.learn(scope.guild, thread)
        hits: list[Any] = [hit for group in answer["messages"] for hit in group]
        places = {n: await scope.place(n) for n in {int(hit["channel_id"]) for hit in hits}}
        return [
            discord.Message(state=scope.guild._state, channel=place, data=hit)
            for hit in hits
            if isinstance(place := places[int(hit["channel_id"])], HasMessages) and self._is_within(place)
        ]

    def _is_within(self, place: HasMessages) -> bool:
        return self._within is None or self._within.id in (place.id, getattr(place, "parent_id", 0))
