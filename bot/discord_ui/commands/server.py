"""`/server`: a server's own rules."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Literal, TypeVar

import discord
from discord import app_commands
from discord.app_commands import Range

from bot.core.policy.access import Rank
from bot.discord_ui import permissions
from bot.discord_ui.commands import overview
from bot.discord_ui.commands.audit import offer_tools, tool_names
from bot.discord_ui.commands.choices import pick
from bot.discord_ui.invocations import IN_SERVERS, Invocation, invocation_of, needs
from bot.discord_ui.render.posts import inert
from bot.domain.errors import Refusal
from bot.domain.rules import Rule, ServerRules, Suspension
from bot.domain.text import clean
from bot.store import servers

K = TypeVar("K")
V = TypeVar("V")
MAX_RULES = 200  # of each kind
Tokens = Range[int, -1, 10**12]

group = app_commands.Group(name="server", description="This server's rules for the bot", allowed_contexts=IN_SERVERS)
group.add_command(overview.show)
group.add_command(overview.check)


async def _change(invocation: Invocation, change: Callable[[ServerRules], ServerRules]) -> ServerRules:
    return await invocation.core.db.write(servers.change_rules, invocation.actor.guild_id, change)


def _with(table: Mapping[K, V], key: K, value: V | None) -> dict[K, V]:
    """The table with this entry, or with None, without it."""
    others = {other: kept for other, kept in table.items() if other != key}
    if value is not None and len(others) >= MAX_RULES:
        raise Refusal(f"A server can have {MAX_RULES} rules of this kind. Remove one first.")
    return others if value is None else others | {key: value}


@group.command(description="Pick the channel that gets every tool call", extras=needs(Rank.MANAGER))
@app_commands.describe(
    channel="A channel for moderators only. Leave it out to stop logging",
    ping="A role to ping there for approvals and reports",
)
async def log(
    interaction: discord.Interaction, channel: discord.TextChannel | None = None, ping: discord.Role | None = None
) -> None:
    invocation = invocation_of(interaction)
    if ping and ping.is_default():
        raise Refusal("I will not ping everyone. Pick a moderators' role.")
    if ping and not channel:
        raise Refusal("Name the log channel as well.")
    if channel and (missing := permissions.lacking(interaction.client, channel.id, *permissions.FOR_THE_LOG)):
        raise Refusal(f"I cannot log there, because I lack the {permissions.named(missing)} in {channel.mention}.")
    channel_id = channel.id if channel else 0
    role_id = ping.id if ping else 0
    await _change(invocation, lambda rules: replace(rules, log_channel_id=channel_id, ping_role_id=role_id))
    if channel is None:
        return await invocation.reply("Logging is off. Tool calls are still recorded, for `/audit`.")
    lines = [f"Tool calls will be logged in {channel.mention}."]
    if ping:
        lines.append(f"{ping.mention} is pinged there for approvals and reports.")
        if not (ping.mentionable or channel.permissions_for(channel.guild.me).mention_everyone):
            lines.append("⚠️ That ping is silent until the role is mentionable, or I may mention all roles there.")
    if channel.permissions_for(channel.guild.default_role).view_channel:
        lines.append("⚠️ **Everyone can read that channel.** It will show tool calls from private places too.")
    return await invocation.reply("\n".join(lines))


@group.command(description="Set daily token budgets", extras=needs(Rank.MANAGER))
@app_commands.describe(
    tokens="For each member, each day. -1 removes the limit",
    role="Give these tokens to members with this role instead",
    total="For the whole server, each day. -1 removes the limit",
)
async def budget(
    interaction: discord.Interaction,
    tokens: Tokens | None = None,
    role: discord.Role | None = None,
    total: Tokens | None = None,
) -> None:
    def change(rules: ServerRules) -> ServerRules:
        if total is not None:
            rules = replace(rules, server_tokens=total if total >= 0 else None)
        if tokens is None:
            return rules
        limit = tokens if tokens >= 0 else None
        return (
            replace(rules, role_tokens=_with(rules.role_tokens, role.id, limit))
            if role
            else replace(rules, member_tokens=limit)
        )

    if tokens is None and (role or total is None):
        raise Refusal("Give `tokens` for each member or for a role, or `total` for the whole server.")
    invocation = invocation_of(interaction)
    await invocation.reply("\n".join(overview.budgets(await _change(invocation, change), invocation.core.limits)))


@group.command(description="Allow or block a channel or a role", extras=needs(Rank.MANAGER))
@app_commands.describe(
    rule="Once anything is allowed, the rest of its kind is blocked",
    channel="A channel, with its threads, or a whole category",
    role="A role",
)
async def access(
    interaction: discord.Interaction,
    rule: Literal["allow", "block", "clear"],
    channel: discord.abc.GuildChannel | None = None,
    role: discord.Role | None = None,
) -> None:
    def change(rules: ServerRules) -> ServerRules:
        verdict = None if rule == "clear" else rule == "allow"
        channels = _with(rules.channels, channel.id, verdict) if channel else rules.channels
        return replace(rules, channels=channels, roles=_with(rules.roles, role.id, verdict) if role else rules.roles)

    if not (channel or role):
        raise Refusal("Name a channel or a role.")
    invocation = invocation_of(interaction)
    await invocation.reply("\n".join(overview.access(await _change(invocation, change))))


@group.command(description="Let a role moderate the bot", extras=needs(Rank.MANAGER))
@app_commands.describe(role="The role", remove="Take that away again")
async def moderators(interaction: discord.Interaction, role: discord.Role, remove: bool = False) -> None:
    def change(rules: ServerRules) -> ServerRules:
        held = rules.moderator_roles
        return replace(rules, moderator_roles=held - {role.id} if remove else held | {role.id})

    if role.is_default() and not remove:
        raise Refusal("That would make everyone a moderator. Pick another role.")
    invocation = invocation_of(interaction)
    await invocation.reply(overview.moderators(await _change(invocation, change)))


@group.command(description="Allow a tool, hold it for approval, or deny it", extras=needs(Rank.MODERATOR))
@app_commands.describe(name="The tool, or a pattern such as files.*", rule="Ask holds each call for a moderator")
@app_commands.autocomplete(name=offer_tools)
async def tool(
    interaction: discord.Interaction, name: Range[str, 1, 300], rule: Literal["allow", "ask", "deny"]
) -> None:
    invocation = invocation_of(interaction)
    wanted = Rule(rule)
    name = pick(await tool_names(invocation), name) or clean(name).strip()
    if not name:
        raise Refusal("Give a tool's name, or a pattern such as `files.*`.")
    stored = None if wanted is Rule.ALLOW else wanted
    rules = await _change(invocation, lambda rules: replace(rules, tools=_with(rules.tools, name, stored)))
    outcome = {Rule.ALLOW: "is allowed", Rule.ASK: "needs a moderator's approval", Rule.DENY: "is denied"}[wanted]
    lines = [f"On this server, **{inert(name)}** {outcome}."]
    agents = invocation.core.catalog.agents.values()
    if any(rules.rule_for(name, agent) is not wanted for agent in agents):
        lines.append("A stricter rule still holds: the bot owner's, which a server cannot loosen, or a wider pattern.")
    if stored and any(fnmatchcase(theirs, name) for theirs in invocation.core.catalog.server_tools()):
        fate = (
            "is withheld from the agent" if wanted is Rule.DENY else "cannot wait for approval: only review or deny it"
        )
        lines.append(f"⚠️ Where the provider runs this tool itself, it {fate}.")
    if stored and not any(fnmatchcase(ours, name) for ours in invocation.core.toolbox.names()):
        lines.append("I run no tool of that name now. The rule holds once one is connected.")
    if stored and any(agent.provider.kind == "holoworld" for agent in agents):
        lines.append("⚠️ Holoworld's tools are run by the provider. They can only be reviewed, not held or denied.")
    await invocation.reply("\n".join(lines))


@group.command(description="Bar a member from using the bot", extras=needs(Rank.MODERATOR))
@app_commands.describe(member="The member", hours="For how long. Leave it out for until lifted")
async def suspend(
    interaction: discord.Interaction, member: discord.User, hours: Range[float, 0.0, 100_000.0] | None = None
) -> None:
    invocation = invocation_of(interaction)
    if (
        isinstance(member, discord.Member)
        and member.guild_permissions.manage_guild
        and not invocation.actor.manages_server
    ):
        raise Refusal("Only someone with Manage Server can suspend a member who has it.")
    suspension = Suspension(member.id, invocation.actor.member.id, time.time() + hours * 3600 if hours else None)
    await invocation.core.eraser.silence(invocation.actor.guild_id, suspension)
    await invocation.reply(f"Suspended: {overview.suspension(suspension)}.")


@group.command(description="Lift a member's suspension", extras=needs(Rank.MODERATOR))
@app_commands.describe(member="The member")
async def unsuspend(interaction: discord.Interaction, member: discord.User) -> None:
    invocation = invocation_of(interaction)
    lifted = await invocation.core.db.write(servers.unsuspend, invocation.actor.guild_id, member.id)
    await invocation.reply(
        f"{member.mention} can use the bot again." if lifted else f"{member.mention} is not suspended."
    )
