"""Implements `/server show` and `/server check`, and describes a server's rules in words for the other commands."""

from collections.abc import Mapping

import discord
from discord import app_commands

from bot.core.policy.access import Rank
from bot.core.policy.agents import Roster
from bot.core.services.conversations import Choice
from bot.core.wiring import Core
from bot.discord_ui import permissions
from bot.discord_ui.commands import channel_rules, custom_agents
from bot.discord_ui.delivery import log_channel
from bot.discord_ui.feature import DiscordFeature
from bot.discord_ui.invocations import Invocation, invocation_of, needs
from bot.discord_ui.people import actor_of
from bot.discord_ui.places import NO_THREADS_HERE, Channel, place_of
from bot.discord_ui.render.listings import listing
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import inert
from bot.discord_ui.render.statistics import ASSUMED_PRICES
from bot.domain import clock
from bot.domain.channels import WHOLE_SERVER
from bot.domain.errors import Refusal
from bot.domain.history import Handover
from bot.domain.money import in_dollars, paid_ceiling
from bot.domain.outages import Outage, provider_service
from bot.domain.phrases import Markup, Moment, Phrase
from bot.domain.rules import Limits, ServerRules, Suspension


def budgets(rules: ServerRules, limits: Limits) -> list[str]:
    def amount(tokens: int | None, ceiling: int | None) -> str:
        if ceiling is not None and (tokens is None or tokens > ceiling):
            return f"{ceiling:,} (the bot owner's ceiling)"
        return "no limit" if tokens is None else f"{tokens:,}"

    def of_a_member(tokens: int | None) -> str:
        if (ceiling := paid_ceiling(tokens, limits.paid_member_tokens)) is None:
            return amount(tokens, limits.member_tokens)
        text = "The bot owner's ceiling is {ceiling} on models that are not free. Free models have no limit."
        if tokens is not None:
            text = "The budget is {tokens}, but the bot owner's ceiling is {ceiling} on models that are not free."
        return marked_up(Phrase(text, {"ceiling": f"{ceiling:,}", "tokens": f"{tokens or 0:,}"}))

    return [
        f"**Daily tokens for each member:** {of_a_member(rules.member_tokens)}",
        *(f"- with <@&{role}>: {of_a_member(tokens)}" for role, tokens in rules.role_tokens.items()),
        f"**Daily tokens for the whole server:** {amount(rules.server_tokens, limits.server_tokens)}",
    ]


async def spending(invocation: Invocation, *, with_prices: bool = False) -> str:
    """Describe how much of the server's monthly limit is gone, and how much of that is assumed, at what prices."""
    money = (await invocation.core.servers.budget_of(invocation.actor)).money
    if money.limit is None:
        return "**Monthly spending:** no limit"
    ceiling = " (the bot owner's ceiling)" if money.is_ceiling else ""
    lines = [f"**Monthly spending:** {in_dollars(money.used)} of {in_dollars(money.limit)}{ceiling}"]
    if money.assumed:
        text = "Of the sum spent, {assumed} is assumed, because its real price is unknown."
        lines.append(marked_up(Phrase(text, {"assumed": in_dollars(money.assumed)})))
    if money.assumed or with_prices:
        lines.append(f"-# {marked_up(ASSUMED_PRICES)}")
    return "\n".join(lines)


def access(rules: ServerRules, guild: discord.Guild) -> list[str]:
    def named(target: int) -> str:
        if target in rules.channels:
            return f"<#{target}>" if guild.get_channel(target) else "a deleted channel"
        return f"<@&{target}>" if guild.get_role(target) else "a deleted role"

    def described(verdicts: Mapping[int, bool]) -> str:
        allowed = ", ".join(named(target) for target, verdict in verdicts.items() if verdict)
        blocked = ", ".join(named(target) for target, verdict in verdicts.items() if not verdict)
        if rules.is_closed(verdicts) and not allowed:
            closing = ", ".join(map(named, rules.closing_blocks.intersection(verdicts)))
            return f"none, until one is allowed or the rule for {closing} is cleared. Blocked by name: {blocked}"
        text = f"only {allowed}" if allowed else "all"
        return f"{text}, except {blocked}" if blocked else text

    lines = [f"**Channels:** {described(rules.channels)}", f"**Roles:** {described(rules.roles)}"]
    if not (all(map(guild.get_channel, rules.channels)) and all(map(guild.get_role, rules.roles))):
        lines.append("-# `/server access rule: clear`, with nothing named, removes the rules for deleted ones.")
    return lines


def pause(rules: ServerRules) -> str:
    if not (rules.pause and rules.is_paused(clock.now())):
        return ""
    end = f"<t:{int(rules.pause.ends_at)}:f>, or " if rules.pause.ends_at else ""
    return f"⏸️ **Paused** until {end}`/server resume`."


def log_warning(guild: discord.Guild, rules: ServerRules) -> str:
    role_ids = log_channel.ordinary_readers_of(guild, rules)
    if not role_ids:
        return ""
    roles = ", ".join(f"<@&{role_id}>" for role_id in role_ids[:10])
    readers = "Everyone" if guild.id in role_ids else f"Ordinary members with {roles}"
    return f"**{readers} can read the log channel.** They see who uses, reports and changes what."


def moderators(rules: ServerRules) -> str:
    roles = "".join(f", <@&{role}>" for role in sorted(rules.moderator_roles))
    return f"**Moderators:** members with Manage Messages{roles}"


def context(rules: ServerRules, limits: Limits) -> str:
    state = f"up to {limits.context_messages} are read" if rules.reads_above else "not read"
    return f"**Messages above a mention:** {state if limits.context_messages else 'not read (the bot owner’s setting)'}"


def suspension(entry: Suspension) -> str:
    until = f"<t:{int(entry.ends_at)}:f>" if entry.ends_at else "lifted"
    reason = f": {inert(entry.reason, 600)}" if entry.reason else ""
    return f"<@{entry.member_id}> until {until}, by <@{entry.suspended_by}>{reason}"


async def held_by_the_owner(core: Core, roster: Roster) -> list[str]:
    """List the tools and patterns that wait for a moderator, whatever the server's own rules say."""
    held: set[str] = set()
    for agent in roster.agents.values():
        held.update(agent.approve)
        tools = await core.toolbox.select(agent.tools)
        held.update(tool.name for tool in tools if tool.may_destroy and agent.holds_for_approval(tool))
    return sorted(held)


def _listed(heading: str, items: list[str], *, if_none: str) -> str:
    if not items:
        return f"**{heading}:** {if_none}"
    return "\n- ".join([f"**{heading}:**", *items])


@app_commands.command(description="List this server's settings and suspensions", extras=needs(Rank.MODERATOR))
async def show(interaction: discord.Interaction) -> None:
    invocation = invocation_of(interaction)
    rules = invocation.rules
    core = invocation.core
    guild = invocation.member.guild
    guild_id = guild.id
    log = f"<#{rules.log_channel_id}>" if rules.log_channel_id else "none (`/server log` picks one)"
    if rules.ping_role_id:
        log += f", pinging <@&{rules.ping_role_id}>"
    if rules.log_channel_id and rules.digest_since:
        log = marked_up(Phrase("{log}, with a weekly digest", {"log": Markup(log)}))
    roster = await core.agents.roster(guild_id)
    held = await held_by_the_owner(core, roster)
    tools = [f"{inert(name, 300)}: {rule}" for name, rule in rules.tools.items()]
    tools += [f"{inert(pattern, 300)}: ask (the bot owner's rule)" for pattern in held]
    custom_agents_listed = [
        custom_agents.described(invocation, custom) for custom in await core.custom_agents.listed(guild_id)
    ]
    channels = [
        f"{channel_rules.name_of(channel_id)}: {channel_rules.described(own, channel)}"
        for channel_id, own in rules.by_channel.items()
        if (channel := guild.get_channel(channel_id)) or channel_id == WHOLE_SERVER
    ]
    features = [feature for feature in core.features if isinstance(feature, DiscordFeature)]
    lines = [
        pause(rules),
        f"**Log channel:** {log}",
        log_warning(guild, rules),
        moderators(rules),
        *access(rules, guild),
        _listed("Channel settings", channels, if_none="none (`/server channel`)"),
        _listed("This server's agents", custom_agents_listed, if_none="none (`/server agent`)"),
        context(rules, core.limits),
        *[line for feature in features for line in await feature.server_settings(invocation)],
        *budgets(rules, core.limits),
        await spending(invocation),
        _listed("Watched", [inert(text, 400) for text in rules.watched], if_none="nothing"),
        _listed("Blocked in my posts", [inert(text, 400) for text in rules.blocked], if_none="nothing"),
        _listed("Tool rules", tools, if_none="all allowed"),
        _listed("Suspended", list(map(suspension, await core.suspensions.in_force(guild_id))), if_none="nobody"),
        "-# Tools that a provider runs itself cannot wait for approval. They can be reviewed, and some denied.",
    ]
    await invocation.reply(listing("\n".join(filter(None, lines)), "settings.md", guild))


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
        faults.append(f"<@{actor.member.id}> would be told: “{marked_up(refusal.phrase)}” See `/server show`.")
    outage = core.outages.of(provider_service(choice.agent.provider.name)) if choice else None
    if outage:
        faults.append(_in_words(outage))
    faults += _faults_of_the_log(interaction.client, invocation.rules)

    if faults:
        lines = [f"In <#{where.id}>:", *(f"❌ {fault}" for fault in faults)]
    else:
        lines = [f"✅ Nothing stops me answering in <#{where.id}>."]
    if outage and choice and choice.agent.fallback:
        text = "Meanwhile, a question goes to the first of these that its member may use: {agents}."
        lines.append(marked_up(Phrase(text, {"agents": choice.agent.fallback})))
    lines += [f"⚠️ {_in_words(other)}" for other in core.outages.current if other is not outage]
    lines += await _of_the_channel(invocation, where, choice)
    if warning := log_warning(invocation.member.guild, invocation.rules):
        lines.append(f"⚠️ {warning}")
    if waiting := await core.audit.log_backlog(actor.guild_id):
        lines.append(f"Log entries waiting to be posted: {waiting:,}.")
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
        lines.append(f"The agent that would answer is **{inert(choice.agent.name, 200)}**.")
    if here.answers_unasked and not choice:
        lines.append("They are told so only if they address me. Otherwise I stay silent.")
    if choice and choice.conversation.handover is Handover.QUIET:
        lines.append("⚠️ Someone has used `/quiet` in this thread, so I answer only mentions until `/resume`.")
    elif choice and choice.conversation.handover is not Handover.NONE:
        lines.append("⚠️ I have stepped back for people in this thread, and answer only mentions until `/resume`.")
    return lines + [f"⚠️ {fault}" for fault in await channel_rules.faults(invocation, where, here)]


def _faults_of_the_place(client: discord.Client, channel: Channel) -> list[str]:
    faults = []
    if not isinstance(channel, channel_rules.Settable | discord.Thread):
        faults.append(marked_up(NO_THREADS_HERE))
    if isinstance(channel, discord.Thread) and channel.locked:
        faults.append("This thread is locked.")
    if missing := permissions.lacking(client, place_of(channel).channel_id, *permissions.needed_in(channel)):
        faults.append(f"I lack {marked_up(permissions.named(missing))}. Grant that in the channel's settings.")
    return faults


def _faults_of_the_log(client: discord.Client, rules: ServerRules) -> list[str]:
    if rules.log_channel_id and client.get_channel(rules.log_channel_id) is None:
        return ["The log channel is gone. Pick another with `/server log`."]
    if missing := permissions.lacking(client, rules.log_channel_id, *permissions.FOR_THE_LOG):
        return [f"In the log channel, I lack {marked_up(permissions.named(missing))}."]
    return []
