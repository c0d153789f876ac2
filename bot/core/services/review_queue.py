"""Leads each moderator through what awaits review, one item at a time.

The next item is always the most urgent that is left, so none is passed over when the queue changes under them.
"""

from dataclasses import dataclass

from cachetools import TTLCache

from bot.core.policy.access import Access, Rank
from bot.core.services.moderation import Gone, Moderation
from bot.core.tasks import Locks
from bot.domain.audit import Viewer
from bot.domain.records import Record
from bot.store.database import Database
from bot.store.moderation import queue

MOST_COUNTED = queue.MOST_COUNTED
MOST_SKIPPED = 2000
_HELD_SECONDS = 300  # for which others are led past the item that a moderator has open

ModeratorKey = tuple[int, int]  # a server, and a moderator in it


@dataclass(frozen=True)
class Position:
    """Describes where a moderator stands in the review queue: the current item, and how many are left."""

    item: Record | None
    left: int  # with this one
    skipped: int
    own: int = 0  # which others have to review; counted only at the end
    held_by: int = 0  # another moderator who has this item open


class ReviewQueue:
    """Backs `/audit review`: picks each moderator's next item.

    Which items are skipped or open is kept only in memory, so after a restart they simply come up again.
    """

    def __init__(self, db: Database, access: Access, moderation: Moderation) -> None:
        self._db = db
        self._access = access
        self._moderation = moderation
        self._skipped: TTLCache[ModeratorKey, frozenset[int]] = TTLCache(1000, 86_400)
        self._open: TTLCache[ModeratorKey, int] = TTLCache(1000, _HELD_SECONDS)
        self._picking = Locks()

    async def begin(self, viewer: Viewer) -> Position:
        self._skipped.pop(_key_of(viewer), None)
        return await self.next(viewer)

    async def skip(self, viewer: Viewer, subject_id: int) -> Position:
        moderator = _key_of(viewer)
        self._skipped[moderator] = self._skipped.get(moderator, frozenset()) | {subject_id}
        return await self.next(viewer)

    async def next(self, viewer: Viewer) -> Position:
        await self._access.check(viewer.actor, Rank.MODERATOR)
        moderator = _key_of(viewer)
        skipped = self._skipped.get(moderator, frozenset())
        not_of = -1 if viewer.actor.owns_server else viewer.actor.member.id
        async with self._picking[viewer.actor.guild_id]:
            self._open.pop(moderator, None)
            item, held_by = await self._pick(viewer, not_of, skipped)
            if item and not held_by:
                self._open[moderator] = item.id
        if item:
            left = await self._db.read(queue.count, viewer.visibility, not_of=not_of, except_for=skipped)
            return Position(item, max(left, 1), len(skipped), held_by=held_by)
        others = await self._db.read(queue.count, viewer.visibility, not_of=not_of)
        everyones = await self._db.read(queue.count, viewer.visibility, not_of=-1)
        return Position(None, 0, others, own=everyones - others)

    async def _pick(self, viewer: Viewer, not_of: int, skipped: frozenset[int]) -> tuple[Record | None, int]:
        """Returns the next item, and the id of the moderator who has it open, or 0. An item that another moderator has
        open comes last, but is still offered, in case they have walked away.
        """
        held = {item: member for (guild, member), item in self._open.items() if guild == viewer.actor.guild_id}
        while len(skipped) < MOST_SKIPPED:
            front = await self._db.read(
                queue.front, viewer.visibility, not_of=not_of, except_for=skipped, limit=len(held) + 1
            )
            if not front:
                break
            subject_id = min(front, key=held.__contains__)
            try:
                return await self._moderation.open(viewer, subject_id), held.get(subject_id, 0)
            except Gone:
                skipped |= {subject_id}
        return None, 0


def _key_of(viewer: Viewer) -> ModeratorKey:
    return viewer.actor.guild_id, viewer.actor.member.id
