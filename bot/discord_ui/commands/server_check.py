"""Implements `/server check`, which finds out why the bot is silent in a channel."""

import discord
from discord import app_commands

from bot.core.policy.access import Rank
from bot.core.services.choices import Choice
from bot.discord_ui import permissions
from bot.discord_ui.commands import channel_rules, overview
from bot.discord_ui.invocations import Invocation, invocation_of, needs
from bot.discord_ui.people import actor_of
from bot.discord_ui.places import NO_THREADS_HERE, Channel, place_of
from bot.discord_ui.render.listings import listing
from bot.discord_ui.render.phrases import marked_up
from bot.domain.channels import WHOLE_SERVER
from bot.domain.errors import Refusal
from bot.domain.history import Handover
from bot.domain.outages import Outage, provider_service
from bot.domain.phrases import ChannelMention, Mention, Moment, Name, Phrase
from bot.domain.rules import ServerRules

_QUIET = Phrase("Someone has used `/quiet` in this thread, so I answer only mentions until `/resume`.")
_STEPPED_BACK = Phrase("I have stepped back for people in this thread, and answer only mentions until `/resume`.")


@app_commands.command(description="Find out why the bot is silent in a channel", extras=needs(Rank.MODERATOR))
@app_commands.describe(channel="This one, unless you say", member="You, unless you say")
async def check(
    interaction: discord.Interaction,
    channel: discord.abc.GuildChannel | None = None,
    member: discord.Member | None = None,
) -> None:
    invocation = invocation_of(interaction)
    core = invocation.core
    where = channel or invocation.channel
    actor = actor_of(member or invocation.member, invocation.actor.guild_id, where)
    faults = _faults_of_the_place(interaction.client, where)
    try:
        choice = await core.conversations.check(actor, place_of(where))
    except Refusal as refusal:
        choice = None
        told = Phrase("{member} would be told: “{refusal}” See `/server show`.")
        faults.append(marked_up(told.with_values(member=Mention(actor.member.id), refusal=refusal.phrase)))
    outage = core.outages.of(provider_service(choice.agent.provider.name)) if choice else None
    if outage:
        faults.append(_in_words(outage))
    faults += _faults_of_the_log(interaction.client, invocation.rules)

    heading = Phrase("In {channel}:") if faults else Phrase("✅ Nothing stops me answering in {channel}.")
    lines = [marked_up(heading.with_values(channel=ChannelMention(where.id))), *(f"❌ {fault}" for fault in faults)]
    if outage and choice and choice.agent.fallback:
        told = Phrase("Meanwhile, a question goes to the first of these that its member may use: {agents}.")
        lines.append(marked_up(told.with_values(agents=choice.agent.fallback)))
    lines += [f"⚠️ {_in_words(other)}" for other in core.outages.current if other is not outage]
    lines += await _of_the_channel(invocation, where, choice)
    if warning := overview.log_warning(invocation.member.guild, invocation.rules):
        lines.append(f"⚠️ {warning}")
    if waiting := await core.audit.log_backlog(actor.guild_id):
        lines.append(marked_up(Phrase("Log entries waiting to be posted: {count}.", {"count": waiting})))
    lines += overview.hidden_commands(invocation.rules, invocation.member.guild)
    lines.append(f"-# {channel_rules.what_is_answered(invocation.rules.at(place_of(where).channel_ids))}")
    await invocation.reply(listing("\n".join(lines), "check.md", invocation.member.guild))


def _in_words(outage: Outage) -> str:
    began = Phrase("That began {when}.", {"when": Moment(int(outage.since), relative=True)})
    return f"{marked_up(outage.cause)} {marked_up(began)}"


async def _of_the_channel(invocation: Invocation, where: Channel, choice: Choice | None) -> list[str]:
    rules = invocation.rules
    channel_ids = place_of(where).channel_ids
    here = rules.at(channel_ids)
    guild = invocation.member.guild
    lines = [
        f"{channel_rules.name_of(at)}: {channel_rules.described(rules.by_channel[at], guild.get_channel(at))}"
        for at in dict.fromkeys((*channel_ids, WHOLE_SERVER))
        if at in rules.by_channel
    ]
    if lines and choice:
        lines.append(marked_up(Phrase("The agent that would answer is {agent}.", {"agent": Name(choice.agent.name)})))
    if here.answers_unasked and not choice:
        lines.append(marked_up(Phrase("They are told so only if they address me. Otherwise I stay silent.")))
    if choice and choice.conversation.handover is Handover.QUIET:
        lines.append(f"⚠️ {marked_up(_QUIET)}")
    elif choice and choice.conversation.handover is not Handover.NONE:
        lines.append(f"⚠️ {marked_up(_STEPPED_BACK)}")
    return lines + [f"⚠️ {fault}" for fault in await channel_rules.faults(invocation, where, here)]


def _faults_of_the_place(client: discord.Client, channel: Channel) -> list[str]:
    faults = []
    if not isinstance(channel, channel_rules.Settable | discord.Thread):
        faults.append(marked_up(NO_THREADS_HERE))
    if isinstance(channel, discord.Thread) and channel.locked:
        faults.append(marked_up(Phrase("This thread is locked.")))
    if missing := permissions.lacking(client, place_of(channel).channel_id, *permissions.needed_in(channel)):
        told = Phrase("I lack {permissions}. Grant that in the channel's settings.")
        faults.append(marked_up(told.with_values(permissions=permissions.named(missing))))
    return faults


def _faults_of_the_log(client: discord.Client, rules: ServerRules) -> list[str]:
    if rules.log_channel_id and client.get_channel(rules.log_channel_id) is None:
        return [marked_up(Phrase("The log channel is gone. Pick another with `/server log`."))]
    if missing := permissions.lacking(client, rules.log_channel_id, *permissions.FOR_THE_LOG):
        told = Phrase("In the log channel, I lack {permissions}.", {"permissions": permissions.named(missing)})
        return [marked_up(told)]
    return []
