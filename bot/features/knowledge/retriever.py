"""Finds the passages that answer a question, among those that its readers may be given."""

import asyncio
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from bot.core.ports import FrontEnd
from bot.domain.agents import Agent
from bot.domain.history import Conversation
from bot.domain.knowledge import OWNER, KnowledgeSource, Passage
from bot.features.knowledge.sync import KnowledgeSync
from bot.features.knowledge.vector_search import VectorSearch
from bot.store.database import Database
from bot.store.knowledge import pages, passages, sources
from bot.store.knowledge.terms import search_terms

PATIENCE = 3  # seconds for which a question waits for a page or a model

_FUSED = 50  # from each of the two rankings
_CONTEXT_TERMS = 24
_LONGEST_QUERY = 4000  # characters
_READ_AT_ONCE = 10  # pages


class Retriever:
    """Searches the knowledge. It caches which servers have sources, to skip the query for the rest."""

    def __init__(
        self, db: Database, sync: KnowledgeSync, vector_search: VectorSearch | None, front_end: FrontEnd
    ) -> None:
        self._front_end = front_end
        self._db = db
        self._sync = sync
        self._vector_search = vector_search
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
        if not (holders and agent.takes_instructions):
            return []
        found = await self._db.read(sources.of_guilds, holders)
        shown = {0, *(n for n in {own.channel_id for own in found} - {0} if self._front_end.may_show(n, channel_id))}
        return [own for own in found if own.channel_id in shown and (own.guild_id or own.name in agent.knowledge)]

    async def search(
        self, among: Sequence[KnowledgeSource], text: str, limit: int, *, context: str = "", patience: float = PATIENCE
    ) -> list[Passage]:
        """`context` is what the text may refer to, and counts half."""
        text = text[:_LONGEST_QUERY]
        context = context[:_LONGEST_QUERY]
        await self._await_news(among)
        for may_refresh in (True, False):
            # Those that are still stale after that must not take the places of others.
            scores = await self._rank(among, text, context, limit if may_refresh else limit + _FUSED, patience)
            found = await self._db.read(passages.get, scores)
            stale = self._stale(among, found.values())
            if not (stale and may_refresh):
                break
            await self._refresh(among, {(passage.source_id, passage.key) for passage in stale})
        usable = (n for n in scores if n in found and found[n] not in stale)
        return [replace(found[n], score=scores[n]) for n in islice(usable, limit)]

    async def fetch(self, among: Sequence[KnowledgeSource], ids: Collection[int]) -> dict[int, Passage]:
        """Those of these passages that are still there, and in these sources."""
        found = await self._db.read(passages.get, ids) if among and ids else {}
        if stale := self._stale(among, found.values()):
            await self._refresh(among, {(passage.source_id, passage.key) for passage in stale})
            found = await self._db.read(passages.get, ids)
            stale = self._stale(among, found.values())
        open_ids = {source.id for source in among}
        return {n: passage for n, passage in found.items() if passage.source_id in open_ids and passage not in stale}

    async def fetch_for(self, agent: Agent, place: Conversation, ids: Collection[int]) -> dict[int, Passage]:
        """Return those of these passages that the agent may still be given in this conversation."""
        return await self.fetch(await self.open_to(agent, place.guild_id, place.channel_id), ids)

    async def _rank(
        self, among: Sequence[KnowledgeSource], text: str, context: str, limit: int, patience: float
    ) -> dict[int, float]:
        terms = search_terms(text)
        if earlier := [term for term in search_terms(context) if term not in terms][:_CONTEXT_TERMS]:
            terms = [*terms, *terms, *earlier]
        ids = [source.id for source in among]
        if self._vector_search is None or not text.strip():
            return await self._db.rank(terms, ids, limit)
        by_words, by_meaning = await asyncio.gather(
            self._db.rank(terms, ids, max(limit, _FUSED)),
            self._vector_search.rank(f"{text}\n{context}".strip(), among, max(limit, _FUSED), patience),
        )
        scores = fused(by_words, by_meaning) if by_meaning else by_words
        return dict(list(scores.items())[:limit])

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

    async def _refresh(self, among: Sequence[KnowledgeSource], which: Collection[tuple[int, str]]) -> None:
        by_id = {source.id: source for source in among}
        if readings := [self._sync.refresh(by_id[source_id], key) for source_id, key in list(which)[:_READ_AT_ONCE]]:
            await asyncio.wait(readings, timeout=PATIENCE)


def fused(*rankings: Mapping[int, float]) -> dict[int, float]:
    """Each ranking is scaled from 0 to 1, and their mean decides."""
    scores: dict[int, float] = {}
    for ranking in filter(None, rankings):
        lowest = min(ranking.values())
        spread = max(ranking.values()) - lowest
        for passage_id, score in ranking.items():
            scaled = (score - lowest) / spread if spread else 1
            scores[passage_id] = scores.get(passage_id, 0) + scaled / len(rankings)
    return dict(sorted(scores.items(), key=lambda item: item[1], reverse=True))
