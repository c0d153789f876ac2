"""Answers moderators' queries: searches of the records, statistics, costs and changes of settings."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from bot.core.masking import Masker
from bot.core.policy.agents import Agents
from bot.domain import clock
from bot.domain.audit import OpenPost, QuestionCounts, ResultPage, Selection, Tally, Visibility
from bot.domain.ids import DAY, id_at
from bot.domain.money import Spent
from bot.domain.records import CallRecord, Change, ExchangeRecord
from bot.domain.rules import Shards
from bot.domain.tools import Toolbox
from bot.store import usage
from bot.store.database import Database, Sql
from bot.store.moderation import activity, audit, changes, exchanges, log_entries

R = TypeVar("R", CallRecord, ExchangeRecord)

MAX_CHANGES = 5000


@dataclass(frozen=True)
class Costs:
    """Holds what a server has spent in a period, broken down by agent, model, channel and member."""

    by_agent: Mapping[str, Spent]
    by_model: Mapping[str, Spent]
    by_channel: Mapping[int, Spent]  # under 0, those that the viewer may not see
    by_member: Mapping[int, Spent]
    member_days: int  # the days that `by_member` covers, which may be fewer than were asked for

    @property
    def total(self) -> Spent:
        return sum(self.by_agent.values(), Spent())


@dataclass(frozen=True)
class Audit:
    """Backs `/audit`: searches a server's records, and sums up their figures.

    Records are limited to what the given Visibility covers. The caller has to check the member's rank.
    """

    _db: Database
    _agents: Agents
    _toolbox: Toolbox
    _masker: Masker

    async def calls(self, visibility: Visibility, selection: Selection, page: ResultPage) -> list[CallRecord]:
        found = await self._db.read(audit.search_calls, visibility, selection, page)
        return await asyncio.to_thread(self._masked, found)

    async def exchanges(self, visibility: Visibility, selection: Selection, page: ResultPage) -> list[ExchangeRecord]:
        found = await self._db.read(audit.search_exchanges, visibility, selection, page)
        return await asyncio.to_thread(self._masked, found)

    async def has_records_in(self, guild_id: int, channel_ids: frozenset[int]) -> bool:
        there = Visibility(guild_id, 0, channel_ids, channel_ids)
        return bool(
            await self.calls(there, Selection(), ResultPage(1))
            or await self.exchanges(there, Selection(), ResultPage(1))
        )

    async def tally(self, visibility: Visibility, selection: Selection) -> list[Tally]:
        return await self._db.read(audit.tally, visibility, selection)

    async def question_counts(self, visibility: Visibility, since: int) -> QuestionCounts:
        return await self._db.read(activity.question_counts, visibility, since)

    async def open_posts(self, visibility: Visibility, since: int) -> list[OpenPost]:
        return await self._db.read(activity.open_posts, visibility, since)

    async def tool_names(self, visibility: Visibility) -> list[str]:
        """Returns the name of every tool that is set up or was recently used."""
        used = await self._db.read(audit.recent_tools, visibility)
        roster = await self._agents.roster(visibility.guild_id)
        return sorted({*used, *self._toolbox.names(), *roster.server_tools()})

    async def changes(self, guild_id: int, days: int) -> list[Change]:
        return await self._db.read(changes.newest, guild_id, since=id_at(clock.now() - days * DAY), limit=MAX_CHANGES)

    async def costs(self, visibility: Visibility, days: int) -> Costs:
        async def read(sql: Sql) -> list[dict[str, Spent]]:
            columns = ("agent", "model", "channel_id", "member_id")
            return [await usage.sums_by(sql, by, visibility.guild_id, usage.today() - days + 1) for by in columns]

        agents, models, channels, members = await self._db.read(read)
        by_channel: dict[int, Spent] = {}
        for name, spent in channels.items():
            channel_id = int(name) if visibility.channels is None or int(name) in visibility.channels else 0
            by_channel[channel_id] = by_channel.get(channel_id, Spent()) + spent
        by_member = {int(name): spent for name, spent in members.items()}
        return Costs(agents, models, by_channel, by_member, min(days, usage.DAYS_BY_MEMBER))

    async def log_backlog(self, guild_id: int) -> int:
        """Returns how many entries the server's log channel has yet to show."""
        return await self._db.read(log_entries.backlog, guild_id)

    async def index_the_past(self, shards: Shards) -> None:
        """Make the turns that an earlier release stored searchable, newest first."""
        while await self._db.write(exchanges.fill_in, shards):
            await asyncio.sleep(0.05)  # live turns go first

    def _masked(self, found: Sequence[R]) -> list[R]:
        return [replace(record, question=self._masker.mask(record.question)) for record in found]
