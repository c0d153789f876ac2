"""Finds the passages that answer a question, among those that its readers may be given."""

import asyncio
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from bot.core.ports import FrontEnd
from bot.domain.agents import Agent
from bot.domain.errors import Refusal
from bot.domain.history import Conversation
from bot.domain.knowledge import OWNER, KnowledgeSource, Passage, Role
from bot.features.knowledge.queries import Query
from bot.features.knowledge.ranker import Ranker
from bot.features.knowledge.sync import KnowledgeSync
from bot.store import conversations
from bot.store.database import Database
from bot.store.knowledge import corrections, pages, passages, sources

PATIENCE = 3  # seconds for which a question waits for a page or a model

_SPARE = 40  # passages, to take the places of those that are stale or do not fit
_FRAME = 28  # characters around a passage in a prompt
_READ_AT_ONCE = 10  # pages


@dataclass(frozen=True)
class Room:
    """Limits how much one search gives."""

    passages: int
    characters: float = math.inf

    def filled_from(self, ranked: Iterable[Passage]) -> list[Passage]:
        """Take the best passages that fit. A solved post whose fix does not fit gives nothing more."""
        taken = []
        left = self.characters
        without_fix = set()
        for passage in ranked:
            page = passage.source_id, passage.key
            size = _FRAME + len(passage.heading) + len(passage.text)
            if size <= left and page not in without_fix:
                taken.append(passage)
                left -= size
            elif passage.role is Role.FIX:
                without_fix.add(page)
        return taken[: self.passages]


class Retriever:
    """Searches the knowledge. It caches which servers have sources, to skip the query for the rest."""

    def __init__(self, db: Database, sync: KnowledgeSync, ranker: Ranker, front_end: FrontEnd) -> None:
        self._front_end = front_end
        self._db = db
        self._sync = sync
        self._ranker = ranker
        self._guilds_with_sources: set[int] | None = None

    async def has_sources(self, guild_id: int) -> bool:
        if self._guilds_with_sources is None:
            self._guilds_with_sources = await self._db.read(sources.guilds)
        return guild_id > 0 and guild_id in self._guilds_with_sources

    async def note_sources(self, guild_id: int) -> None:
        await self.has_sources(guild_id)
        self._guilds_with_sources = {guild_id, *(self._guilds_with_sources or ())}

    async def open_to(self, agent: Agent, guild_id: int, channel_id: int) -> list[KnowledgeSource]:
        """The sources on which the agent may draw in that channel's threads."""
        holders = [OWNER] if agent.knowledge else []
        if await self.has_sources(guild_id):
            holders.append(guild_id)
        if not (holders and agent.abilities.knowledge):
            return []
        found = [own for own in await self._db.read(sources.of_guilds, holders) if own.agent in ("", agent.name)]
        shown = {0, *(n for n in {own.channel_id for own in found} - {0} if self._front_end.may_show(n, channel_id))}
        return [own for own in found if own.channel_id in shown and (own.guild_id or own.name in agent.knowledge)]

    async def search(
        self,
        among: Sequence[KnowledgeSource],
        query: Query,
        room: Room,
        *,
        patience: float = PATIENCE,
        is_unasked: bool = False,
    ) -> list[Passage]:
        """Return the best passages that fit, best first. A message that `is_unasked` has to match more surely."""
        await self._await_news(among)
        depth = room.passages + _SPARE
        for may_refresh in (True, False):
            scores = await self._ranker.rank(among, query, depth, patience, is_unasked=is_unasked)
            best = list(islice(scores, depth))
            found = await self._db.read(passages.get, best)
            ranked = [replace(found[n], score=scores[n]) for n in best if n in found]
            chosen = room.filled_from(ranked)
            stale = self._stale(among, chosen)
            doubtful = await self._doubtful_corrections(chosen)
            if not ((stale or doubtful) and may_refresh):
                break
            await self._refresh(among, dict.fromkeys((passage.source_id, passage.key) for passage in stale))
        unusable = doubtful | {passage.id for passage in self._stale(among, ranked)}
        return room.filled_from(passage for passage in ranked if passage.id not in unusable)

    async def fetch(self, among: Sequence[KnowledgeSource], ids: Collection[int]) -> dict[int, Passage]:
        """Those of these passages that are still there, and in these sources."""
        found = await self._db.read(passages.get, ids) if among and ids else {}
        if stale := self._stale(among, found.values()):
            await self._refresh(among, {(passage.source_id, passage.key) for passage in stale})
            found = await self._db.read(passages.get, ids)
            stale = self._stale(among, found.values())
        open_ids = {source.id for source in among}
        usable = [passage for passage in found.values() if passage.source_id in open_ids and passage not in stale]
        doubtful = await self._doubtful_corrections(usable)
        return {passage.id: passage for passage in usable if passage.id not in doubtful}

    async def fetch_for(self, agent: Agent, place: Conversation, ids: Collection[int]) -> dict[int, Passage]:
        """Return those of these passages that the agent may still be given in this conversation."""
        return await self.fetch(await self.open_to(agent, place.guild_id, place.channel_id), ids)

    async def _await_news(self, among: Sequence[KnowledgeSource]) -> None:
        """A question may come right after a start, or after an edit."""
        if first_syncs := list(filter(None, map(self._sync.first_sync_of, among))):
            await asyncio.wait(first_syncs, timeout=PATIENCE)
        if in_discord := [source.id for source in among if source.kind.is_in_discord]:
            await self._refresh(among, await self._db.read(pages.due, in_discord))

    def _stale(self, among: Sequence[KnowledgeSource], found: Iterable[Passage]) -> list[Passage]:
        """Those from Discord that may have been edited or deleted while the bot was away."""
        reader = self._sync.channels
        guilds = {source.id: source.guild_id for source in among if source.kind.is_in_discord}
        theirs = (passage for passage in found if passage.source_id in guilds)
        return [own for own in theirs if reader is None or own.read_at < reader.heard_since(guilds[own.source_id])]

    async def _doubtful_corrections(self, found: Iterable[Passage]) -> set[int]:
        """Have the threads of corrections checked, since an asker may have taken words back while the bot was away.

        Returns the passages that this has outdated, and those whose thread could not be checked in time.
        """
        ids = {passage.id for passage in found if passage.role is Role.CORRECTION}
        if not ids:
            return ids
        unchecked = set()
        for passage_id, correction in (await self._db.read(corrections.behind, ids)).items():
            thread = await self._db.read(conversations.get, correction.conversation_id)
            if thread and correction.question != correction.staff_wording:
                try:
                    await asyncio.wait_for(self._front_end.ensure_synced(thread), PATIENCE)
                except (Refusal, TimeoutError):
                    unchecked.add(passage_id)
        return unchecked | (ids - (await self._db.read(passages.get, ids)).keys())

    async def _refresh(self, among: Sequence[KnowledgeSource], which: Collection[tuple[int, str]]) -> None:
        by_id = {source.id: source for source in among}
        if readings := [self._sync.refresh(by_id[source_id], key) for source_id, key in list(which)[:_READ_AT_ONCE]]:
            await asyncio.wait(readings, timeout=PATIENCE)
