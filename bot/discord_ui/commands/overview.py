"""A server's rules in words: `/server show`, `/server check`, and the answers to changes."""

from collections.abc import Mapping

import discord
from discord import app_commands

from bot.core.policy.access import Rank
from bot.discord_ui import permissions
from bot.discord_ui.invocations import invocation_of, needs
from bot.discord_ui.people import actor_of
from bot.discord_ui.places import NO_THREADS_HERE, Channel, place_of
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import MAX_CONTENT, Post, inert, width
from bot.domain.calls import File
from bot.domain.errors import Refusal
from bot.domain.rules import Limits, ServerRules, Suspension


def budgets(rules: ServerRules, limits: Limits) -> list[str]:
    def amount(tokens: int | None, ceiling: int | None) -> str:
        if ceiling is not None and (tokens is None or tokens > ceiling):
            return f"{ceiling:,} (the bot owner's ceiling)"
        return "no limit" if tokens is None else f"{tokens:,}"

    return [
        f"**Daily tokens for each member:** {amount(rules.member_tokens, limits.member_tokens)}",
        *(f"- with <@&{role}>: {amount(tokens, limits.member_tokens)}" for role, tokens in rules.role_tokens.items()),
        f"**Daily tokens for the whole server:** {amount(rules.server_tokens, limits.server_tokens)}",
    ]


def access(rules: ServerRules) -> list[str]:
    def described(verdicts: Mapping[int, bool], sigil: str) -> str:
        allowed = [f"<{sigil}{target}>" for target, verdict in verdicts.items() if verdict]
        blocked = [f"<{sigil}{target}>" for target, verdict in verdicts.items() if not verdict]
        text = f"only {', '.join(allowed)}" if allowed else "all"
        if blocked:
            text += f", except {', '.join(blocked)}"
        return text

    return [f"**Channels:** {described(rules.channels, '#')}", f"**Roles:** {described(rules.roles, '@&')}"]


def moderators(rules: ServerRules) -> str:
    roles = "".join(f", <@&{role}>" for role in sorted(rules.moderator_roles))
    return f"**Moderators:** members with Manage Messages{roles}"


def context(rules: ServerRules, limits: Limits) -> str:
    state = f"up to {limits.context_messages} are read" if rules.reads_above else "not read"
    return f"**Messages above a mention:** {state if limits.context_messages else 'not read (the bot owner’s setting)'}"


def suspension(entry: Suspension) -> str:
    until = f"<t:{int(entry.ends_at)}:f>" if entry.ends_at else "lifted"
    return f"<@{entry.member_id}> until {until}, by <@{entry.suspended_by}>"


def _listed(heading: str, items: list[str], *, if_none: str) -> str:
    if not items:
        return f"**{heading}:** {if_none}"
    return "\n- ".join([f"**{heading}:**", *items])


@app_commands.command(description="List this server's settings and suspensions", extras=needs(Rank.MODERATOR))
async def show(interaction: discord.Interaction) -> None:
    invocation = invocation_of(interaction)
    rules = invocation.rules
    core = invocation.core
    guild_id = invocation.actor.guild_id
    log = f"<#{rules.log_channel_id}>" if rules.log_channel_id else "none (`/server log` picks one)"
    if rules.ping_role_id:
        log += f", pinging <@&{rules.ping_role_id}>"
    roster = await core.agents.roster(guild_id)
    held = sorted({pattern for agent in roster.agents.values() for pattern in agent.approve})
    tools = [f"{inert(name, 300)}: {rule}" for name, rule in rules.tools.items()]
    tools += [f"{inert(pattern, 300)}: ask (the bot owner's rule)" for pattern in held]
    lines = [
        f"**Log channel:** {log}",
        moderators(rules),
        *access(rules),
        context(rules, core.limits),
        *budgets(rules, core.limits),
        _listed("Tool rules", tools, if_none="all allowed"),
        _listed("Suspended", list(map(suspension, await core.servers.suspensions(guild_id))), if_none="nobody"),
        "-# Tools that a provider runs itself cannot wait for approval. They can be reviewed, and some denied.",
    ]
    text = "\n".join(lines)
    as_file = Post(
        "The list is long, so here it is as a file.", files=(File("settings.md", "text/plain", text.encode()),)
    )
    await invocation.reply(text if width(text) <= MAX_CONTENT else as_file)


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
        await core.conversations.check(actor, place_of(where))
    except Refusal as refusal:
        faults.append(f"<@{actor.member.id}> would be told: “{marked_up(refusal.phrase)}” See `/server show`.")
    faults += _faults_of_the_log(interaction.client, invocation.rules)

    if faults:
        lines = [f"In <#{where.id}>:", *(f"❌ {fault}" for fault in faults)]
    else:
        lines = [f"✅ Nothing stops me answering in <#{where.id}>."]
    if waiting := await core.moderation.log_backlog(actor.guild_id):
        lines.append(f"Log entries waiting to be posted: {waiting:,}.")
    lines.append("-# Outside my own threads, I answer only when mentioned or replied to.")
    await invocation.reply("\n".join(lines))


def _faults_of_the_place(client: discord.Client, channel: Channel) -> list[str]:
    faults = []
    if not isinstance(channel, discord.TextChannel | discord.ForumChannel | discord.Thread):
        faults.append(NO_THREADS_HERE)
    if isinstance(channel, discord.Thread) and channel.locked:
        faults.append("This thread is locked.")
    if missing := permissions.lacking(client, place_of(channel).channel_id, *permissions.needed_in(channel)):
        faults.append(f"I lack the {permissions.named(missing)}. Grant that in the channel's settings.")
    return faults


def _faults_of_the_log(client: discord.Client, rules: ServerRules) -> list[str]:
    if rules.log_channel_id and client.get_channel(rules.log_channel_id) is None:
        return ["The log channel is gone. Pick another with `/server log`."]
    if missing := permissions.lacking(client, rules.log_channel_id, *permissions.FOR_THE_LOG):
        return [f"In the log channel, I lack the {permissions.named(missing)}."]
    return []
