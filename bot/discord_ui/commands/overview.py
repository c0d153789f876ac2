"""A server's rules in words: `/server show`, `/server check`, and the answers to changes."""

from collections.abc import Mapping

import discord
from discord import app_commands

from bot.core.policy.access import Rank
from bot.discord_ui import permissions
from bot.discord_ui.delivery.threads import NO_THREADS_HERE
from bot.discord_ui.invocations import invocation_of, needs
from bot.discord_ui.people import actor_of
from bot.discord_ui.render.posts import MAX_CONTENT, Post, inert, width
from bot.domain.calls import File
from bot.domain.errors import Refusal
from bot.domain.rules import Limits, ServerRules, Suspension
from bot.store import log_entries, servers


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
        allowed, blocked = (", ".join(f"<{sigil}{n}>" for n in verdicts if verdicts[n] is way) for way in (True, False))
        return (f"only {allowed}" if allowed else "all") + (f", except {blocked}" if blocked else "")

    return [f"**Channels:** {described(rules.channels, '#')}", f"**Roles:** {described(rules.roles, '@&')}"]


def moderators(rules: ServerRules) -> str:
    roles = "".join(f", <@&{role}>" for role in sorted(rules.moderator_roles))
    return f"**Moderators:** members with Manage Messages{roles}"


def suspension(entry: Suspension) -> str:
    until = f"<t:{int(entry.ends_at)}:f>" if entry.ends_at else "lifted"
    return f"<@{entry.member_id}> until {until}, by <@{entry.suspended_by}>"


@app_commands.command(description="List this server's settings and suspensions", extras=needs(Rank.MODERATOR))
async def show(interaction: discord.Interaction) -> None:
    invocation = invocation_of(interaction)
    rules = invocation.rules
    core = invocation.core
    log = f"<#{rules.log_channel_id}>" if rules.log_channel_id else "none (`/server log` picks one)"
    tools = [f"- {inert(name, 300)}: {rule}" for name, rule in rules.tools.items()]
    held = sorted({pattern for agent in core.catalog.agents.values() for pattern in agent.approve})
    tools += [f"- {inert(pattern, 300)}: ask (the bot owner's rule)" for pattern in held]
    suspended = [
        f"- {suspension(entry)}" for entry in await core.db.read(servers.suspensions, invocation.actor.guild_id)
    ]
    lines = [
        f"**Log channel:** {log}" + (f", pinging <@&{rules.ping_role_id}>" if rules.ping_role_id else ""),
        moderators(rules),
        *access(rules),
        *budgets(rules, core.limits),
        *(["**Tool rules:**", *tools] if tools else ["**Tool rules:** all allowed"]),
        *(["**Suspended:**", *suspended] if suspended else ["**Suspended:** nobody"]),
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
    place = channel or interaction.channel
    core = invocation.core
    rules = invocation.rules
    client = interaction.client
    actor = actor_of(member or invocation.member, invocation.actor.guild_id, place)
    parent_id = place.parent_id if isinstance(place, discord.Thread) else actor.channel_ids[0]
    faults = []
    if not isinstance(place, discord.TextChannel | discord.ForumChannel | discord.Thread):
        faults.append(NO_THREADS_HERE)
    if isinstance(place, discord.Thread) and place.locked:
        faults.append("This thread is locked.")
    if missing := permissions.lacking(client, parent_id, *permissions.NEEDED):
        faults.append(f"I lack the {permissions.named(missing)}. Grant that in the channel's settings.")
    try:
        await core.gate.check(actor)
        core.catalog.default_for(actor, "", "")
        (await core.budgets.standing(actor.guild_id, actor.member)).check()
    except Refusal as refusal:
        faults.append(f"<@{actor.member.id}> would be told: “{refusal}” See `/server show`.")
    if rules.log_channel_id and client.get_channel(rules.log_channel_id) is None:
        faults.append("The log channel is gone. Pick another with `/server log`.")
    elif missing := permissions.lacking(client, rules.log_channel_id, *permissions.FOR_THE_LOG):
        faults.append(f"In the log channel, I lack the {permissions.named(missing)}.")
    where = f"<#{actor.channel_ids[0]}>"
    lines = (
        [f"In {where}:", *(f"❌ {fault}" for fault in faults)]
        if faults
        else [f"✅ Nothing stops me answering in {where}."]
    )
    if waiting := await core.db.read(log_entries.backlog, actor.guild_id):
        lines.append(f"Log entries waiting to be posted: {waiting:,}.")
    await invocation.reply(
        "\n".join([*lines, "-# Outside my own threads, I answer only when mentioned or replied to."])
    )
