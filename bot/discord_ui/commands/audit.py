"""`/audit`: moderators' searches, exports and statistics."""

import asyncio
import codecs
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

import discord
from discord import app_commands
from discord.app_commands import Choice, Range

from bot.core.policy.access import Rank
from bot.core.services import transcripts
from bot.discord_ui import permissions
from bot.discord_ui.commands.choices import meant, offer
from bot.discord_ui.commands.privacy import MAX_FILE
from bot.discord_ui.invocations import IN_SERVERS, Invocation, invocation_of, needs
from bot.discord_ui.render.phrases import counted
from bot.discord_ui.render.posts import Button, Post, fit
from bot.discord_ui.render.records import hits_post, stats_post
from bot.domain.audit import STATUSES, Selection
from bot.domain.calls import CallRecord, File
from bot.domain.ids import DAY, LAST_ID, id_at
from bot.domain.text import clean

PAGE = 5
_BATCH = 200
_NOTHING = "No tool calls match, in the channels that you can view."
_LEFT_OUT = (
    "-# Calls from channels that are now hidden from me are left out, since I cannot tell who may view those. "
    "Use this command inside one to include it."
)
_FILTERS = {
    "text": "Words in the query or the result",
    "member": "Who asked",
    "tool": "Which tool",
    "status": "Such as flagged, unreviewed or failed",
    "days": "Only the last so many days",
}
_STATUSES = [Choice(name=status, value=status) for status in STATUSES]
Days = Range[int, 1, 36_500]

group = app_commands.Group(name="audit", description="Review tool use", allowed_contexts=IN_SERVERS)


async def offer_tools(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    return offer(dict.fromkeys(await tool_names(invocation_of(interaction)), ""), typed)


async def tool_names(invocation: Invocation) -> list[str]:
    return await invocation.core.moderation.tool_names(invocation.visibility)


async def _selection(
    invocation: Invocation, text: str, member: discord.User | None, tool: str, status: str, days: int | None
) -> Selection:
    # Cut to what a message can carry to its next page.
    words = fit(" ".join(clean(text).split()), 250, "")
    if tool:
        tool = meant(await tool_names(invocation), tool) or fit(clean(tool).strip(), 300, "")
    since = id_at(time.time() - days * DAY) if days else 0
    return Selection(words, member.id if member else 0, tool, status, since)


async def _with_caveat(invocation: Invocation, post: Post) -> Post:
    visible = invocation.visibility.channels
    if visible is None:
        return post
    hidden = frozenset(channel.id for channel in invocation.member.guild.channels if permissions.is_hidden(channel))
    if await invocation.core.moderation.has_calls_in(invocation.actor.guild_id, hidden - visible):
        return replace(post, content=f"{post.content}\n{_LEFT_OUT}".strip())
    return post


@group.command(description="Search the tool calls of this server", extras=needs(Rank.MODERATOR))
@app_commands.describe(**_FILTERS)
@app_commands.choices(status=_STATUSES)
@app_commands.autocomplete(tool=offer_tools)
async def search(
    interaction: discord.Interaction,
    text: str = "",
    member: discord.User | None = None,
    tool: str = "",
    status: str = "",
    days: Days | None = None,
) -> None:
    invocation = invocation_of(interaction)
    selection = await _selection(invocation, text, member, tool, status, days)
    await invocation.reply(await _page(invocation, selection, id_at(time.time() + 1), 0))


async def press_page(invocation: Invocation, target: str) -> None:
    before, number, member_id, since, status = target.split(":")
    shown = invocation.interaction.message.embeds[0] if invocation.interaction.message else discord.Embed()
    selection = Selection(shown.author.name or "", int(member_id), shown.footer.text or "", status, int(since))
    await invocation.update(await _page(invocation, selection, int(before), int(number)))


async def _page(invocation: Invocation, selection: Selection, before: int, number: int) -> Post:
    found = await invocation.core.moderation.search(
        invocation.visibility, selection, before=before, limit=PAGE + 1, skip=number * PAGE
    )
    if not found:
        return await _with_caveat(invocation, Post(_NOTHING))
    post = await _with_caveat(invocation, hits_post(found[:PAGE], number * PAGE + 1))
    pages = {}
    if number:
        pages["Previous"] = number - 1
    if len(found) > PAGE:
        pages["Next"] = number + 1
    if not pages:
        return post
    # The message itself remembers the search: the numbers in its buttons, and the texts in its embed.
    filters = f"{selection.member_id}:{selection.since}:{selection.status}"
    buttons = tuple(Button(label, "page", f"{before}:{page}:{filters}") for label, page in pages.items())
    embed = dict(post.embeds[0])
    if selection.text:
        embed["author"] = {"name": selection.text}
    if selection.tool:
        embed["footer"] = {"text": selection.tool}
    return replace(post, embeds=(embed,), rows=(*post.rows, buttons))


@group.command(description="Download tool calls as a file", extras=needs(Rank.MODERATOR))
@app_commands.describe(**_FILTERS, format="CSV for a spreadsheet, or JSON Lines for programs")
@app_commands.choices(status=_STATUSES)
@app_commands.autocomplete(tool=offer_tools)
async def export(
    interaction: discord.Interaction,
    text: str = "",
    member: discord.User | None = None,
    tool: str = "",
    status: str = "",
    days: Days | None = None,
    format: Literal["csv", "jsonl"] = "csv",
) -> None:
    invocation = invocation_of(interaction)
    selection = await _selection(invocation, text, member, tool, status, days)
    visibility = invocation.visibility
    data = bytearray()
    line = transcripts.call_json_line
    if format == "csv":
        data += codecs.BOM_UTF8  # which Excel needs to read UTF-8
        data += transcripts.csv_line(transcripts.CSV_COLUMNS).encode()
        line = transcripts.call_csv_line
    count = 0
    before = LAST_ID
    full = False
    while not full:
        batch = await invocation.core.moderation.search(visibility, selection, before=before, limit=_BATCH)
        if not batch:
            break
        added = await asyncio.to_thread(_append, data, batch, line)
        count += added
        before = batch[-1].call.id
        full = added < len(batch)
    if not count:
        return await invocation.reply(await _with_caveat(invocation, Post(_NOTHING)))
    note = f"Tool calls in this file, newest first: {count:,}."
    if full:
        note += " More would not fit in one file: narrow the selection to get older ones."
    post = Post(note, files=(File(f"tool-calls.{format}", "text/plain", bytes(data)),))
    return await invocation.reply(await _with_caveat(invocation, post))


def _append(data: bytearray, records: Sequence[CallRecord], line: Callable[[CallRecord], str]) -> int:
    for count, record in enumerate(records):
        encoded = line(record).encode()
        if len(data) + len(encoded) > MAX_FILE:
            return count
        data += encoded
    return len(records)


@group.command(description="Tool use by tool, agent and member, with failure rates", extras=needs(Rank.MODERATOR))
@app_commands.describe(days="How many days back (30 unless you say)")
async def stats(interaction: discord.Interaction, days: Days = 30) -> None:
    invocation = invocation_of(interaction)
    selection = await _selection(invocation, "", None, "", "", days)
    tallies = await invocation.core.moderation.tally(invocation.visibility, selection)
    post = stats_post(tallies, f"in the last {counted(days, 'day')}") if tallies else Post(_NOTHING)
    await invocation.reply(await _with_caveat(invocation, post))
