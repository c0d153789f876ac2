"""This module records each run of a schedule: when it begins, where it has asked, and how it has ended."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace

from bot.domain import clock
from bot.domain.errors import Paused, Refusal
from bot.domain.ids import new_id
from bot.domain.phrases import ChannelMention, Mention, Name, Phrase, Value
from bot.domain.rules import Actor, Shards
from bot.domain.schedules import FAILURES_TO_PAUSE, RunOutcome, Schedule
from bot.features.schedules.timing import latest_and_next_run
from bot.store import schedules
from bot.store.database import Database, Sql
from bot.store.moderation import changes

log = logging.getLogger(__name__)
_PAUSED = Phrase("The schedule {name} has failed {times} times in a row, so it is paused until it is saved again.")
_REFUSED = Phrase("The schedule {name} did not run in the name of {manager}: “{why}”")
_SKIPPED = Phrase("The schedule {name} did not run, because the moderators have paused me.")
_FAILURES = {
    RunOutcome.FAILED: Phrase("The answer to the schedule {name} failed. Its thread says why: {thread}"),
    RunOutcome.NOT_SHOWN: Phrase("The schedule {name} got no thread or no answer in {channel}."),
}


@dataclass(frozen=True)
class Runs:
    """Moves schedules from one run to the next. A run is stored before anything is posted, so it begins only once."""

    _db: Database

    async def due_by(self, shards: Shards, moment: int) -> Mapping[int, int]:
        return await self._db.read(schedules.due_by, shards, moment)

    async def get(self, schedule_id: int) -> Schedule | None:
        return await self._db.read(schedules.get, schedule_id)

    async def begin_if_due(self, schedule_id: int) -> Schedule | None:
        """Settle the last run, and begin the latest of those that have come due. Returns the schedule as it is then."""

        async def store(sql: Sql) -> Schedule | None:
            schedule = await _settled(sql, schedule_id)
            now = clock.now()
            if schedule is None or schedule.is_paused or schedule.due_at > now:
                return schedule
            latest, following = latest_and_next_run(schedule.timing, schedule.zone, schedule.due_at, now)
            return await _begin(sql, replace(schedule, due_at=following), latest)

        return await self._db.write_durably(store)

    async def begin_now(self, manager: Actor, schedule_id: int) -> Schedule:
        """Begin an extra run at a manager's request. The regular ones keep their times."""

        async def store(sql: Sql) -> Schedule | None:
            schedule = await _settled(sql, schedule_id)
            if schedule is None or schedule.is_paused:
                return schedule
            what = Phrase("ran the schedule {name}", {"name": Name(schedule.name)})
            await changes.add(sql, manager.guild_id, manager.member.id, what)
            return await _begin(sql, schedule, int(clock.now()))

        schedule = await self._db.write_durably(store)
        if schedule is None:
            raise Refusal(Phrase("That schedule has just been removed."))
        if schedule.is_paused:
            raise Refusal(_about(schedule, _PAUSED))
        return schedule

    async def note_asked(self, begun: Schedule, thread_id: int) -> None:
        async def store(sql: Sql) -> None:
            if schedule := await schedules.get(sql, begun.id):
                await schedules.save(sql, replace(schedule, run_thread_id=thread_id))

        await self._db.write(store)

    async def note_refusal(self, begun: Schedule, refusal: Refusal) -> None:
        """End a run that could not ask its question. A pause of the whole bot is no failure of the schedule's."""

        async def store(sql: Sql) -> None:
            schedule = await schedules.get(sql, begun.id)
            if schedule is None:
                return
            if isinstance(refusal, Paused):
                await changes.add(sql, schedule.guild_id, 0, _about(schedule, _SKIPPED))
                await _end(sql, schedule, schedule.failures)
            else:
                warning = _about(schedule, _REFUSED, manager=Mention(schedule.member_id), why=refusal.phrase)
                await _fail(sql, schedule, warning)

        await self._db.write(store)


async def _settled(sql: Sql, schedule_id: int) -> Schedule | None:
    """Load a schedule, and end its run if the outcome is known by now."""
    schedule = await schedules.get(sql, schedule_id)
    if schedule is None or not schedule.run_thread_id:
        return schedule
    outcome = await schedules.outcome_in(sql, schedule.run_thread_id)
    if outcome is RunOutcome.PENDING:
        return schedule
    if outcome in _FAILURES:
        return await _fail(sql, schedule, _about(schedule, _FAILURES[outcome]))
    return await _end(sql, schedule, 0 if outcome is RunOutcome.ANSWERED else schedule.failures)


async def _begin(sql: Sql, schedule: Schedule, due_at: int) -> Schedule:
    begun = replace(schedule, run_id=new_id(), run_due_at=due_at, run_thread_id=0)
    await schedules.save(sql, begun)
    return begun


async def _end(sql: Sql, schedule: Schedule, failures: int) -> Schedule:
    ended = replace(schedule, failures=failures, run_id=0, run_due_at=0, run_thread_id=0)
    await schedules.save(sql, ended)
    return ended


async def _fail(sql: Sql, schedule: Schedule, warning: Phrase) -> Schedule:
    log.warning("A run of schedule %d in server %d failed. `/audit changes` says why.", schedule.id, schedule.guild_id)
    await changes.add(sql, schedule.guild_id, 0, warning, about_id=schedule.member_id)
    ended = await _end(sql, schedule, schedule.failures + 1)
    if ended.is_paused:
        await changes.add(sql, schedule.guild_id, 0, _about(schedule, _PAUSED))
    return ended


def _about(schedule: Schedule, sentence: Phrase, **more: Value) -> Phrase:
    values: dict[str, Value] = {
        "name": Name(schedule.name),
        "channel": ChannelMention(schedule.channel_id),
        "thread": ChannelMention(schedule.run_thread_id),
        "times": FAILURES_TO_PAUSE,
    }
    return replace(sentence, values=values | more)
