"""This module lets managers save, change and remove their server's schedules."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from cachetools import TTLCache

from bot.core.masking import Masker
from bot.core.policy.access import Access, Rank
from bot.domain import clock
from bot.domain.errors import Refusal
from bot.domain.ids import new_id
from bot.domain.phrases import ChannelMention, Name, Phrase, Value
from bot.domain.rules import Actor
from bot.domain.schedules import MAX_PROMPT, MAX_SCHEDULE_NAME, MAX_SCHEDULES, Schedule
from bot.domain.text import clean, folded
from bot.features.schedules.alarm import Alarm
from bot.features.schedules.timing import checked_timing, next_run
from bot.features.schedules.zones import zone_named
from bot.store import schedules
from bot.store.database import Database, Sql
from bot.store.moderation import changes

_FORM_SECONDS = 86_400


@dataclass(frozen=True)
class ScheduleEdits:
    """Holds the changes that a manager asks for in a schedule, as typed. An empty field keeps its value."""

    when: str = ""
    zone: str = ""
    channel_id: int = 0
    agent: str = ""


@dataclass(frozen=True)
class Schedules:
    """Backs `/server schedule`. A change is checked first, and saved once the manager has submitted its prompt."""

    _db: Database
    _access: Access
    _masker: Masker
    _alarm: Alarm
    _in_forms: TTLCache[int, Schedule] = field(default_factory=lambda: TTLCache(1000, _FORM_SECONDS))

    async def listed(self, guild_id: int) -> list[Schedule]:
        return await self._db.read(schedules.of_server, guild_id)

    async def named(self, actor: Actor, name: str) -> Schedule:
        await self._access.check(actor, Rank.MANAGER)
        schedule = _named(await self.listed(actor.guild_id), name)
        if schedule is None:
            raise Refusal(Phrase("{name} is none of this server's schedules.", {"name": Name(name)}))
        return schedule

    async def draft(self, actor: Actor, name: str, edits: ScheduleEdits, usual_channel_id: int) -> tuple[int, Schedule]:
        """Return the schedule as these edits would make it, and an id for the form that asks for its prompt."""
        await self._access.check(actor, Rank.MANAGER)
        others = await self.listed(actor.guild_id)
        before = _named(others, name)
        if not (before or edits.when):
            raise Refusal(Phrase("A new schedule needs `when`, such as `daily 09:00`."))
        _check_room(others, name)
        before = before or Schedule(0, actor.guild_id, self._checked_name(name), 0, usual_channel_id, "")
        drafted = replace(
            before,
            member_id=actor.member.id,
            timing=checked_timing(edits.when, clock.now()) if edits.when else before.timing,
            zone=await zone_named(edits.zone) if edits.zone else before.zone,
            channel_id=edits.channel_id or before.channel_id,
            agent=edits.agent or before.agent,
        )
        form_id = new_id()
        self._in_forms[form_id] = drafted
        return form_id, drafted

    async def save(self, actor: Actor, form_id: int, prompt: str) -> Schedule:
        """Save a drafted schedule as this manager's. That also ends a pause."""

        async def store(sql: Sql, drafted: Schedule) -> Schedule:
            await self._access.check_in(sql, actor, Rank.MANAGER)
            others = await schedules.of_server(sql, actor.guild_id)
            _check_room(others, drafted.name)
            saved = replace(
                _named(others, drafted.name) or Schedule(new_id(), actor.guild_id, drafted.name, 0, 0, ""),
                member_id=actor.member.id,
                channel_id=drafted.channel_id,
                timing=drafted.timing,
                zone=drafted.zone,
                agent=drafted.agent,
                prompt=prompt,
                due_at=next_run(drafted.timing, drafted.zone, clock.now()),
                failures=0,
            )
            await schedules.save(sql, saved)
            await changes.add(sql, actor.guild_id, actor.member.id, _in_words(saved))
            return saved

        drafted = self._in_forms.get(form_id)
        if drafted is None or (drafted.guild_id, drafted.member_id) != (actor.guild_id, actor.member.id):
            raise Refusal(Phrase("That form has expired. Use `/server schedule` again."))
        prompt = self._masker.mask(prompt).strip()
        if not 0 < len(prompt) <= MAX_PROMPT:
            raise Refusal(Phrase("A schedule needs a prompt of 1 to {most} characters.", {"most": MAX_PROMPT}))
        saved = await self._db.write(store, drafted)
        self._alarm.look_now()
        return saved

    async def remove(self, actor: Actor, name: str) -> Schedule:
        async def store(sql: Sql) -> None:
            await schedules.remove(sql, schedule.id)
            what = Phrase("removed the schedule {name}", {"name": Name(schedule.name)})
            await changes.add(sql, actor.guild_id, actor.member.id, what)

        schedule = await self.named(actor, name)
        await self._db.write(store)
        return schedule

    def _checked_name(self, typed: str) -> str:
        name = " ".join(clean(typed).split())
        if not (0 < len(name) <= MAX_SCHEDULE_NAME and name.isprintable() and self._masker.mask(name) == name):
            raise Refusal(
                Phrase("A name has 1 to {most} characters, all of them visible.", {"most": MAX_SCHEDULE_NAME})
            )
        return name


def _named(among: Sequence[Schedule], name: str) -> Schedule | None:
    return next((schedule for schedule in among if folded(schedule.name) == folded(name)), None)


def _check_room(others: Sequence[Schedule], name: str) -> None:
    if len(others) >= MAX_SCHEDULES and not _named(others, name):
        raise Refusal(Phrase("A server can have {most} schedules. Remove one first.", {"most": MAX_SCHEDULES}))


def _in_words(schedule: Schedule) -> Phrase:
    values: dict[str, Value] = {
        "name": Name(schedule.name),
        "when": schedule.timing,
        "zone": schedule.zone,
        "channel": ChannelMention(schedule.channel_id),
    }
    return Phrase("saved the schedule {name}: {when} ({zone}) in {channel}", values)
