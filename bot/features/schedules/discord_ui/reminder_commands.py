"""This module has `/reminders`, which lists and cancels the caller's reminders in private, and sets their time zone."""

from collections.abc import Sequence
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import discord
from discord import app_commands
from discord.app_commands import Choice, Range

from bot.discord_ui.commands.choices import offer
from bot.discord_ui.invocations import Invocation, invocation_of
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import MAX_CONTENT, Post, fit, inert, width
from bot.domain import clock
from bot.domain.calls import File
from bot.domain.errors import Refusal
from bot.domain.history import DIRECT
from bot.domain.phrases import Name, Phrase, Value
from bot.domain.schedules import MAX_REMINDERS, Reminder
from bot.domain.text import folded, iso_time
from bot.features.schedules.reminders import Reminders
from bot.features.schedules.zones import zone_names

_NO_ZONE = "none"


async def offer_zones(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    places = [name for name in await zone_names() if "/" in name and not name.startswith("Etc/")]
    return offer(dict.fromkeys(["UTC", *places], ""), typed)


async def _offer_reminders(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    invocation = invocation_of(interaction)
    service = invocation.core.features.get(Reminders)
    zone = await service.zone_of(invocation.actor.member.id)
    labels = {own.id: f"{_local_time(own.due_at, zone)} · {own.text}" for own in await service.listed(invocation.actor)}
    matching = {number: label for number, label in labels.items() if folded(typed) in folded(label)}
    return [Choice(name=fit(label, 100), value=str(number)) for number, label in matching.items()]


@app_commands.command(name="reminders", description="See and cancel your reminders, or set your time zone")
@app_commands.describe(
    cancel="A reminder to cancel, or its number", timezone=f"Your time zone, such as Europe/Berlin, or {_NO_ZONE}"
)
@app_commands.autocomplete(cancel=_offer_reminders, timezone=offer_zones)
async def reminders_command(
    interaction: discord.Interaction, cancel: str = "", timezone: Range[str, 1, 100] | None = None
) -> None:
    invocation = invocation_of(interaction)
    service = invocation.core.features.get(Reminders)
    cancelled = _meant(await service.listed(invocation.actor), cancel) if cancel else None
    if timezone:
        await service.set_zone(invocation.actor, "" if folded(timezone) == _NO_ZONE else timezone)
    if cancelled:
        await service.remove(cancelled.id)
    await invocation.reply(await _listed(invocation, has_cancelled=bool(cancelled)))


def _meant(reminders: Sequence[Reminder], typed: str) -> Reminder:
    """Return the reminder that was picked from the choices, or typed by its number in the list or by its words."""
    numbered = {str(number): own for place, own in enumerate(reminders, 1) for number in (place, own.id)}
    if found := numbered.get(typed.strip(" .")):
        return found
    words = folded(typed.rpartition(" · ")[2]).removesuffix("…")  # Discord sends the label of a choice that is pasted
    holding = [own for own in reminders if words and words in folded(own.text)]
    if len(holding) != 1 or typed.strip().isdecimal():
        raise Refusal(Phrase("That is not exactly one of your reminders. Pick one from the list."))
    return holding[0]


async def _listed(invocation: Invocation, *, has_cancelled: bool) -> Post:
    service = invocation.core.features.get(Reminders)
    reminders = await service.listed(invocation.actor)
    if reminders:
        counts = {"count": len(reminders), "most": MAX_REMINDERS}
        heading = f"**{marked_up(Phrase('Your reminders here ({count} of {most}):', counts))}**"
    else:
        heading = marked_up(Phrase("You have no reminders here. To set one, ask an agent."))
    if has_cancelled:
        heading = f"{marked_up(Phrase('That reminder is cancelled.'))}\n{heading}"
    footer = f"-# {marked_up(_about_the_zone(await service.zone_of(invocation.actor.member.id)))}"
    lines = [f"{number}. {_described(own)}" for number, own in enumerate(reminders, 1)]
    if width(text := "\n".join([heading, *lines, footer])) <= MAX_CONTENT:
        return Post(text)
    whole = "".join(f"{number}. {iso_time(own.due_at)} {own.text}\n" for number, own in enumerate(reminders, 1))
    return Post(f"{heading}\n{footer}", files=(File("reminders.txt", "text/plain", whole.encode()),))


def _described(reminder: Reminder) -> str:
    place = [] if reminder.guild_id == DIRECT else [f"<#{reminder.shown_in}>"]
    return " · ".join([f"<t:{reminder.due_at}:f>", *place, inert(reminder.text, MAX_CONTENT)])


def _about_the_zone(zone: str) -> Phrase:
    if not zone:
        return Phrase("Set your `timezone` with this command, and agents will know what you mean by “at nine”.")
    values: dict[str, Value] = {"zone": Name(zone), "now": _local_time(clock.now(), zone)}
    return Phrase("Your time zone is {zone}, where it is {now}. Agents are told so wherever you ask them.", values)


def _local_time(moment: float, zone: str) -> str:
    return datetime.fromtimestamp(moment, ZoneInfo(zone) if zone else UTC).strftime("%Y-%m-%d %H:%M %Z")
