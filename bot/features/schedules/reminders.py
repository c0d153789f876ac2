"""This module keeps members' reminders and time zones, and provides the `remind` tool."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from bot.core.live import LiveTurn
from bot.core.masking import Masker
from bot.core.policy.access import Access
from bot.core.policy.served import ServedGuilds
from bot.domain import clock
from bot.domain.errors import ToolError
from bot.domain.history import DIRECT
from bot.domain.ids import new_id
from bot.domain.phrases import Moment, Phrase
from bot.domain.rules import Actor, Shards
from bot.domain.schedules import MAX_REMINDER_LENGTH, MAX_REMINDERS, REMIND, Reminder
from bot.domain.text import Json, clean, folded, spoken_time
from bot.domain.tools import Output, Tool, TurnContext
from bot.features.schedules.alarm import Alarm
from bot.features.schedules.zones import zone_named
from bot.store import reminders, servers, turns
from bot.store.database import Database, Sql

_DESCRIPTION = "Ping the member who is asking, once, here, at a later time. It cannot remind anyone else, or repeat."
_SCHEMA = {
    "type": "object",
    "properties": {
        "when": {
            "type": "string",
            "description": "ISO 8601, as 2030-05-17T09:00:00+02:00. With no offset, in the member's known time zone",
        },
        "text": {"type": "string", "description": f"What to remind of, in at most {MAX_REMINDER_LENGTH} characters"},
    },
    "required": ["when", "text"],
    "additionalProperties": False,
}
_HAS_A_TIME = re.compile(r"[T ]\d")
_NO_ZONE = (
    "`when` has no UTC offset, and the member's time zone is not known. Add the offset, or ask the member for it. "
    "They can set their zone with /reminders."
)


def due_time(when: str, zone: str, now: float) -> int:
    """Return the Unix time that a model means by `when`. Raises a ToolError that says how to mend it."""
    when = when.strip().upper()
    try:
        moment = datetime.fromisoformat(when)
        if not _HAS_A_TIME.search(when):
            raise ToolError("`when` has no time of day.")
        if moment.tzinfo is None and not zone:
            raise ToolError(_NO_ZONE)
        due_at = moment.replace(tzinfo=moment.tzinfo or ZoneInfo(zone)).astimezone(UTC).timestamp()
    except (ValueError, OverflowError):
        raise ToolError("`when` is no ISO 8601 time, such as 2030-05-17T09:00:00+02:00.") from None
    if due_at <= now:
        raise ToolError(f"that time is in the past. It is now {spoken_time(now)}.")
    return math.ceil(due_at)


@dataclass(frozen=True)
class Reminders:
    """Backs the `remind` tool and `/reminders`, and decides whether a reminder that is due may be posted."""

    _db: Database
    _access: Access
    _served: ServedGuilds
    _masker: Masker
    _alarm: Alarm

    def tool(self, live: LiveTurn) -> Tool:
        async def run(arguments: Json, context: TurnContext) -> Output:
            text = self._masker.mask(" ".join(clean(arguments["text"]).split()))
            if not 0 < len(text) <= MAX_REMINDER_LENGTH:
                raise ToolError(f"`text` must have 1 to {MAX_REMINDER_LENGTH} characters.")
            due_at = due_time(arguments["when"], await self.zone_of(context.asker.id), clock.now())
            reminder = Reminder(
                id=new_id(),
                guild_id=context.guild_id,
                channel_id=context.channel_id,
                shown_in=live.channel_id,
                member_id=context.asker.id,
                turn_id=live.id,
                question_id=live.turn.question_id,
                due_at=due_at,
                text=text,
            )
            await self._db.write_durably(_keep, reminder)
            self._alarm.look_now()
            result = f"Set for <t:{due_at}:f> ({spoken_time(due_at)}). /reminders lists and cancels it."
            caption = Phrase("Set for {when}. `/reminders` lists and cancels it.", {"when": Moment(due_at)})
            return Output(result, caption=caption)

        return Tool(REMIND, _DESCRIPTION, _SCHEMA, run)

    async def listed(self, actor: Actor) -> list[Reminder]:
        """Return the member's reminders in this server, the earliest first."""
        return await self._db.read(reminders.of_member, actor.guild_id, actor.member.id)

    async def zone_of(self, member_id: int) -> str:
        """Return the member's time zone, or "" if they have set none."""
        return await self._db.read(reminders.zone_of, member_id)

    async def zones_in(self, conversation_id: int) -> Mapping[int, str]:
        return await self._db.read(reminders.zones_of_askers, conversation_id)

    async def set_zone(self, actor: Actor, typed: str) -> None:
        """Set the member's time zone for all servers, or with "", remove it."""
        await self._access.check(actor)
        await self._db.write(reminders.set_zone, actor.guild_id, actor.member.id, typed and await zone_named(typed))

    async def due_by(self, shards: Shards, moment: int) -> Mapping[int, int]:
        return await self._db.read(reminders.due_by, shards, moment)

    async def get(self, reminder_id: int) -> Reminder | None:
        return await self._db.read(reminders.get, reminder_id)

    async def to_post(self, reminder: Reminder, category_id: int) -> Reminder | None:
        """Return a due reminder as it may be posted now, which is without its text if a moderator has hidden that.

        None means that it waits, as during a pause, or that it has been dropped for a suspension or a blocked channel.
        """
        if reminder.guild_id != DIRECT and not await self._served.serves(reminder.guild_id):
            return None
        rules = await self._db.read(servers.rules, reminder.guild_id)
        is_suspended = await self._db.read(servers.suspension, reminder.guild_id, reminder.member_id)
        if is_suspended or not rules.admits_channel((reminder.shown_in, reminder.channel_id, category_id)):
            await self.remove(reminder.id)
            return None
        if rules.is_paused(clock.now()):
            return None
        return replace(reminder, text="") if await self._db.read(reminders.is_hidden, reminder) else reminder

    async def remove(self, reminder_id: int) -> None:
        await self._db.write(reminders.remove, reminder_id)


async def _keep(sql: Sql, new: Reminder) -> None:
    """Store a reminder, in place of its twin and of those that an earlier answer to the same question has set."""
    if not await turns.is_in_force(sql, new.turn_id):  # its member may just have been forgotten
        raise ToolError("this reply has been erased.")
    others = await reminders.of_member(sql, new.guild_id, new.member_id)
    outdated = [old for old in others if _gives_way(old, new)]
    if len(others) - len(outdated) >= MAX_REMINDERS:
        raise ToolError(f"a member can have {MAX_REMINDERS} reminders. They can cancel one with /reminders.")
    for old in outdated:
        await reminders.remove(sql, old.id)
    await reminders.add(sql, new)


def _gives_way(old: Reminder, new: Reminder) -> bool:
    is_retried = old.question_id == new.question_id and old.turn_id != new.turn_id
    return is_retried or (old.shown_in, old.due_at, folded(old.text)) == (new.shown_in, new.due_at, folded(new.text))
