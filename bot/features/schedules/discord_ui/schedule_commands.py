"""This module has `/server schedule`, which saves, runs and removes a server's schedules."""

import discord
from discord import app_commands
from discord.app_commands import Choice, Range

from bot.core.policy.access import Rank
from bot.core.services.choices import check_may_use
from bot.discord_ui.commands.choices import chosen, offer
from bot.discord_ui.forms import form
from bot.discord_ui.invocations import Invocation, invocation_of, needs
from bot.discord_ui.people import actor_of
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import Post
from bot.domain.calls import File
from bot.domain.errors import Refusal
from bot.domain.phrases import ChannelMention, Mention, Moment, Name, Phrase, Value, verbatim
from bot.domain.places import Pick
from bot.domain.schedules import MAX_PROMPT, MAX_SCHEDULE_NAME, Schedule
from bot.features.schedules.discord_ui.reminder_commands import offer_zones
from bot.features.schedules.discord_ui.runner import Runner, place_for_runs
from bot.features.schedules.schedules import ScheduleEdits, Schedules

_IS_PAUSED = Phrase("⚠️ paused after failing, until it is saved again")


async def _offer_names(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    invocation = invocation_of(interaction)
    listed = await invocation.core.features.get(Schedules).listed(invocation.actor.guild_id)
    return offer({schedule.name: "" for schedule in listed}, typed)


async def _offer_agents(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    invocation = invocation_of(interaction)
    roster = await invocation.core.agents.roster(invocation.actor.guild_id)
    return offer({agent.name: agent.description for agent in roster.open_to(invocation.actor)}, typed)


@app_commands.command(
    name="schedule", description="Have an agent answer a prompt at set times", extras=needs(Rank.MANAGER)
)
@app_commands.describe(
    name="A new name, or one to change",
    when="daily 09:00, weekly mon 09:00, or a cron line",
    channel="Where each run opens its thread. For a new schedule, this one",
    agent="Who answers, if not the channel's usual agent",
    timezone="The time zone of `when`. For a new schedule, UTC",
    run="Run it now",
    remove="Remove the schedule",
)
@app_commands.autocomplete(name=_offer_names, agent=_offer_agents, timezone=offer_zones)
async def schedule_command(
    interaction: discord.Interaction,
    name: Range[str, 1, MAX_SCHEDULE_NAME],
    when: Range[str, 1, 100] | None = None,
    channel: discord.TextChannel | None = None,
    agent: str | None = None,
    timezone: Range[str, 1, 100] | None = None,
    run: bool = False,
    remove: bool = False,
) -> None:
    invocation = invocation_of(interaction)
    agents = (await invocation.core.agents.roster(invocation.actor.guild_id)).agents
    edits = ScheduleEdits(when or "", timezone or "", channel.id if channel else 0, chosen(agents, agent or ""))
    if run and (remove or edits != ScheduleEdits()):
        raise Refusal(Phrase("`run` goes with `name` alone. Save the schedule first, and then run it."))
    if run:
        await _run(invocation, name)
    elif remove:
        await _remove(invocation, name)
    else:
        await _ask_for_the_prompt(invocation, name, edits)


async def _ask_for_the_prompt(invocation: Invocation, name: str, edits: ScheduleEdits) -> None:
    core = invocation.core
    form_id, drafted = await core.features.get(Schedules).draft(
        invocation.actor, name, edits, invocation.place.channel_id
    )
    channel = invocation.member.guild.get_channel(drafted.channel_id)
    if not isinstance(channel, discord.TextChannel):
        raise Refusal(Phrase("A schedule opens its threads in a text channel. Pick one with `channel`."))
    actor = actor_of(invocation.member, drafted.guild_id, channel)
    place = place_for_runs(invocation.member, channel)
    await core.access.check(actor)
    check_may_use(actor, (await core.choices.at(actor, place, Pick(drafted.agent))).agent)
    label = Phrase("Prompt, which is posted with each run")
    await invocation.ask(
        form(verbatim(drafted.name), f"schedule:{form_id}", label, MAX_PROMPT, filled_in=drafted.prompt)
    )


async def submit_schedule(invocation: Invocation, target: str) -> None:
    try:
        schedule = await invocation.core.features.get(Schedules).save(invocation.actor, int(target), invocation.typed)
    except Refusal as refusal:
        prompt = invocation.core.masker.mask(invocation.typed)
        await invocation.reply(_with_prompt(marked_up(refusal.phrase), prompt))
    else:
        hint = Phrase("Saved. Each run counts as your own question. Try it with `run: True`.")
        await invocation.reply(f"{marked_up(hint)}\n{described(schedule)}")


async def _run(invocation: Invocation, name: str) -> None:
    features = invocation.core.features
    schedule = await features.get(Schedules).named(invocation.actor, name)
    values: dict[str, Value] = {"name": Name(schedule.name), "channel": ChannelMention(schedule.channel_id)}
    try:
        thread_id = await features.get(Runner).run_now(invocation.actor, schedule.id)
    except Refusal as refusal:
        await invocation.reply(Phrase("{name} did not run. {why}", {**values, "why": refusal.phrase}))
        return
    if thread_id:
        await invocation.reply(Phrase("{name} is running in {channel}.", values))
    else:
        await invocation.reply(Phrase("{name} will run in {channel} once Discord lets me.", values))


async def _remove(invocation: Invocation, name: str) -> None:
    schedule = await invocation.core.features.get(Schedules).remove(invocation.actor, name)
    text = marked_up(Phrase("The schedule {name} is removed.", {"name": Name(schedule.name)}))
    await invocation.reply(_with_prompt(text, schedule.prompt))


def _with_prompt(text: str, prompt: str) -> Post:
    """Attach a prompt that would otherwise be lost."""
    return Post(text, files=(File("prompt.txt", "text/plain", prompt.encode()),) if prompt.strip() else ())


def described(schedule: Schedule) -> str:
    values: dict[str, Value] = {
        "name": Name(schedule.name),
        "when": schedule.timing,
        "zone": schedule.zone,
        "channel": ChannelMention(schedule.channel_id),
        "manager": Mention(schedule.member_id),
        "agent": Name(schedule.agent),
        "next": Moment(schedule.due_at),
    }
    facts = [
        Phrase("{name}: {when} ({zone}) in {channel}, saved by {manager}", values),
        Phrase("answered by {agent}", values) if schedule.agent else None,
        _IS_PAUSED if schedule.is_paused else Phrase("next on {next}", values),
    ]
    return " · ".join(marked_up(fact) for fact in facts if fact)
