"""`/server`: a server's own rules."""

from fnmatch import fnmatchcase
from typing import Literal

import discord
from discord import app_commands
from discord.app_commands import Range

from bot.core.policy.access import Rank
from bot.core.policy.agents import Roster
from bot.discord_ui import permissions
from bot.discord_ui.commands import overview
from bot.discord_ui.commands.audit import offer_tools, tool_names
from bot.discord_ui.commands.choices import meant
from bot.discord_ui.invocations import IN_SERVERS, invocation_of, needs
from bot.discord_ui.render.posts import inert
from bot.domain.errors import Refusal
from bot.domain.rules import Rule
from bot.domain.text import clean

_VERDICTS = {"allow": True, "block": False, "clear": None}
Tokens = Range[int, -1, 10**12]

group = app_commands.Group(name="server", description="This server's rules for the bot", allowed_contexts=IN_SERVERS)
group.add_command(overview.show)
group.add_command(overview.check)


def _limit(tokens: int) -> int | None:
    return tokens if tokens >= 0 else None


def _id_of(given: discord.abc.Snowflake | None) -> int:
    return given.id if given else 0


@group.command(description="Pick the channel that gets every tool call", extras=needs(Rank.MANAGER))
@app_commands.describe(
    channel="A channel for moderators only. Leave it out to stop logging",
    ping="A role to ping there for approvals and reports",
)
async def log(
    interaction: discord.Interaction, channel: discord.TextChannel | None = None, ping: discord.Role | None = None
) -> None:
    invocation = invocation_of(interaction)
    if ping and not channel:
        raise Refusal("Name the log channel as well.")
    if channel and (missing := permissions.lacking(interaction.client, channel.id, *permissions.FOR_THE_LOG)):
        raise Refusal(f"I cannot log there, because I lack the {permissions.named(missing)} in {channel.mention}.")
    await invocation.core.servers.set_log(invocation.actor, _id_of(channel), _id_of(ping))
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
    if tokens is None and (role or total is None):
        raise Refusal("Give `tokens` for each member or for a role, or `total` for the whole server.")
    invocation = invocation_of(interaction)
    servers = invocation.core.servers
    rules = invocation.rules
    if tokens is not None:
        rules = await servers.set_member_tokens(invocation.actor, _limit(tokens), role_id=_id_of(role))
    if total is not None:
        rules = await servers.set_server_tokens(invocation.actor, _limit(total))
    await invocation.reply("\n".join(overview.budgets(rules, invocation.core.limits)))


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
    if not (channel or role):
        raise Refusal("Name a channel or a role.")
    invocation = invocation_of(interaction)
    rules = await invocation.core.servers.set_access(
        invocation.actor, _VERDICTS[rule], channel_id=_id_of(channel), role_id=_id_of(role)
    )
    await invocation.reply("\n".join(overview.access(rules)))


@group.command(description="Whether a mention brings along the messages just above it", extras=needs(Rank.MANAGER))
@app_commands.describe(enabled="They go to the agent's provider, though their authors did not address the bot")
async def context(interaction: discord.Interaction, enabled: bool) -> None:
    invocation = invocation_of(interaction)
    rules = await invocation.core.servers.set_reads_above(invocation.actor, enabled)
    await invocation.reply(overview.context(rules, invocation.core.limits))


@group.command(description="Let a role moderate the bot", extras=needs(Rank.MANAGER))
@app_commands.describe(role="The role", remove="Take that away again")
async def moderators(interaction: discord.Interaction, role: discord.Role, remove: bool = False) -> None:
    invocation = invocation_of(interaction)
    rules = await invocation.core.servers.set_moderator_role(invocation.actor, role.id, moderates=not remove)
    await invocation.reply(overview.moderators(rules))


@group.command(description="Allow a tool, hold it for approval, or deny it", extras=needs(Rank.MODERATOR))
@app_commands.describe(name="The tool, or a pattern such as files.*", rule="Ask holds each call for a moderator")
@app_commands.autocomplete(name=offer_tools)
async def tool(
    interaction: discord.Interaction, name: Range[str, 1, 300], rule: Literal["allow", "ask", "deny"]
) -> None:
    invocation = invocation_of(interaction)
    wanted = Rule(rule)
    name = meant(await tool_names(invocation), name) or clean(name).strip()
    if not name:
        raise Refusal("Give a tool's name, or a pattern such as `files.*`.")
    rules = await invocation.core.servers.set_tool_rule(invocation.actor, name, wanted)
    roster = await invocation.core.agents.roster(invocation.actor.guild_id)
    outcome = {Rule.ALLOW: "is allowed", Rule.ASK: "needs a moderator's approval", Rule.DENY: "is denied"}[wanted]
    lines = [f"On this server, **{inert(name)}** {outcome}."]
    if any(rules.rule_for(name, agent) is not wanted for agent in roster.agents.values()):
        lines.append("A stricter rule still holds: the bot owner's, which a server cannot loosen, or a wider pattern.")
    if wanted is not Rule.ALLOW:
        lines += _limits_of_a_rule(name, wanted, roster, invocation.core.toolbox.names())
    await invocation.reply("\n".join(lines))


def _limits_of_a_rule(pattern: str, rule: Rule, roster: Roster, own_tools: list[str]) -> list[str]:
    lines = []
    if any(fnmatchcase(theirs, pattern) for theirs in roster.server_tools()):
        fate = "cannot wait for approval: only review or deny it"
        if rule is Rule.DENY:
            fate = "is withheld from the agent"
        lines.append(f"⚠️ Where the provider runs this tool itself, it {fate}.")
    if not any(fnmatchcase(ours, pattern) for ours in own_tools):
        lines.append("I run no tool of that name now. The rule holds once one is connected.")
    if any(agent.provider.kind == "holoworld" for agent in roster.agents.values()):
        lines.append("⚠️ Holoworld's tools are run by the provider. They can only be reviewed, not held or denied.")
    return lines


@group.command(description="Bar a member from using the bot", extras=needs(Rank.MODERATOR))
@app_commands.describe(member="The member", hours="For how long. Leave it out for until lifted")
async def suspend(
    interaction: discord.Interaction, member: discord.User, hours: Range[float, 0.0, 100_000.0] | None = None
) -> None:
    invocation = invocation_of(interaction)
    is_manager = isinstance(member, discord.Member) and member.guild_permissions.manage_guild
    suspension = await invocation.core.servers.suspend(invocation.actor, member.id, hours=hours, is_manager=is_manager)
    await invocation.reply(f"Suspended: {overview.suspension(suspension)}.")


@group.command(description="Lift a member's suspension", extras=needs(Rank.MODERATOR))
@app_commands.describe(member="The member")
async def unsuspend(interaction: discord.Interaction, member: discord.User) -> None:
    invocation = invocation_of(interaction)
    if await invocation.core.servers.unsuspend(invocation.actor, member.id):
        await invocation.reply(f"{member.mention} can use the bot again.")
    else:
        await invocation.reply(f"{member.mention} is not suspended.")
