"""Daily token budgets."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from bot.core.live import LiveTurn
from bot.core.tasks import wait_at_most
from bot.domain.calls import CallState
from bot.domain.errors import Refusal
from bot.domain.history import TERMINAL, Activity, Member
from bot.domain.ids import DAY
from bot.domain.rules import Limits
from bot.store import servers
from bot.store.database import Database, Sql


@dataclass(frozen=True)
class Allowance:
    used: int
    limit: int | None

    @property
    def left(self) -> int:
        return max(0, (self.limit or 0) - self.used)

    def covers(self, reserved: int = 0) -> bool:
        return self.limit is None or self.used + reserved < self.limit


@dataclass(frozen=True)
class Standing:
    member: Allowance
    server: Allowance
    resets_at: int

    def check(self) -> None:
        if not (self.member.covers() and self.server.covers()):
            whose = "This server's" if self.member.covers() else "Your"
            raise Refusal(f"{whose} daily token budget is used up. It resets <t:{self.resets_at}:R>.")


class Budgets:
    def __init__(self, db: Database, limits: Limits) -> None:
        self._db = db
        self._limits = limits
        self._reserved: dict[LiveTurn, int] = {}
        self._released = asyncio.Event()

    async def standing(self, guild_id: int, member: Member) -> Standing:
        async def read(sql: Sql) -> Standing:
            rules = await servers.rules(sql, guild_id)
            own, total = await servers.spent(sql, guild_id, member.id)
            return Standing(
                Allowance(own, _lower(rules.tokens_for(member), self._limits.member_tokens)),
                Allowance(total, _lower(rules.server_tokens, self._limits.server_tokens)),
                (servers.today() + 1) * DAY,
            )

        return await self._db.read(read)

    @asynccontextmanager
    async def hold(self, live: LiveTurn) -> AsyncIterator[None]:
        """Spans a turn up to its billing, so that what `reserve` sets aside is released only after that."""
        try:
            yield
        finally:
            if self._reserved.pop(live, None) is not None:
                self._released.set()
                self._released = asyncio.Event()

    async def reserve(self, live: LiveTurn, may_cost: int) -> None:
        """Let a turn start while budget is left. If running turns may use it up, wait to see whether they do."""
        guild_id = live.conversation.guild_id
        asker = live.turn.asker
        while guild_id != TERMINAL:
            released = self._released
            standing = await self.standing(guild_id, asker)
            standing.check()
            if standing.member.limit is None and standing.server.limit is None:
                break
            # A turn that ended during the read may be in neither the figures nor the reservations.
            if not released.is_set() and self._has_room(standing, guild_id, asker):
                break
            live.set_activity(Activity.QUEUED)
            await wait_at_most(released, 5)
        live.set_activity(Activity.WORKING)
        self._reserved[live] = may_cost

    def _has_room(self, standing: Standing, guild_id: int, asker: Member) -> bool:
        rivals = [
            (other.turn.asker.id, tokens)
            for other, tokens in self._reserved.items()
            if other.conversation.guild_id == guild_id
            and not any(call.state is CallState.WAITING for call in other.turn.calls)
        ]
        own = sum(tokens for member_id, tokens in rivals if member_id == asker.id)
        return standing.member.covers(own) and standing.server.covers(sum(tokens for _, tokens in rivals))


def _lower(*limits: int | None) -> int | None:
    return min((limit for limit in limits if limit is not None), default=None)
