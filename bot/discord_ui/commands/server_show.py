"""Implements `/server show`, which lists a server's settings in groups."""

import discord
from discord import app_commands

from bot.core.policy.access import Rank
from bot.discord_ui.commands import channel_rules, custom_agents, overview
from bot.discord_ui.feature import DiscordFeature
from bot.discord_ui.invocations import Invocation, invocation_of, needs
from bot.discord_ui.render.listings import listing
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import inert
from bot.domain.channels import WHOLE_SERVER
from bot.domain.phrases import ChannelMention, Phrase, RoleMention, Value
from bot.domain.rules import ServerRules

_NOTHING = Phrase("nothing")
_OF_PROVIDERS = Phrase(
    "Tools that a provider runs itself cannot wait for approval. They can be reviewed, and some denied."
)


@app_commands.command(description="List this server's settings and suspensions", extras=needs(Rank.MODERATOR))
async def show(interaction: discord.Interaction) -> None:
    invocation = invocation_of(interaction)
    rules = invocation.rules
    guild = invocation.member.guild
    groups = [
        (Phrase("Who may ask"), overview.access(rules, guild)),
        (Phrase("Agents"), await _of_agents(invocation)),
        (Phrase("Limits"), [*overview.budgets(rules, invocation.core.limits), await overview.spending(invocation)]),
        (Phrase("Moderation"), await _of_moderation(invocation)),
    ]
    lines = [overview.pause(rules)]
    for heading, settings in groups:
        lines += [f"### {marked_up(heading)}", *settings]
    await invocation.reply(listing("\n".join(filter(None, lines)), "settings.md", guild))


async def _of_agents(invocation: Invocation) -> list[str]:
    rules, core, guild = invocation.rules, invocation.core, invocation.member.guild
    own_agents = [custom_agents.described(invocation, custom) for custom in await core.custom_agents.listed(guild.id)]
    channels = [
        f"{channel_rules.name_of(channel_id)}: {channel_rules.described(own, channel)}"
        for channel_id, own in rules.by_channel.items()
        if (channel := guild.get_channel(channel_id)) or channel_id == WHOLE_SERVER
    ]
    features = [feature for feature in core.features if isinstance(feature, DiscordFeature)]
    return [
        _listed(Phrase("Channel settings"), channels, if_none=Phrase("none (`/server channel`)")),
        _listed(Phrase("This server's agents"), own_agents, if_none=Phrase("none (`/server agent`)")),
        marked_up(Phrase("**Language:** {locale}", {"locale": invocation.services.rest.languages.of(guild.id)})),
        overview.context(rules, core.limits),
        *[line for feature in features for line in await feature.server_settings(invocation)],
    ]


async def _of_moderation(invocation: Invocation) -> list[str]:
    rules, core, guild = invocation.rules, invocation.core, invocation.member.guild
    tools = [f"{inert(name, 300)}: {rule}" for name, rule in rules.tools.items()]
    for pattern in await overview.held_by_the_owner(core, await core.agents.roster(guild.id)):
        tools.append(marked_up(Phrase("{tool}: ask (the bot owner's rule)", {"tool": pattern})))
    suspended = list(map(overview.suspension, await core.suspensions.in_force(guild.id)))
    return [
        marked_up(Phrase("**Log channel:** {log}", {"log": _log(rules)})),
        overview.log_warning(guild, rules),
        overview.moderators(rules),
        _listed(Phrase("Watched"), [inert(text, 400) for text in rules.watched], if_none=_NOTHING),
        _listed(Phrase("Blocked in my posts"), [inert(text, 400) for text in rules.blocked], if_none=_NOTHING),
        _listed(Phrase("Suspended"), suspended, if_none=Phrase("nobody")),
        _listed(Phrase("Tool rules"), tools, if_none=Phrase("all allowed")),
        f"-# {marked_up(_OF_PROVIDERS)}",
    ]


def _log(rules: ServerRules) -> Value:
    if not rules.log_channel_id:
        return Phrase("none (`/server log` picks one)")
    facts: list[Value] = [ChannelMention(rules.log_channel_id)]
    if rules.ping_role_id:
        facts.append(Phrase("pinging {role}", {"role": RoleMention(rules.ping_role_id)}))
    if rules.digest_since:
        facts.append(Phrase("with a weekly digest"))
    return tuple(facts)


def _listed(heading: Phrase, items: list[str], *, if_none: Phrase) -> str:
    if not items:
        return f"**{marked_up(heading)}:** {marked_up(if_none)}"
    return "\n- ".join([f"**{marked_up(heading)}:**", *items])
