"""Defines the `/audit` group, and implements its `stats`, `costs` and `changes` commands."""

from functools import partial

import discord
from discord import app_commands
from discord.app_commands import Range

from bot.core.policy.access import Rank
from bot.discord_ui.commands import overview, queue, searches
from bot.discord_ui.commands.searches import Days, days_ago, with_caveat
from bot.discord_ui.invocations import Invocation, invocation_of, needs, staff_group
from bot.discord_ui.places import place_of
from bot.discord_ui.render.listings import listing
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import MAX_CONTENT, Post, width
from bot.discord_ui.render.records import change_in_words
from bot.discord_ui.render.statistics import costs_post, questions_embed, stats_post
from bot.domain.audit import Selection
from bot.domain.channels import Outcomes
from bot.domain.ids import time_of
from bot.domain.phrases import Phrase, plural

_DAYS = "How many days back (30 unless you say)"  # translated with the commands

group = staff_group("audit", "Review what agents do here")
group.add_command(queue.review)
group.add_command(searches.search)
group.add_command(searches.messages)
group.add_command(searches.export)


@group.command(description="Questions and what became of them, open posts, and tool use", extras=needs(Rank.MODERATOR))
@app_commands.describe(days=_DAYS)
async def stats(interaction: discord.Interaction, days: Days = 30) -> None:
    invocation = invocation_of(interaction)
    tallies = await invocation.core.audit.tally(invocation.visibility, Selection(since=days_ago(days)))
    outcomes = await invocation.core.helpdesk.outcomes(invocation.visibility, days_ago(days))
    drafts = await invocation.core.drafts.counts(invocation.visibility, days_ago(days))
    post = stats_post(tallies, outcomes + _without_questions(invocation, outcomes), drafts, days)
    asked = await invocation.core.audit.question_counts(invocation.visibility, days_ago(days))
    open_posts = await invocation.core.audit.open_posts(invocation.visibility, days_ago(days))
    if asked.questions or open_posts:
        post = Post(embeds=(questions_embed(asked, open_posts, days), *post.embeds))
    post = post if post.embeds else Post(marked_up(searches.NOTHING))
    await invocation.reply(await with_caveat(invocation, post))


@group.command(description="Dollars and tokens by agent, model, channel and member", extras=needs(Rank.MODERATOR))
@app_commands.describe(days=_DAYS)
async def costs(interaction: discord.Interaction, days: Range[int, 1, 366] = 30) -> None:
    invocation = invocation_of(interaction)
    found = await invocation.core.audit.costs(invocation.visibility, days)
    limit = await overview.spending(invocation)
    told = plural("Nothing has been spent in the last day.", "Nothing has been spent in the last {count} days.", days)
    nothing = f"{marked_up(told)}\n{limit}"
    await invocation.reply(costs_post(found, days, limit) if found.total.tokens else nothing)


@group.command(description="Who changed which setting, and who suspended whom", extras=needs(Rank.MODERATOR))
@app_commands.describe(days=_DAYS)
async def changes(interaction: discord.Interaction, days: Days = 30) -> None:
    invocation = invocation_of(interaction)
    found = await invocation.core.audit.changes(invocation.actor.guild_id, days)
    lines = [f"- <t:{int(time_of(change.id))}:f> {change_in_words(change)}" for change in found]
    told = plural("Changes in the last day, newest first:", "Changes in the last {count} days, newest first:", days)
    heading = f"**{marked_up(told)}**"
    lines = lines or [marked_up(Phrase("none"))]
    text = "\n".join([heading, *lines])
    guild = invocation.member.guild
    names = invocation.services.reader.message_text
    if width(text) > MAX_CONTENT:  # in a file, Discord does not show a mention as a name
        await names.learn_names(text, guild)
    await invocation.reply(listing(text, "changes.md", guild, partial(names.name_of, guild=guild)))


def _without_questions(invocation: Invocation, known: list[Outcomes]) -> list[Outcomes]:
    visible = invocation.visibility.channels
    guild = invocation.member.guild
    for_help = {
        c.id for c in (*guild.text_channels, *guild.forums) if invocation.rules.at(place_of(c).channel_ids).helpers
    }
    quiet = for_help - {own.channel_id for own in known}
    return [Outcomes(channel_id) for channel_id in sorted(quiet) if visible is None or channel_id in visible]
