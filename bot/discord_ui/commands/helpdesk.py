"""Implements `/solved`, `/handover` and `/resume`, and the buttons that do the same."""

from functools import partial

import discord
from discord import app_commands

from bot.core.policy.access import Rank
from bot.discord_ui import permissions
from bot.discord_ui.delivery.failures import DiscordError, persistently
from bot.discord_ui.inbound.tags import solved_tag, tag_ids
from bot.discord_ui.invocations import PATIENCE, Invocation, invocation_of, needs
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import inert

_MOST_TAGS = 5
_NOT_TAGGED = "It is recorded as solved, but the post has no tag for that"


@app_commands.command(description="Mark this thread as solved", extras=needs(Rank.MEMBER_OR_HELPER))
@app_commands.guild_only()
async def solved(interaction: discord.Interaction) -> None:
    await solve(invocation_of(interaction))


@app_commands.command(description="Ask for a person, and let the agent step back", extras=needs(Rank.MEMBER_OR_HELPER))
@app_commands.guild_only()
async def handover(interaction: discord.Interaction) -> None:
    await hand_over(invocation_of(interaction))


@app_commands.command(description="Let the agent answer here again", extras=needs(Rank.MEMBER_OR_HELPER))
@app_commands.guild_only()
async def resume(interaction: discord.Interaction) -> None:
    await bring_back(invocation_of(interaction))


async def solve(invocation: Invocation, target: str = "") -> None:
    if await invocation.core.helpdesk.solve(invocation.actor, invocation.place):
        await invocation.announce(f"✅ Marked as solved by <@{invocation.actor.member.id}>.")
        invocation.services.redraws.look_now()
    else:
        await invocation.reply("This thread is already solved.")
    invocation.services.client.dispatch("thread_solved", invocation.actor, invocation.place)
    if why_not := await _tag(invocation):
        await invocation.reply(f"{_NOT_TAGGED}: {why_not}")


async def hand_over(invocation: Invocation, target: str = "") -> None:
    await invocation.core.helpdesk.hand_over(invocation.actor, invocation.place)
    helpers = invocation.rules.at(invocation.place.channel_ids).helpers or 0
    if fault := permissions.why_no_ping(invocation.channel, helpers):
        await invocation.reply(f"I have asked for <@&{helpers}> in this thread.\n⚠️ {fault} Tell a moderator.")
    else:
        await invocation.reply(f"I have called <@&{helpers}> to this thread.")


async def bring_back(invocation: Invocation, target: str = "") -> None:
    if not await invocation.core.controls.end_quiet(invocation.actor, invocation.place):
        await invocation.core.helpdesk.resume(invocation.actor, invocation.place)
    await invocation.announce("The agent answers here again.")


async def _tag(invocation: Invocation) -> str:
    """Applies the solved tag if the thread is a forum post. Returns why that failed, or else ""."""
    post = invocation.channel
    if not (isinstance(post, discord.Thread) and isinstance(post.parent, discord.ForumChannel)):
        return ""
    tag = solved_tag(post.parent, invocation.rules.at(invocation.place.channel_ids))
    applied = tag_ids(post)
    if tag is None:
        return "this forum has none. A manager can add a tag named **Solved**, or pick one with `/server channel`."
    if tag.id in applied:
        return ""
    if missing := permissions.missing_from(invocation.interaction.app_permissions, "manage_threads"):
        return f"I lack {marked_up(permissions.named(missing))}."
    if len(applied) >= _MOST_TAGS:
        return f"it has {_MOST_TAGS} tags already. Take one off to make room for **{inert(tag.name)}**."
    rest = invocation.services.rest
    try:
        await persistently(partial(rest.set_tags, post.id, [*applied, tag.id]), within=PATIENCE)
    except DiscordError as failure:
        return f"Discord would not add it ({failure}). `/solved` tries again."
    finally:
        await rest.put_back(post.id)
    return ""
