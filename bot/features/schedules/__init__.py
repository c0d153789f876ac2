"""This feature does things at set times: it pings members with their reminders, and runs managers' schedules."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import ClassVar

from bot.core.feature import PromptContext
from bot.core.live import LiveTurn
from bot.core.policy.access import Rank
from bot.discord_ui.feature import Command, DiscordFeature, Listeners, Subcommand
from bot.discord_ui.invocations import DiscordServices, Invocation
from bot.discord_ui.render.phrases import marked_up
from bot.domain.agents import Agent
from bot.domain.history import TERMINAL
from bot.domain.phrases import Phrase
from bot.domain.rules import ServerRules, Shards
from bot.domain.schedules import REMIND
from bot.domain.tools import Tool
from bot.features import Host
from bot.features.schedules.alarm import Alarm
from bot.features.schedules.discord_ui.pings import Pings, press_dismiss
from bot.features.schedules.discord_ui.reminder_commands import reminders_command
from bot.features.schedules.discord_ui.runner import Runner
from bot.features.schedules.discord_ui.schedule_commands import described, schedule_command, submit_schedule
from bot.features.schedules.prompt import ZonesContext
from bot.features.schedules.reminders import Reminders
from bot.features.schedules.runs import Runs
from bot.features.schedules.schedules import Schedules

_CANNOT_REMIND = "You cannot set reminders or write later by yourself, so never promise to."


class SchedulesFeature(DiscordFeature):
    """Attaches the `remind` tool, members' time zones in a prompt, `/reminders` and `/server schedule`."""

    tool_names = (REMIND,)
    default_tools = (REMIND,)
    commands: ClassVar[Sequence[Command]] = (reminders_command,)
    server_commands: ClassVar[Sequence[Subcommand]] = (schedule_command,)
    buttons = {"schedule": (Rank.MANAGER, submit_schedule), "dismiss": (Rank.ANYONE, press_dismiss)}

    def __init__(self, host: Host) -> None:
        core = host.core
        self._reminder_alarm = Alarm()
        self._schedule_alarm = Alarm()
        self._reminders = Reminders(host.db, core.access, core.served, core.masker, self._reminder_alarm)
        self._schedules = Schedules(host.db, core.access, core.masker, self._schedule_alarm)
        self._runs = Runs(host.db)
        self._services: DiscordServices | None = None
        core.features.provide(self._reminders, self._schedules)

    def connect(self, services: DiscordServices) -> Listeners:
        self._services = services
        runner = Runner(services, self._runs, self._schedule_alarm)
        services.core.features.provide(runner)
        services.core.dispatcher.observers.append(runner.note_turn)
        return {}

    async def run(self, shards: Shards) -> None:
        if (services := self._services) is None:
            return
        await services.client.wait_until_ready()
        pings = Pings(services.client, services.rest, self._reminders)
        runner = services.core.features.get(Runner)
        tasks = services.tasks
        tasks.spawn(self._reminder_alarm.run(partial(self._reminders.due_by, shards), pings.deliver, tasks))
        tasks.spawn(self._schedule_alarm.run(partial(self._runs.due_by, shards), runner.run_if_due, tasks))

    def help_line(self, agents: Sequence[Agent], rules: ServerRules) -> Phrase | None:
        if any(agent.lists(REMIND) for agent in agents):
            return Phrase("`/reminders` what you have asked to be reminded of, and your time zone")
        return None

    async def tools(self, live: LiveTurn, agent: Agent) -> Sequence[Tool]:
        can_ping = live.conversation.guild_id != TERMINAL
        return [self._reminders.tool(live)] if can_ping and agent.lists(REMIND) else []

    async def limitations(self, live: LiveTurn, agent: Agent, offered: Collection[str]) -> Sequence[str]:
        return () if REMIND in offered else [_CANNOT_REMIND]

    async def prompt_context(self, live: LiveTurn, agent: Agent) -> PromptContext:
        if not agent.abilities.instructions:
            return PromptContext()
        return ZonesContext(await self._reminders.zones_in(live.conversation.id))

    async def server_settings(self, invocation: Invocation) -> Sequence[str]:
        lines = [f"- {described(own)}" for own in await self._schedules.listed(invocation.actor.guild_id)]
        heading = Phrase("**Schedules:**") if lines else Phrase("**Schedules:** none (`/server schedule`)")
        return [marked_up(heading), *lines]
