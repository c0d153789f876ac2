"""Implements `/solved`, `/handover` and `/resume`, and the buttons that do the same."""

from functools import partial

import discord
from discord import app_commands

from bot.core.policy.access import Rank
from bot.discord_ui import permissions
from bot.discord_ui.delivery.failures import DiscordError, persistently
from bot.discord_ui.inbound.tags import USUAL_NAME, solved_tag, tag_ids
from bot.discord_ui.invocations import PATIENCE, Invocation, invocation_of, needs
from bot.discord_ui.render.phrases import in_lines
from bot.domain.phrases import Mention, Name, Phrase, RoleMention

_MOST_TAGS = 5
_NO_SUCH_TAG = Phrase("This forum has none. A manager can add a tag named {tag}, or pick one with `/server channel`.")
_NOT_TAGGED = Phrase("It is recorded as solved, but the post has no tag for that. {why}")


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
        await invocation.announce(
            Phrase("✅ Marked as solved by {member}.", {"member": Mention(invocation.actor.member.id)})
        )
        invocation.services.redraws.look_now()
    else:
        await invocation.reply(Phrase("This thread is already solved."))
    invocation.services.client.dispatch("thread_solved", invocation.actor, invocation.place)
    if why_not := await _tag(invocation):
        await invocation.reply(_NOT_TAGGED.with_values(why=why_not))


async def hand_over(invocation: Invocation, target: str = "") -> None:
    await invocation.core.helpdesk.hand_over(invocation.actor, invocation.place)
    helpers = invocation.rules.at(invocation.place.channel_ids).helpers or 0
    if fault := permissions.why_no_ping(invocation.channel, helpers):
        asked = Phrase("I have asked for {helpers} in this thread.", {"helpers": RoleMention(helpers)})
        await invocation.reply(in_lines(asked, Phrase("⚠️ {why} Tell a moderator.", {"why": fault})))
    else:
        await invocation.reply(Phrase("I have called {helpers} to this thread.", {"helpers": RoleMention(helpers)}))


async def bring_back(invocation: Invocation, target: str = "") -> None:
    if not await invocation.core.controls.end_quiet(invocation.actor, invocation.place):
        await invocation.core.helpdesk.resume(invocation.actor, invocation.place)
    await invocation.announce(Phrase("The agent answers here again."))


async def _tag(invocation: Invocation) -> Phrase | None:
    """Applies the solved tag if the thread is a forum post. Returns why that failed, if it did."""
    post = invocation.channel
    if not (isinstance(post, discord.Thread) and isinstance(post.parent, discord.ForumChannel)):
        return None
    tag = solved_tag(post.parent, invocation.rules.at(invocation.place.channel_ids))
    applied = tag_ids(post)
    if tag is None:
        return _NO_SUCH_TAG.with_values(tag=Name(USUAL_NAME))
    if tag.id in applied:
        return None
    if missing := permissions.missing_from(invocation.interaction.app_permissions, "manage_threads"):
        return Phrase("I lack {permissions}.", {"permissions": permissions.named(missing)})
    if len(applied) >= _MOST_TAGS:
        full = Phrase("It has {count} tags already. Take one off to make room for {tag}.")
        return full.with_values(count=_MOST_TAGS, tag=Name(tag.name))
    rest = invocation.services.rest
    try:
        await persistently(partial(rest.set_tags, post.id, [*applied, tag.id]), within=PATIENCE)
    except DiscordError as failure:
        return Phrase("Discord would not add it ({error}). `/solved` tries again.", {"error": failure.phrase})
    finally:
        await rest.put_back(post.id)
    return None
