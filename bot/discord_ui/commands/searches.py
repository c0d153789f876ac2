"""Implements `/audit search`, `/audit messages` and `/audit export`, which search and download the records."""

import asyncio
import codecs
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import discord
from discord import app_commands
from discord.app_commands import Choice, Range

from bot.core.policy.access import Rank
from bot.core.services import call_exports
from bot.discord_ui import permissions
from bot.discord_ui.commands.choices import meant, offer
from bot.discord_ui.commands.privacy import MAX_FILE
from bot.discord_ui.invocations import Invocation, invocation_of, needs
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import Button, Post, Style, fit
from bot.discord_ui.render.search_results import hits_post
from bot.domain import clock
from bot.domain.audit import STATUSES, ResultPage, Selection
from bot.domain.calls import File
from bot.domain.ids import DAY, LAST_ID, id_at
from bot.domain.phrases import Phrase
from bot.domain.records import CallRecord, Record
from bot.domain.text import clean

PAGE = 5
NOTHING = Phrase("Nothing matches, in the channels that you can read.")
_BATCH = 200
_LEFT_OUT = Phrase(
    "Channels that are now hidden from me are left out, since I cannot tell who may view those. "
    "Use this command inside one to include it."
)
_WHO_AND_WHEN = {"member": "Who asked", "days": "Only the last so many days"}  # translated with the commands
_FILTERS = {  # translated with the commands
    "text": "Words in the query or the result, or their beginnings",
    "tool": "Which tool",
    "status": "Such as flagged, unreviewed or failed",
    **_WHO_AND_WHEN,
}
_STATUSES = [Choice(name=status, value=status) for status in STATUSES]

Days = Range[int, 1, 36_500]


@dataclass(frozen=True)
class _Search:
    """Holds a search's filters while a moderator pages through its results.

    Nothing is stored: the results message carries the numbers in its buttons' ids, and the texts in its embed.
    """

    of_calls: bool
    selection: Selection

    def button(self, label: Phrase, move: str, from_id: int, number: int, style: Style = Style.GREY) -> Button:
        filters = f"{self.selection.member_id}:{self.selection.since}:{self.selection.status}"
        return Button(label, "hits", f"{move}:{self.of_calls:d}:{from_id}:{number}:{filters}", style)

    @staticmethod
    def shown_in(message: discord.Message | None, of_calls: bool, filters: Sequence[str]) -> "_Search":
        member_id, since, status = filters
        shown = message.embeds[0] if message and message.embeds else discord.Embed()
        text = shown.author.name or ""
        return _Search(of_calls, Selection(text, int(member_id), shown.footer.text or "", status, int(since)))


async def offer_tools(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    return offer(dict.fromkeys(await tool_names(invocation_of(interaction)), ""), typed)


async def tool_names(invocation: Invocation) -> list[str]:
    return await invocation.core.audit.tool_names(invocation.visibility)


def days_ago(days: int | None) -> int:
    return id_at(clock.now() - days * DAY) if days else 0


async def with_caveat(invocation: Invocation, post: Post) -> Post:
    visible = invocation.visibility.channels
    if visible is None:
        return post
    hidden = frozenset(channel.id for channel in invocation.member.guild.channels if permissions.is_hidden(channel))
    if await invocation.core.audit.has_records_in(invocation.actor.guild_id, hidden - visible):
        return replace(post, content=f"{post.content}\n-# {marked_up(_LEFT_OUT)}".strip())
    return post


@app_commands.command(description="Search the tool calls of this server", extras=needs(Rank.MODERATOR))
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
    await invocation.reply(await _page(invocation, _Search(True, selection), ResultPage(PAGE), 1))


@app_commands.command(description="Search the questions and replies of this server", extras=needs(Rank.MODERATOR))
@app_commands.describe(text="Words in the question or the reply, or their beginnings", **_WHO_AND_WHEN)
async def messages(
    interaction: discord.Interaction, text: str = "", member: discord.User | None = None, days: Days | None = None
) -> None:
    invocation = invocation_of(interaction)
    selection = await _selection(invocation, text, member, "", "", days)
    await invocation.reply(await _page(invocation, _Search(False, selection), ResultPage(PAGE), 1))


async def press_hits(invocation: Invocation, target: str) -> None:
    move, of_calls, from_id, number, *filters = target.split(":")
    message = invocation.interaction.message
    note = await _review_page(invocation, message) if move == "review" and message else ""
    page = ResultPage(PAGE, int(from_id), upwards=move == "newer")
    post = await _page(invocation, _Search.shown_in(message, of_calls == "1", filters), page, int(number))
    await invocation.update(replace(post, content=f"{note}\n{post.content}".strip()))


async def press_numbered_page(invocation: Invocation, target: str) -> None:
    """Handles the paging buttons that release 0.1.0 posted, which carry a page's number."""
    before, number, *filters = target.split(":")
    page = ResultPage(PAGE, int(before), skip=int(number) * PAGE)
    wanted = _Search.shown_in(invocation.interaction.message, True, filters)
    await invocation.update(await _page(invocation, wanted, page, page.skip + 1))


async def _review_page(invocation: Invocation, message: discord.Message) -> str:
    """Marks as reviewed exactly the hits that a message shows, whatever the search would find now."""
    rows = (row.children for row in message.components if isinstance(row, discord.ActionRow))
    ids = [(button.custom_id or "").partition(":") for row in rows for button in row]
    shown = [int(target) for action, _, target in ids if action == "open"]
    refused = await invocation.core.moderation.mark_reviewed(invocation.viewer, shown)
    notes = [Phrase("Marked reviewed: {count}.", {"count": len(shown) - refused})]
    if refused:
        notes.append(Phrase("Left alone, as your own or out of your reach: {count}.", {"count": refused}))
    return " ".join(map(marked_up, notes))


async def _selection(
    invocation: Invocation, text: str, member: discord.User | None, tool: str, status: str, days: int | None
) -> Selection:
    # Cut to what a message can carry to its next page.
    words = fit(" ".join(clean(text).split()), 250, "")
    if tool:
        tool = meant(await tool_names(invocation), tool) or fit(clean(tool).strip(), 300, "")
    return Selection(words, member.id if member else 0, tool, status, days_ago(days))


async def _find(invocation: Invocation, wanted: _Search, page: ResultPage) -> Sequence[Record]:
    audit = invocation.core.audit
    return await (audit.calls if wanted.of_calls else audit.exchanges)(invocation.visibility, wanted.selection, page)


async def _page(invocation: Invocation, wanted: _Search, page: ResultPage, number: int) -> Post:
    """Runs a search and renders one page of its hits. `number` is the number of the page's first hit."""
    found = await _find(invocation, wanted, replace(page, size=PAGE + 1))
    has_more = len(found) > PAGE
    if not (found and (has_more or not page.upwards)) and page.from_id != LAST_ID:  # past either end
        return await _page(invocation, wanted, ResultPage(PAGE), 1)
    if not found:
        return await with_caveat(invocation, Post(marked_up(NOTHING)))
    found = found[-PAGE:] if page.upwards else found[:PAGE]
    number = max(number, 2) if page.upwards else number
    buttons = []
    if number > 1:
        buttons.append(wanted.button(Phrase("Previous"), "newer", found[0].id, max(1, number - PAGE)))
    if has_more:
        buttons.append(wanted.button(Phrase("Next"), "older", found[-1].id, number + len(found)))
    if not all(record.reviewed for record in found):
        buttons.append(
            wanted.button(Phrase("Mark reviewed: all of these"), "review", found[0].id + 1, number, Style.GREEN)
        )
    post = await with_caveat(invocation, hits_post(found, number, wanted.selection.text.split()))
    embed = dict(post.embeds[0])
    if wanted.selection.text:
        embed["author"] = {"name": wanted.selection.text}
    if wanted.selection.tool:
        embed["footer"] = {"text": wanted.selection.tool}
    return replace(post, embeds=(embed,), rows=tuple(filter(None, (*post.rows, tuple(buttons)))))


@app_commands.command(description="Download tool calls as a file", extras=needs(Rank.MODERATOR))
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
    data = bytearray()
    line = call_exports.call_json_line
    if format == "csv":
        data += codecs.BOM_UTF8  # which Excel needs to read UTF-8
        data += call_exports.csv_line(call_exports.CSV_COLUMNS).encode()
        line = call_exports.call_csv_line
    count = 0
    page = ResultPage(_BATCH)
    full = False
    while not full and (batch := await invocation.core.audit.calls(invocation.visibility, selection, page)):
        added = await asyncio.to_thread(_append, data, batch, line)
        count += added
        page = ResultPage(_BATCH, batch[-1].id)
        full = added < len(batch)
    if not count:
        return await invocation.reply(await with_caveat(invocation, Post(marked_up(NOTHING))))
    note = marked_up(Phrase("Tool calls in this file, newest first: {count}.", {"count": count}))
    if full:
        note += " " + marked_up(Phrase("More would not fit in one file: narrow the selection to get older ones."))
    post = Post(note, files=(File(f"tool-calls.{format}", "text/plain", bytes(data)),))
    return await invocation.reply(await with_caveat(invocation, post))


def _append(data: bytearray, records: Sequence[CallRecord], line: Callable[[CallRecord], str]) -> int:
    for count, record in enumerate(records):
        encoded = line(record).encode()
        if len(data) + len(encoded) > MAX_FILE:
            return count
        data += encoded
    return len(records)
