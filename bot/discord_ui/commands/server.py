"""Defines the `/server` group, and implements its commands for the log, limits, access, moderators and tool rules."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import partial
from typing import Literal

import discord
from discord import app_commands
from discord.app_commands import Range

from bot.core.policy.access import Rank
from bot.core.policy.agents import Roster
from bot.discord_ui import permissions
from bot.discord_ui.commands import (
    channel_rules,
    custom_agents,
    language,
    overview,
    privacy,
    server_check,
    server_show,
    staff,
)
from bot.discord_ui.commands.choices import meant
from bot.discord_ui.commands.searches import offer_tools, tool_names
from bot.discord_ui.delivery import log_channel
from bot.discord_ui.feature import Subcommand
from bot.discord_ui.invocations import Invocation, invocation_of, needs, staff_group
from bot.discord_ui.render.listings import listing
from bot.discord_ui.render.phrases import marked_up
from bot.domain.errors import Refusal
from bot.domain.money import DOLLAR
from bot.domain.phrases import ChannelMention, Mention, Moment, Name, Phrase, RoleMention
from bot.domain.rules import Rule
from bot.domain.text import clean

_OUTCOMES = {
    Rule.ALLOW: Phrase("On this server, {tool} is allowed."),
    Rule.ASK: Phrase("On this server, {tool} needs a moderator's approval."),
    Rule.DENY: Phrase("On this server, {tool} is denied."),
}
_STRICTER = Phrase("A stricter rule still holds: the bot owner's, which a server cannot loosen, or a wider pattern.")
_VERDICTS = {"allow": True, "block": False, "clear": None}
Tokens = Range[int, -1, 10**12]

group = staff_group("server", "This server's rules for the bot")
group.add_command(server_show.show)
group.add_command(server_check.check)
group.add_command(channel_rules.channel)
group.add_command(custom_agents.agent)
group.add_command(language.language)
group.add_command(staff.watch)
group.add_command(staff.pause)
group.add_command(staff.resume)
group.add_command(staff.suspend)
group.add_command(staff.unsuspend)
group.add_command(privacy.erase)


def group_with(of_features: Iterable[Subcommand]) -> app_commands.Group:
    """Return the whole of `/server`, with the features' subcommands after its own."""
    whole = staff_group(group.name, group.description)
    for command in (*group.commands, *of_features):
        whole.add_command(command)
    return whole


def _limit(tokens: int) -> int | None:
    return tokens if tokens >= 0 else None


def _id_of(given: discord.abc.Snowflake | None) -> int:
    return given.id if given else 0


@group.command(description="Pick the channel that gets tool calls, reports and changes", extras=needs(Rank.MANAGER))
@app_commands.describe(
    channel="A channel for moderators only. Leave it out to stop logging",
    ping="A role to ping there for approvals and reports",
    digest="Post the outcomes, the cost, the commonest gaps and the open posts there once a week",
)
async def log(
    interaction: discord.Interaction,
    channel: discord.TextChannel | None = None,
    ping: discord.Role | None = None,
    digest: bool | None = None,
) -> None:
    invocation = invocation_of(interaction)
    if ping and not channel:
        raise Refusal(Phrase("Name the log channel as well."))
    if digest is not None and not channel:  # the log itself stays as it is
        return await invocation.reply(await _set_digest(invocation, digest))
    if channel and (missing := permissions.lacking(interaction.client, channel.id, *permissions.FOR_THE_LOG)):
        told = Phrase("I cannot log there, because I lack {permissions} in {channel}.")
        raise Refusal(told.with_values(permissions=permissions.named(missing), channel=ChannelMention(channel.id)))
    actor = invocation.actor
    rules = await invocation.core.servers.set_log(actor, _id_of(channel), _id_of(ping))
    # Tell the old log channel, or its log would stop without explanation.
    if invocation.rules.log_channel_id not in (0, rules.log_channel_id):
        text = Phrase("{member} moved the log to {channel}.") if channel else Phrase("{member} switched the log off.")
        text = text.with_values(member=Mention(actor.member.id), channel=ChannelMention(rules.log_channel_id))
        before = invocation.rules.log_channel_id
        await invocation.services.notices.tell(actor.guild_id, before, text, about=interaction.id, reply=False)
    if channel is None:
        return await invocation.reply(Phrase("Logging is off. Tool calls are still recorded, for `/audit`."))
    told = Phrase("Tool calls, reports and changes will be logged in {channel}.")
    lines = [marked_up(told.with_values(channel=ChannelMention(channel.id)))]
    if ping:
        told = Phrase("{role} is pinged there for approvals and reports.", {"role": RoleMention(ping.id)})
        lines.append(marked_up(told))
        if fault := permissions.why_no_ping(channel, ping.id):
            lines.append(f"⚠️ {marked_up(fault)}")
    if digest is not None:
        lines.append(marked_up(await _set_digest(invocation, digest)))
    if warning := overview.log_warning(channel.guild, rules):
        lines.append(f"⚠️ {warning}")
    await log_channel.check_readers(invocation.core, channel.guild)
    return await invocation.reply("\n".join(lines))


async def _set_digest(invocation: Invocation, enabled: bool) -> Phrase:
    rules = await invocation.core.servers.set_digest(invocation.actor, enabled)
    if not enabled:
        return Phrase("The weekly digest is off.")
    return Phrase("The log gets a digest once a week, counted from {start}.", {"start": Moment(rules.digest_since)})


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
        raise Refusal(Phrase("Give `tokens` for each member or for a role, or `total` for the whole server."))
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
    rule="Once anything is allowed, the rest of its kind is blocked. Clear alone drops deleted ones",
    channel="A channel, with its threads, or a whole category",
    role="A role",
)
async def access(
    interaction: discord.Interaction,
    rule: Literal["allow", "block", "clear"],
    channel: app_commands.AppCommandChannel | None = None,
    role: discord.Role | None = None,
) -> None:
    invocation = invocation_of(interaction)
    guild = invocation.member.guild
    rules = invocation.rules
    channel_ids = [channel.id] if channel else []
    role_ids = [role.id] if role else []
    if rule == "clear" and not (channel or role):  # what has been deleted cannot be named
        channel_ids = [channel_id for channel_id in rules.channels if guild.get_channel(channel_id) is None]
        role_ids = [role_id for role_id in rules.roles if guild.get_role(role_id) is None]
    if not (channel_ids or role_ids):
        raise Refusal(Phrase("Name a channel or a role."))
    categories = {other.id: other.category_id or 0 for other in guild.channels}
    set_access = partial(invocation.core.servers.set_access, invocation.actor, _VERDICTS[rule], categories)
    for channel_id in channel_ids:
        rules = await set_access(channel_id=channel_id)
    for role_id in role_ids:
        rules = await set_access(role_id=role_id)
    await invocation.reply(listing("\n".join(overview.access(rules, guild)), "access.md", guild))


@group.command(description="Set a limit on what this server spends", extras=needs(Rank.MANAGER))
@app_commands.describe(monthly="In dollars, for each calendar month. -1 removes the limit")
async def spending(interaction: discord.Interaction, monthly: Range[float, -1.0, 1e9]) -> None:
    invocation = invocation_of(interaction)
    core = invocation.core
    await core.servers.set_monthly_cost(invocation.actor, round(monthly * DOLLAR) if monthly >= 0 else None)
    agents = (await core.agents.roster(invocation.actor.guild_id)).agents.values()
    unknown = [agent.name for agent in agents if not await core.prices.of(agent, agent.model)]
    lines = [await overview.spending(invocation, with_prices=bool(unknown))]
    if unknown and (monthly >= 0 or core.limits.monthly_cost is not None):
        told = Phrase(
            "I know no price for {agents}. Unless their provider reports its costs, they count against the limit at "
            "the assumed prices. The bot's owner can give the real one."
        )
        lines.append(f"⚠️ {marked_up(told.with_values(agents=tuple(unknown)))}")
    await invocation.reply("\n".join(lines))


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
    await invocation.reply("\n".join([overview.moderators(rules), *overview.hidden_commands(rules, role.guild)]))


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
        raise Refusal(Phrase("Give a tool's name, or a pattern such as `files.*`."))
    rules = await invocation.core.servers.set_tool_rule(invocation.actor, name, wanted)
    roster = await invocation.core.agents.roster(invocation.actor.guild_id)
    lines = [marked_up(_OUTCOMES[wanted].with_values(tool=Name(name)))]
    held_by_the_owner = await overview.held_by_the_owner(invocation.core, roster)
    is_held = wanted is Rule.ALLOW and any(fnmatchcase(held, name) for held in held_by_the_owner)
    if is_held or any(rules.rule_for(name, agent) is not wanted for agent in roster.agents.values()):
        lines.append(marked_up(_STRICTER))
    if wanted is not Rule.ALLOW:
        lines += _limits_of_a_rule(name, wanted, roster, invocation.core.toolbox.names())
    await invocation.reply("\n".join(lines))


def _limits_of_a_rule(pattern: str, rule: Rule, roster: Roster, own_tools: list[str]) -> list[str]:
    lines = []
    if any(fnmatchcase(theirs, pattern) for theirs in roster.server_tools()):
        told = Phrase("Where the provider runs this tool itself, it cannot wait for approval: only review or deny it.")
        if rule is Rule.DENY:
            told = Phrase("Where the provider runs this tool itself, it is withheld from the agent.")
        lines.append(f"⚠️ {marked_up(told)}")
    if not any(fnmatchcase(ours, pattern) for ours in own_tools):
        lines.append(marked_up(Phrase("I run no tool of that name now. The rule holds once one is connected.")))
    if remote := tuple(agent.name for agent in roster.agents.values() if agent.abilities.runs_own_tools):
        told = Phrase(
            "The tools of {agents} are run by the provider. Unless the agent asks first, they can only be reviewed."
        )
        lines.append(f"⚠️ {marked_up(told.with_values(agents=remote))}")
    return lines
