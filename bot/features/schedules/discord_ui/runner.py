"""This module carries out a schedule's runs: it posts the prompt, and asks it as its manager would with `/chat`."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

import discord

from bot.core.live import LiveTurn
from bot.core.services.conversations import Admission
from bot.core.tasks import Locks
from bot.discord_ui import permissions
from bot.discord_ui.delivery.failures import DiscordError, persistently
from bot.discord_ui.inbound.fetching import patiently
from bot.discord_ui.inbound.links import Links
from bot.discord_ui.inbound.message_text import NO_TEXT
from bot.discord_ui.inbound.titles import title_for
from bot.discord_ui.invocations import DiscordServices
from bot.discord_ui.languages import speak
from bot.discord_ui.people import actor_of
from bot.discord_ui.places import place_to_answer_in
from bot.discord_ui.render.echoes import typed_after
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import Post
from bot.domain import clock
from bot.domain.errors import Refusal
from bot.domain.history import Message
from bot.domain.ids import id_at, time_of
from bot.domain.phrases import Mention, Moment, Name, Phrase, Value
from bot.domain.places import Intent, Pick, Place
from bot.domain.rules import Actor
from bot.domain.schedules import Schedule
from bot.features.schedules.alarm import LOOK_SECONDS, Alarm
from bot.features.schedules.discord_ui.pings import CLOCK_SLACK
from bot.features.schedules.runs import Runs

_TO_OPEN_A_THREAD = ("send_messages", "create_public_threads", "send_messages_in_threads")


class Runner:
    """Takes a schedule's run as far as it can go. Every step can be repeated, so a restart takes the same path."""

    def __init__(self, services: DiscordServices, runs: Runs, alarm: Alarm) -> None:
        self._services = services
        self._runs = runs
        self._alarm = alarm
        self._working = Locks()  # by schedule
        self._awaited: dict[int, int] = {}  # the threads of the runs that have no outcome yet, by schedule

    def note_turn(self, live: LiveTurn) -> None:
        """Take note of a turn that has ended, which may be a run's."""
        if live.conversation.id in self._awaited.values():
            self._alarm.look_now()

    async def run_if_due(self, schedule_id: int) -> None:
        with suppress(Refusal, DiscordError):  # the first is in the log, and after the second the next look tries again
            await persistently(partial(self._advance, schedule_id), within=LOOK_SECONDS)

    async def run_now(self, manager: Actor, schedule_id: int) -> int:
        """Begin an extra run, and return its thread's id. That is 0 if the run has to wait for Discord."""
        async with self._working[schedule_id]:
            try:
                return await self._carry_out(await self._runs.begin_now(manager, schedule_id), is_new=True)
            except DiscordError:
                self._alarm.look_now()
                return 0

    async def _advance(self, schedule_id: int) -> None:
        async with self._working[schedule_id]:
            before = await self._runs.get(schedule_id)
            guild = self._services.client.get_guild(before.guild_id) if before else None
            if before is None or guild is None or guild.unavailable:
                self._awaited.pop(schedule_id, None)
                return
            if before.run_thread_id:
                self._awaited[schedule_id] = before.run_thread_id
            schedule = await self._runs.begin_if_due(schedule_id)
            if schedule is None or not schedule.run_id:
                self._awaited.pop(schedule_id, None)
                self._alarm.look_now()  # its next time was not on the agenda while it had a run
            elif not schedule.run_thread_id:
                await self._carry_out(schedule, is_new=schedule.run_id != before.run_id)

    async def _carry_out(self, schedule: Schedule, *, is_new: bool) -> int:
        """Ask a begun run's question. Raises a Refusal once that is recorded, or a DiscordError that will pass."""
        try:
            thread_id = await self._ask(schedule, is_new=is_new)
        except DiscordError as failure:
            if failure.transient:
                raise
            refusal = Refusal(Phrase("Discord refused it ({why}).", {"why": str(failure)}))
        except Refusal as raised:
            refusal = raised
        else:
            await self._runs.note_asked(schedule, thread_id)
            return thread_id
        await self._runs.note_refusal(schedule, refusal)
        raise refusal

    async def _ask(self, schedule: Schedule, *, is_new: bool) -> int:
        services = self._services
        speak(services.rest.languages.of(schedule.guild_id))
        channel = services.client.get_channel(schedule.channel_id)
        if not isinstance(channel, discord.TextChannel):
            raise Refusal(Phrase("Its channel is gone."))
        manager = await self._manager_of(schedule, channel.guild)
        admission = await self._admit(schedule, manager, channel)
        await services.reader.message_text.learn_names(schedule.prompt, channel.guild, [manager])
        text = services.reader.message_text.plain(schedule.prompt, channel.guild, [manager]) or NO_TEXT

        # A run that began earlier may have posted already, and so may one that a restored backup knows nothing of.
        since = id_at((schedule.run_due_at if is_new else time_of(schedule.run_id)) - CLOCK_SLACK)
        in_doubt = not is_new or clock.now() > schedule.run_due_at + CLOCK_SLACK
        post = _opening_post(schedule, text)
        post_id = await services.rest.sender(channel.id, post, f"s{schedule.run_id}", since, in_doubt=in_doubt)()
        if time_of(post_id) < time_of(schedule.run_id) - CLOCK_SLACK:
            return post_id

        links = Links(services.client, services.reader, patiently(services.rest), manager, channel, admission)
        question = await links.added_to(Message(post_id, admission.actor.member, text), schedule.prompt)
        day = datetime.fromtimestamp(schedule.run_due_at, ZoneInfo(schedule.zone)).date()
        title = title_for(Message(post_id, question.author, f"{schedule.name} · {day}"), services.core.masker.mask)
        self._awaited[schedule.id] = post_id
        await services.core.conversations.submit(admission.in_thread(post_id, pending_title=title), [question])
        return post_id

    async def _manager_of(self, schedule: Schedule, guild: discord.Guild) -> discord.Member:
        """Fetch the schedule's manager with the roles of today, which the bot is not told about otherwise."""
        try:
            manager = await self._services.rest.read(partial(guild.fetch_member, schedule.member_id))
        except DiscordError as failure:
            if failure.status == 404:
                raise Refusal(Phrase("The manager who saved it has left the server.")) from None
            raise
        if not manager.guild_permissions.manage_guild:
            raise Refusal(Phrase("The member who saved it no longer has the Manage Server permission."))
        return manager

    async def _admit(self, schedule: Schedule, manager: discord.Member, channel: discord.TextChannel) -> Admission:
        conversations = self._services.core.conversations
        actor = actor_of(manager, schedule.guild_id, channel)
        place = place_for_runs(manager, channel)
        pick = Pick(schedule.agent)
        await conversations.check(actor, place, pick)  # first, so that a spent budget leaves nothing in the channel
        # Many schedules at one time are no flood of questions.
        admission = await conversations.admit(actor, place, Intent.CALL, at=clock.now(), pick=pick, counted=True)
        return replace(admission, is_scheduled=True)


def place_for_runs(manager: discord.Member, channel: discord.TextChannel) -> Place:
    """Describe a schedule's channel. Raises a Refusal unless both the bot and the manager may open a thread there."""
    if missing := permissions.missing_from(permissions.held_in(channel), *_TO_OPEN_A_THREAD):
        raise Refusal(Phrase("In the schedule's channel, I lack: {needed}.", {"needed": tuple(missing)}))
    if missing := permissions.missing_from(channel.permissions_for(manager), *_TO_OPEN_A_THREAD):
        needed = {"needed": tuple(missing)}
        raise Refusal(Phrase("In the schedule's channel, its manager lacks: {needed}.", needed))
    return place_to_answer_in(channel, "create_public_threads")


def _opening_post(schedule: Schedule, prompt: str) -> Post:
    values: dict[str, Value] = {
        "name": Name(schedule.name),
        "manager": Mention(schedule.member_id),
        "when": Moment(schedule.run_due_at),
    }
    heading = marked_up(Phrase("{name}, scheduled by {manager} for {when}:", values))
    return Post(typed_after(f"🗓️ {heading}\n", prompt))
