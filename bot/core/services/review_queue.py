"""Leads each moderator through what awaits review, one item at a time.

The next item is always the most urgent that is left, so none is passed over when the queue changes under them.
"""

from collections import deque
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from cachetools import TTLCache

from bot.core.policy.access import Access, Rank
from bot.core.services.moderation import Gone, Moderation
from bot.core.tasks import Locks
from bot.domain.audit import Viewer
from bot.domain.records import Conduct, QueueKind, Record
from bot.store.database import Database
from bot.store.moderation import audit, drafts, queue

MOST_COUNTED = queue.MOST_COUNTED
MOST_SKIPPED = 2000
_HELD_SECONDS = 300  # for which others are led past the item that a moderator has open
_STEPS_BACK = 100
_CLEARED_AT_A_TIME = 500

ModeratorKey = tuple[int, int]  # a server, and a moderator in it


@dataclass(frozen=True)
class Position:
    """Describes where a moderator stands in the review queue: the current item, and how many are left."""

    item: Record | None
    kind: QueueKind | None  # to which the queue is narrowed
    left: int  # with this one, if it awaits review
    skipped: int
    has_previous: bool
    routine: int = 0  # calls that this moderator can clear
    own: int = 0  # which others have to review; counted only at the end
    held_by: int = 0  # another moderator who has this item open
    conduct: Conduct = field(default_factory=Conduct)  # of the item's member


@dataclass
class _Round:
    """Remembers which items one moderator has skipped, and which they have left behind, the latest last."""

    skipped: set[int] = field(default_factory=set)
    trail: deque[int] = field(default_factory=lambda: deque(maxlen=_STEPS_BACK))


class ReviewQueue:
    """Backs `/audit review`: picks each moderator's next item, of one `kind` or of any.

    Which items are skipped or open is kept only in memory, so after a restart they simply come up again.
    """

    def __init__(self, db: Database, access: Access, moderation: Moderation) -> None:
        self._db = db
        self._access = access
        self._moderation = moderation
        self._rounds: TTLCache[ModeratorKey, _Round] = TTLCache(1000, 86_400)
        self._open: TTLCache[ModeratorKey, int] = TTLCache(1000, _HELD_SECONDS)
        self._picking = Locks()

    async def begin(self, viewer: Viewer, kind: QueueKind | None = None) -> Position:
        self._rounds.pop(_key_of(viewer), None)
        await self._db.write(drafts.lapse_expired, "guild_id = ?", viewer.actor.guild_id)
        return await self.next(viewer, kind)

    async def skip(self, viewer: Viewer, subject_id: int, kind: QueueKind | None = None) -> Position:
        self._round_of(viewer).skipped.add(subject_id)
        return await self.next(viewer, kind, after=subject_id)

    async def next(self, viewer: Viewer, kind: QueueKind | None = None, *, after: int = 0) -> Position:
        """Go to the most urgent item. `after` is the item that the moderator leaves, and that `back` returns to."""
        await self._access.check(viewer.actor, Rank.MODERATOR)
        if after:
            self._round_of(viewer).trail.append(after)
        async with self._picking[viewer.actor.guild_id]:
            self._open.pop(_key_of(viewer), None)
            item = await self._pick(viewer, kind)
            held_by = self._hold(viewer, item)
        return await self._position(viewer, kind, item, held_by)

    async def back(self, viewer: Viewer, kind: QueueKind | None = None) -> Position:
        """Return to the item before, even if it has been dealt with. If there is none, go to the most urgent."""
        own = self._round_of(viewer)
        while own.trail:
            with suppress(Gone):
                item = await self._moderation.open(viewer, own.trail.pop())
                own.skipped.discard(item.id)
                self._open.pop(_key_of(viewer), None)
                return await self._position(viewer, kind, item, self._hold(viewer, item))
        return await self.next(viewer, kind)

    async def clear_routine_calls(self, viewer: Viewer) -> int:
        """Mark every routine call that this moderator may review as reviewed, and return how many there were."""
        await self._access.check(viewer.actor, Rank.MODERATOR)
        clear = partial(queue.clear_routine_calls, not_of=_not_of(viewer), limit=_CLEARED_AT_A_TIME)
        cleared: list[int] = []
        while batch := await self._db.write(clear, viewer.visibility):
            cleared += batch
        self._round_of(viewer).skipped.difference_update(cleared)
        return len(cleared)

    async def _pick(self, viewer: Viewer, kind: QueueKind | None) -> Record | None:
        """Returns the next item. One that another moderator has open comes last, in case they have walked away."""
        held = self._held_in(viewer.actor.guild_id)
        skipped = set(self._round_of(viewer).skipped)
        front = partial(queue.front, not_of=_not_of(viewer), kind=kind, limit=len(held) + 1)
        while len(skipped) < MOST_SKIPPED:
            subject_ids = await self._db.read(front, viewer.visibility, except_for=skipped)
            if not subject_ids:
                break
            subject_id = min(subject_ids, key=held.__contains__)
            try:
                return await self._moderation.open(viewer, subject_id)
            except Gone:
                skipped.add(subject_id)
        return None

    def _hold(self, viewer: Viewer, item: Record | None) -> int:
        """Note that the moderator has an item open. Returns the id of another who has it open already, or 0."""
        if item is None:
            return 0
        held_by = self._held_in(viewer.actor.guild_id).get(item.id, 0)
        if not held_by:
            self._open[_key_of(viewer)] = item.id
        return held_by

    async def _position(self, viewer: Viewer, kind: QueueKind | None, item: Record | None, held_by: int) -> Position:
        async def count(not_of: int, kind: QueueKind | None, except_for: Collection[int] = ()) -> int:
            return await self._db.read(queue.count, viewer.visibility, not_of=not_of, kind=kind, except_for=except_for)

        own = self._round_of(viewer)
        not_of = _not_of(viewer)
        routine = await count(not_of, QueueKind.ROUTINE) if kind in (None, QueueKind.ROUTINE) else 0
        if item is None:
            others = await count(not_of, kind)
            everyones = await count(-1, kind)
            return Position(None, kind, 0, others, bool(own.trail), routine, own=everyones - others)
        left = await count(not_of, kind, except_for=frozenset(own.skipped))
        conduct = Conduct()
        if item.member_id:
            conduct = await self._db.read(audit.conduct_of, viewer.visibility, item.member_id)
        return Position(item, kind, left, len(own.skipped), bool(own.trail), routine, held_by=held_by, conduct=conduct)

    def _round_of(self, viewer: Viewer) -> _Round:
        return self._rounds.setdefault(_key_of(viewer), _Round())

    def _held_in(self, guild_id: int) -> dict[int, int]:
        return {item: member for (guild, member), item in self._open.items() if guild == guild_id}


def _key_of(viewer: Viewer) -> ModeratorKey:
    return viewer.actor.guild_id, viewer.actor.member.id


def _not_of(viewer: Viewer) -> int:
    """Returns the member whose own items are left out. The server's owner may review theirs."""
    return -1 if viewer.actor.owns_server else viewer.actor.member.id
