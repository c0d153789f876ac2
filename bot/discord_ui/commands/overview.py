"""Describes a server's rules in words, for `/server show` and for the commands that change them."""

from collections.abc import Mapping

import discord

from bot.core.policy.agents import Roster
from bot.core.wiring import Core
from bot.discord_ui.delivery import log_channel
from bot.discord_ui.invocations import Invocation
from bot.discord_ui.render.phrases import in_lines, marked_up
from bot.discord_ui.render.posts import inert
from bot.discord_ui.render.statistics import ASSUMED_PRICES
from bot.domain import clock
from bot.domain.money import in_dollars, paid_ceiling
from bot.domain.phrases import ChannelMention, Mention, Moment, Phrase, RoleMention, Value, plural
from bot.domain.rules import Limits, ServerRules, Suspension

UNDER_INTEGRATIONS = Phrase(
    "Discord lists `/audit`, `/server`, `/knowledge` and **Add to knowledge** only for members with Manage Messages. "
    "To show them to another role, open Server Settings → Integrations, pick me, and allow the role for each command."
)
_NO_LIMIT = Phrase("no limit")
_OWNERS_CEILING = Phrase("{amount} (the bot owner's ceiling)")


def budgets(rules: ServerRules, limits: Limits) -> list[str]:
    def amount(tokens: int | None, ceiling: int | None) -> Value:
        if ceiling is not None and (tokens is None or tokens > ceiling):
            return _OWNERS_CEILING.with_values(amount=ceiling)
        return _NO_LIMIT if tokens is None else tokens

    def of_a_member(tokens: int | None) -> Value:
        if (ceiling := paid_ceiling(tokens, limits.paid_member_tokens)) is None:
            return amount(tokens, limits.member_tokens)
        told = Phrase("The bot owner's ceiling is {ceiling} on models that are not free. Free models have no limit.")
        if tokens is not None:
            told = Phrase(
                "The budget is {tokens}, but the bot owner's ceiling is {ceiling} on models that are not free."
            )
        return told.with_values(ceiling=ceiling, tokens=tokens or 0)

    lines = [Phrase("**Daily tokens for each member:** {amount}", {"amount": of_a_member(rules.member_tokens)})]
    for role, tokens in rules.role_tokens.items():
        lines.append(Phrase("- with {role}: {amount}", {"role": RoleMention(role), "amount": of_a_member(tokens)}))
    total = amount(rules.server_tokens, limits.server_tokens)
    lines.append(Phrase("**Daily tokens for the whole server:** {amount}", {"amount": total}))
    return list(map(marked_up, lines))


async def spending(invocation: Invocation, *, with_prices: bool = False) -> str:
    """Describe how much of the server's monthly limit is gone, and how much of that is assumed, at what prices."""
    money = (await invocation.core.servers.budget_of(invocation.actor)).money
    if money.limit is None:
        return marked_up(Phrase("**Monthly spending:** no limit"))
    dollars = in_dollars(money.limit)
    limit = _OWNERS_CEILING.with_values(amount=dollars) if money.is_ceiling else dollars
    lines = [Phrase("**Monthly spending:** {used} of {limit}", {"used": in_dollars(money.used), "limit": limit})]
    if money.assumed:
        assumed = Phrase("Of the sum spent, {assumed} is assumed, because its real price is unknown.")
        lines.append(assumed.with_values(assumed=in_dollars(money.assumed)))
    text = in_lines(*lines)
    return f"{text}\n-# {marked_up(ASSUMED_PRICES)}" if money.assumed or with_prices else text


def access(rules: ServerRules, guild: discord.Guild) -> list[str]:
    def named(target: int) -> Value:
        if target in rules.channels:
            return ChannelMention(target) if guild.get_channel(target) else Phrase("a deleted channel")
        return RoleMention(target) if guild.get_role(target) else Phrase("a deleted role")

    def described(verdicts: Mapping[int, bool]) -> Phrase:
        allowed = tuple(named(target) for target, verdict in verdicts.items() if verdict)
        blocked = tuple(named(target) for target, verdict in verdicts.items() if not verdict)
        if rules.is_closed(verdicts) and not allowed:
            told = Phrase("none, until one is allowed or the rule for {closing} is cleared. Blocked by name: {blocked}")
        elif allowed:
            told = Phrase("only {allowed}, except {blocked}") if blocked else Phrase("only {allowed}")
        else:
            told = Phrase("all, except {blocked}") if blocked else Phrase("all")
        closing = tuple(map(named, rules.closing_blocks.intersection(verdicts)))
        return told.with_values(allowed=allowed, blocked=blocked, closing=closing)

    lines = [
        marked_up(Phrase("**Channels:** {which}", {"which": described(rules.channels)})),
        marked_up(Phrase("**Roles:** {which}", {"which": described(rules.roles)})),
    ]
    if not (all(map(guild.get_channel, rules.channels)) and all(map(guild.get_role, rules.roles))):
        hint = Phrase("`/server access rule: clear`, with nothing named, removes the rules for deleted ones.")
        lines.append(f"-# {marked_up(hint)}")
    return lines


def pause(rules: ServerRules) -> str:
    if not (rules.pause and rules.is_paused(clock.now())):
        return ""
    told = Phrase("**Paused** until `/server resume`.")
    if rules.pause.ends_at:
        told = Phrase("**Paused** until {end}, or `/server resume`.", {"end": Moment(int(rules.pause.ends_at))})
    return f"⏸️ {marked_up(told)}"


def log_warning(guild: discord.Guild, rules: ServerRules) -> str:
    role_ids = log_channel.ordinary_readers_of(guild, rules)
    if not role_ids:
        return ""
    told = Phrase(
        "**Ordinary members with {roles} can read the log channel.** They see who uses, reports and changes what."
    )
    if guild.id in role_ids:
        told = Phrase("**Everyone can read the log channel.** They see who uses, reports and changes what.")
    return marked_up(told.with_values(roles=tuple(map(RoleMention, role_ids[:10]))))


def moderators(rules: ServerRules) -> str:
    who: tuple[Value, ...] = (Phrase("members with Manage Messages"), *map(RoleMention, sorted(rules.moderator_roles)))
    return marked_up(Phrase("**Moderators:** {who}", {"who": who}))


def hidden_commands(rules: ServerRules, guild: discord.Guild) -> list[str]:
    """Say how to show staff's commands to the moderators' roles, if one of those lacks Manage Messages."""
    roles = filter(None, map(guild.get_role, rules.moderator_roles))
    is_listed_for_all = all(role.permissions.manage_messages or role.permissions.administrator for role in roles)
    return [] if is_listed_for_all else [f"-# {marked_up(UNDER_INTEGRATIONS)}"]


def context(rules: ServerRules, limits: Limits) -> str:
    state = Phrase("not read")
    if not limits.context_messages:
        state = Phrase("not read (the bot owner’s setting)")
    elif rules.reads_above:
        state = plural("up to {count} is read", "up to {count} are read", limits.context_messages)
    return marked_up(Phrase("**Messages above a mention:** {state}", {"state": state}))


def suspension(entry: Suspension) -> str:
    told = Phrase("{member} until lifted, by {moderator}")
    if entry.ends_at:
        told = Phrase("{member} until {end}, by {moderator}", {"end": Moment(int(entry.ends_at))})
    text = marked_up(told.with_values(member=Mention(entry.member_id), moderator=Mention(entry.suspended_by)))
    return f"{text}: {inert(entry.reason, 600)}" if entry.reason else text


async def held_by_the_owner(core: Core, roster: Roster) -> list[str]:
    """List the tools and patterns that wait for a moderator, whatever the server's own rules say."""
    held: set[str] = set()
    for agent in roster.agents.values():
        held.update(agent.approve)
        tools = await core.toolbox.select(agent.tools)
        held.update(tool.name for tool in tools if tool.may_destroy and agent.holds_for_approval(tool))
    return sorted(held)
