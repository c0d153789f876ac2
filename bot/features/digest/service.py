"""This module works out when a digest is due, gathers what it says, and records that it was posted."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bot.core.wiring import Core
from bot.domain import clock
from bot.domain.audit import OpenPost, QuestionCounts, Visibility
from bot.domain.channels import Outcomes
from bot.domain.digests import Questions, QuotingDigest
from bot.domain.ids import DAY, id_at
from bot.domain.money import Spent
from bot.domain.records import Gap
from bot.domain.rules import ServerRules, Shards
from bot.store import digests, servers
from bot.store.database import Database
from bot.store.knowledge import gaps

DAYS = 7
WEEK = int(DAYS * DAY)
_OPEN_DAYS = 30  # after which a post counts as abandoned
_MOST_GAPS = 300
_GAPS_SHOWN = 5


@dataclass(frozen=True)
class Figures:
    """Holds one server's week."""

    asked: QuestionCounts
    outcomes: Sequence[Outcomes]
    spent: Spent
    gaps: Sequence[Sequence[Gap]]  # alike ones together, and the most asked first
    open_posts: Sequence[OpenPost]


def latest_due_at(switched_on_at: int, now: float) -> int:
    """Return when the newest digest fell due, or 0 within the first week. Weeks that were missed are not made up."""
    weeks = int(now - switched_on_at) // WEEK
    return switched_on_at + weeks * WEEK if weeks > 0 else 0


@dataclass(frozen=True)
class Digests:
    """Reads and stores all that the digests need."""

    _core: Core
    _db: Database

    async def subscribers(self, shards: Shards) -> dict[int, ServerRules]:
        return await self._db.read(servers.with_a_digest, shards)

    async def due_at(self, guild_id: int, rules: ServerRules) -> int:
        """Return when the digest that a server is waiting for fell due, or 0 if there is none."""
        due_at = latest_due_at(rules.digest_since, clock.now())
        return due_at if due_at > await self._db.read(digests.last_due_at, guild_id) else 0

    async def figures(self, guild_id: int) -> Figures:
        core = self._core
        everything = Visibility(guild_id, 0, None)
        since = id_at(clock.now() - WEEK)
        found = await self._db.read(gaps.recent, everything, since=since, limit=_MOST_GAPS)
        return Figures(
            await core.audit.question_counts(everything, since),
            await core.helpdesk.outcomes(everything, since),
            (await core.audit.costs(everything, DAYS)).total,
            (await asyncio.to_thread(gaps.grouped, found))[:_GAPS_SHOWN],
            await core.audit.open_posts(everything, id_at(clock.now() - _OPEN_DAYS * DAY)),
        )

    async def questions(self, turn_ids: Collection[int]) -> Questions:
        return await self._db.read(digests.questions, turn_ids)

    async def quoting(self, shards: Shards) -> list[QuotingDigest]:
        return await self._db.read(digests.quoting, shards)

    async def note_posted(self, guild_id: int, due_at: int, quoting: QuotingDigest | None) -> None:
        await self._db.write(digests.note_posted, guild_id, due_at, quoting)

    async def note_unquoted(self, post_id: int) -> None:
        await self._db.write(digests.note_unquoted, post_id)
