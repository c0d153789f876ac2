"""This module shows moderators what a search finds, and which questions the knowledge leaves open."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from bot.core.masking import Masker
from bot.domain import clock
from bot.domain.agents import Agent
from bot.domain.audit import Visibility
from bot.domain.ids import DAY, id_at
from bot.domain.knowledge import KnowledgeSource, Passage
from bot.domain.records import Gap, LookedUp
from bot.features.knowledge.queries import query_for
from bot.features.knowledge.retriever import Retriever, Room
from bot.store import turns
from bot.store.database import Database
from bot.store.knowledge import gaps, sources

GAP_DAYS = 30
_MOST_GAPS = 300


@dataclass(frozen=True)
class Findings:
    """Runs trial searches and lists unanswered questions. The caller has to check the member's rank."""

    _db: Database
    _retriever: Retriever
    _masker: Masker

    async def open_to(self, agent: Agent, guild_id: int, channel_id: int) -> list[KnowledgeSource]:
        return await self._retriever.open_to(agent, guild_id, channel_id)

    async def search(
        self, among: Sequence[KnowledgeSource], text: str, limit: int, patience: float = 3
    ) -> list[Passage]:
        return await self._retriever.search(among, query_for(text), Room(limit), patience=patience)

    async def looked_up(self, visibility: Visibility, turn_id: int) -> tuple[LookedUp, ...]:
        lookups = await self._db.read(turns.lookups_of, turn_id)
        if not lookups:
            return ()
        among = await self._db.read(sources.of_guilds, [0, visibility.guild_id])
        seen = visibility.channels
        among = [source for source in among if not source.channel_id or seen is None or source.channel_id in seen]
        found = await self._retriever.fetch(among, {n for lookup in lookups for n in lookup.passage_ids})
        return tuple(
            LookedUp(lookup.query, {number: found.get(n) for number, n in lookup.numbered.items()})
            for lookup in lookups
        )

    async def gaps(self, visibility: Visibility) -> list[list[Gap]]:
        """Alike ones together, and the most asked first."""
        found = await self._db.read(
            gaps.recent, visibility, since=id_at(clock.now() - GAP_DAYS * DAY), limit=_MOST_GAPS
        )
        masked = (Gap(self._masker.mask(gap.question[:2000]), gap.link, gap.reasons) for gap in found)
        return await asyncio.to_thread(lambda: gaps.grouped(list(masked)))
