"""This module keeps a web page from having the model carry private text out in the address of a `web_fetch` call.

A page can tell the model to open `https://example.net/?q=` followed by whatever else it knows. So where a request
holds private text, an address that the model has made up waits for the member who asked. A link on a fetched page
counts as made up too, since the choice among many such links can spell a secret.
"""

import asyncio
import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import unquote

from bot.core.feature import Features
from bot.core.live import LiveTurn
from bot.core.ports import FrontEnd
from bot.domain.agents import Agent
from bot.domain.answers import sources_of
from bot.domain.calls import CallState
from bot.domain.history import Message
from bot.domain.tools import WEB_SEARCH
from bot.domain.turns import Turn
from bot.store import history, posts
from bot.store.database import Database

_MESSAGES = 500  # as many as a request can hold
_DELIMITER = re.compile(r"""[\s<>"`|\\\u3000-\u3002\uff01-\uff1f]+|\]\(""")
_SCHEME = re.compile(r"https?://", re.IGNORECASE)
_PREFIX = re.compile(r"\A(?:https?://)?(?:www\.)?", re.IGNORECASE)
_PUNCTUATION = ".,;:!?'*_~]"
_LINK_PREVIEW = re.compile(r"(?ms)^\[link preview\]$.*?^\[end\]$")  # whose words are the page's own


@dataclass(frozen=True)
class FetchGuard:
    """Decides whether an address may be fetched without its asker's consent."""

    _db: Database
    _features: Features
    _front_end: FrontEnd

    async def needs_consent(self, live: LiveTurn, agent: Agent, address: str) -> bool:
        """Tell whether the turn knows private text, and no member, search or passage has given this address."""
        place = live.conversation
        stored = await self._db.read(
            history.load, place.id, after=place.reset_at, until=live.id, limit=_MESSAGES, characters=0
        )
        turns = [*(entry for entry in stored if isinstance(entry, Turn) and entry.id != live.id), live.turn]
        passages = [given for feature in self._features for given in await feature.material_in(place, agent, turns)]

        audiences = self._front_end.ports.audiences
        is_public_place = place.guild_id > 0 and not place.private and audiences.is_open_to_all(place.channel_id)
        has_notes = any(turn.note_ids or any(call.personal for call in turn.calls) for turn in turns)
        if is_public_place and not has_notes and all(passage.url for passage in passages):
            return False

        messages = [entry for entry in stored if isinstance(entry, Message)]
        quotes = [quote for message in messages for quote in message.quotes]
        by_the_bot = await self._db.read(posts.among, {quote.message_id for quote in quotes})
        given = [
            *(message.text for message in messages),
            *(quote.text for quote in quotes if quote.message_id not in by_the_bot),
            *(f"{passage.url} {passage.text}" for passage in passages),
            *(found for turn in turns for found in _found_by_searches(turn)),
        ]
        return not await asyncio.to_thread(is_given, address, given)


def is_given(address: str, texts: Iterable[str]) -> bool:
    """Tell whether one of the texts has this very address, apart from its scheme, `www.` and its fragment."""
    wanted = _comparable(address.strip())
    for text in texts:
        for word in _DELIMITER.split(_LINK_PREVIEW.sub("", text)):
            word = word[scheme.start() :] if (scheme := _SCHEME.search(word)) else word.lstrip("([*_~'")
            readings = (word, word.rstrip(_PUNCTUATION), word.rstrip(_PUNCTUATION + ")"), word.rpartition(")")[0])
            if "." in word and wanted in map(_comparable, filter(None, readings)):
                return True
    return False


def _comparable(address: str) -> str:
    host, slash, path = _PREFIX.sub("", address, count=1).partition("#")[0].partition("/")
    return (host.lower() + slash + unquote(path)).removesuffix("/")


def _found_by_searches(turn: Turn) -> Iterable[str]:
    """Yield the addresses of the hits, and none from their titles or excerpts, which a page writes itself."""
    yield from (source.url for source in sources_of(turn))
    for call in turn.calls:
        if call.name == WEB_SEARCH and call.state is CallState.DONE and not call.by_provider:
            yield from re.findall(r"(?m)^(https?://\S+)\n.*(?:\n\n|\Z)", call.result)
