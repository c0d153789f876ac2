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

from bot.core import transcripts
from bot.core.access import Rank
from bot.discord_ui.commands.choices import offer, pick
from bot.discord_ui.commands.privacy import MAX_FILE
from bot.discord_ui.render.posts import Button, Post, fit
from bot.discord_ui.render.records import hits_post, stats_post
from bot.discord_ui.visits import IN_SERVERS, Visit, needs, visit_of
from bot.domain.calls import CallRecord, File
from bot.domain.ids import id_at
from bot.domain.text import clean
from bot.store import audit, servers
from bot.store.audit import Selection

PAGE = 5
_BATCH = 200
_NOTHING = "No tool calls match, in the channels that you can view."
_FILTERS = {
    "text": "Words in the query or the result",
    "member": "Who asked",
    "tool": "Which tool",
    "status": "Such as flagged, unreviewed or failed",
    "days": "Only the last so many days",
}
_STATUSES = [Choice(name=status, value=status) for status in audit.STATUSES]
Days = Range[int, 1, 36_500]

group = app_commands.Group(name="audit", description="Review tool use", allowed_contexts=IN_SERVERS)


async def offer_tools(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    return offer(dict.fromkeys(await tool_names(visit_of(interaction)), ""), typed)


async def tool_names(visit: Visit) -> list[str]:
    used = await visit.core.db.read(audit.recent_tools, visit.sight)
    return sorted({*used, *visit.core.toolbox.names(), *visit.core.catalog.server_tools()})


async def _selection(
    visit: Visit, text: str, member: discord.User | None, tool: str, status: str, days: int | None
) -> Selection:
    # Cut to what a message can carry to its next page.
    words = fit(" ".join(clean(text).split()), 250, "")
    tool = tool and (pick(await tool_names(visit), tool) or fit(clean(tool).strip(), 300, ""))
    since = id_at(time.time() - days * servers.DAY) if days else 0
    return Selection(words, member.id if member else 0, tool, status, since)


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
    visit = visit_of(interaction)
    selection = await _selection(visit, text, member, tool, status, days)
    await visit.reply(await _page(visit, selection, id_at(time.time() + 1), 0))


async def press_page(visit: Visit, target: str) -> None:
    before, number, member_id, since, status = target.split(":")
    shown = visit.interaction.message.embeds[0] if visit.interaction.message else discord.Embed()
    selection = Selection(shown.author.name or "", int(member_id), shown.footer.text or "", status, int(since))
    await visit.update(await _page(visit, selection, int(before), int(number)))


async def _page(visit: Visit, selection: Selection, before: int, number: int) -> Post:
    found = await visit.core.db.read(
        audit.search, visit.sight, selection, before=before, limit=PAGE + 1, skip=number * PAGE
    )
    if not found:
        return Post(_NOTHING)
    post = hits_post(found[:PAGE], number * PAGE + 1)
    pages = {"Previous": number - 1} if number else {}
    pages |= {"Next": number + 1} if len(found) > PAGE else {}
    if not pages:
        return post
    # The message itself remembers the search: the numbers in its buttons, and the texts in its embed.
    filters = f"{selection.member_id}:{selection.since}:{selection.status}"
    buttons = tuple(Button(label, "page", f"{before}:{page}:{filters}") for label, page in pages.items())
    embed = post.embeds[0] | ({"author": {"name": selection.text}} if selection.text else {})
    embed |= {"footer": {"text": selection.tool}} if selection.tool else {}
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
    visit = visit_of(interaction)
    selection, sight = await _selection(visit, text, member, tool, status, days), visit.sight
    line = transcripts.call_csv_line if format == "csv" else transcripts.call_json_line
    # Excel needs the BOM to read UTF-8.
    data = bytearray(
        codecs.BOM_UTF8 + transcripts.csv_line(transcripts.CSV_COLUMNS).encode() if format == "csv" else b""
    )
    count, before, full = 0, 2**63 - 1, False
    while not full and (batch := await visit.core.db.read(audit.search, sight, selection, before=before, limit=_BATCH)):
        added = await asyncio.to_thread(_append, data, batch, line)
        count, before, full = count + added, batch[-1].call.id, added < len(batch)
    if not count:
        return await visit.reply(_NOTHING)
    note = " More would not fit in one file: narrow the selection to get older ones." * full
    file = File(f"tool-calls.{format}", "text/plain", bytes(data))
    return await visit.reply(Post(f"Tool calls in this file, newest first: {count:,}.{note}", files=(file,)))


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
    visit = visit_of(interaction)
    tallies = await visit.core.db.read(audit.tally, visit.sight, await _selection(visit, "", None, "", "", days))
    await visit.reply(stats_post(tallies, f"in the last {days} day{'s' * (days > 1)}") if tallies else _NOTHING)
