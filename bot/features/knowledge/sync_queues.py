"""Decides which sources are synced at once, so that no server's sources keep another's waiting."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bot.domain.fairness import FairQueue, working_for
from bot.domain.knowledge import OWNER, KnowledgeSource, SourceKind


class SyncQueues:
    """Keeps three queues, since a site can take half an hour, which neither a new source nor a new pin can wait for."""

    def __init__(self) -> None:
        self._new = FairQueue("knowledge_new", at_once=16, per_server=len(SourceKind), per_member=1)
        self._long = FairQueue("knowledge_long", at_once=4, per_server=2, per_member=1)
        self._short = FairQueue("knowledge_short", at_once=4, per_server=2, per_member=1)

    @asynccontextmanager
    async def turn_of(self, source: KnowledgeSource) -> AsyncIterator[None]:
        """Wait until the source may be synced. Raises QueueFull at once if too many are waiting."""
        if source.guild_id == OWNER:  # the configuration bounds their number
            yield
            return
        if not source.synced_at:
            queue = self._new
        elif source.kind in (SourceKind.SITE, SourceKind.FORUM):
            queue = self._long
        else:
            queue = self._short
        # Of a server's new sources, one of each kind is read at a time.
        with working_for(source.guild_id, source.id if source.synced_at else source.kind):
            async with queue.slot():
                yield
