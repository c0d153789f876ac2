"""Implements `/audit review`: one ephemeral message that takes a moderator through the review queue, item by item."""

from collections.abc import Awaitable, Callable
from functools import partial

import discord
from discord import app_commands

from bot.core.policy.access import Rank
from bot.core.services.moderation import Gone
from bot.core.services.review_queue import MOST_COUNTED, Position
from bot.discord_ui.commands import reviewing
from bot.discord_ui.commands.searches import with_caveat
from bot.discord_ui.delivery.failures import DiscordError
from bot.discord_ui.delivery.log_channel import may_quote
from bot.discord_ui.forms import form
from bot.discord_ui.invocations import Invocation, invocation_of, needs
from bot.discord_ui.people import actor_of
from bot.discord_ui.render.posts import Button, Post, Style
from bot.discord_ui.render.records import record_embed
from bot.domain.history import Member
from bot.domain.records import MAX_NOTE, Action, CallRecord, Record
from bot.domain.rules import Actor

SUSPENSION_HOURS = 24

Step = Callable[[Invocation, int], Awaitable[str]]  # returns what the moderator is told of it


@app_commands.command(description="Go through what awaits review, reports first", extras=needs(Rank.MODERATOR))
async def review(interaction: discord.Interaction) -> None:
    invocation = invocation_of(interaction)
    position = await invocation.core.review_queue.begin(invocation.viewer)
    await invocation.reply(await with_caveat(invocation, _post(position, "")))


async def press(invocation: Invocation, target: str) -> None:
    name, _, item = target.partition(":")
    subject_id = int(item)
    queue = invocation.core.review_queue
    if name in _FORMS:
        title, label, next_step = _FORMS[name]
        return await invocation.ask(form(title, f"queue:{next_step}:{subject_id}", label, MAX_NOTE))
    if name == "again":
        return await invocation.update(_post(await queue.begin(invocation.viewer), ""))
    if name == "skip":
        return await invocation.update(_post(await queue.skip(invocation.viewer, subject_id), ""))
    try:
        outcome = await _STEPS[name](invocation, subject_id)
        await invocation.core.moderation.mark_reviewed(invocation.viewer, [subject_id])
    except Gone as gone:
        outcome = str(gone)
    return await invocation.update(_post(await queue.next(invocation.viewer), outcome))


async def _mark_reviewed(invocation: Invocation, subject_id: int) -> str:
    moderation = invocation.core.moderation
    if (await moderation.open(invocation.viewer, subject_id)).reviewed:
        return "The last one had already been reviewed."
    await moderation.review(invocation.viewer, subject_id, Action.REVIEW)
    return ""


async def _flag(invocation: Invocation, subject_id: int) -> str:
    await invocation.core.moderation.review(invocation.viewer, subject_id, Action.FLAG, invocation.typed)
    return "The last one is flagged."


async def _hide(invocation: Invocation, subject_id: int) -> str:
    record = await invocation.core.moderation.review(invocation.viewer, subject_id, Action.HIDE)
    return await reviewing.redraw(invocation, record) or "The last one is hidden."


async def _suspend(invocation: Invocation, subject_id: int) -> str:
    """Suspends the item's member. Where the log may not quote the item, the reason becomes a note on the item."""
    record = await invocation.core.moderation.open(invocation.viewer, subject_id)
    member_id = record.member_id
    suspensions = invocation.core.suspensions
    if any(other.member_id == member_id for other in await suspensions.in_force(invocation.actor.guild_id)):
        return f"<@{member_id}> is already suspended."
    target = await _as_they_are_now(invocation, member_id)
    log_channel_id = invocation.rules.log_channel_id
    is_withheld = log_channel_id and not may_quote(invocation.interaction.client, record, log_channel_id)
    reason = "" if is_withheld else invocation.typed
    await suspensions.suspend(invocation.actor, target, hours=SUSPENSION_HOURS, reason=reason)
    if is_withheld:
        await invocation.core.moderation.review(invocation.viewer, subject_id, Action.REVIEW, invocation.typed)
    return f"<@{member_id}> is suspended for {SUSPENSION_HOURS} hours."


async def _as_they_are_now(invocation: Invocation, member_id: int) -> Actor:
    guild = invocation.member.guild
    try:
        return actor_of(await invocation.services.rest.read(partial(guild.fetch_member, member_id)), guild.id, None)
    except DiscordError as failure:
        if failure.status != 404:
            raise
        return Actor(Member(member_id, ""), guild.id, server_owner_id=guild.owner_id or 0)  # who has left


def _post(position: Position, outcome: str) -> Post:
    item = position.item
    if item is None:
        return _ending(position, outcome)
    left = f"{position.left:,}{'+' if position.left >= MOST_COUNTED else ''}"
    facts = [f"**{left} left**", _why(item), f"{position.skipped:,} skipped" if position.skipped else ""]
    lines = [outcome and f"-# {outcome}", " · ".join(filter(None, facts))]
    if position.held_by:
        lines.append(f"<@{position.held_by}> has this one open too.")
    steps = [("Mark reviewed", "review", Style.GREEN), ("Flag", "flag", Style.GREY)]
    steps += [] if item.hidden else [("Hide", "hide", Style.GREY)]
    steps += [("Suspend", "suspend", Style.RED)] if item.member_id else []
    steps.append(("Skip", "skip", Style.GREY))
    buttons = tuple(Button(label, "queue", f"{step}:{item.id}", style) for label, step, style in steps)
    rows = (buttons, (Button("Details", "inspect", item.id),))
    return Post("\n".join(filter(None, lines)), (record_embed(item),), rows)


def _why(item: Record) -> str:
    if item.has_open_report:
        return "reported" if any(review.action is Action.REPORT for review in item.reviews) else "disliked"
    if item.flagged:
        return "flagged"
    if isinstance(item, CallRecord):
        return item.call.state if item.call.state in ("failed", "denied") else ""
    return "watched"


def _ending(position: Position, outcome: str) -> Post:
    lines = [outcome and f"-# {outcome}", "✅ **Nothing is left to review.**"]
    rows: tuple[tuple[Button, ...], ...] = ()
    if position.skipped:
        lines[-1] = f"**{position.skipped:,} left**, which you have passed over."
        rows = ((Button("Start again", "queue", "again:0", Style.BLUE),),)
    if position.own:
        lines.append(f"Your own, which another moderator has to review: {position.own:,}.")
    return Post("\n".join(filter(None, lines)), rows=rows)


_STEPS: dict[str, Step] = {"review": _mark_reviewed, "flagged": _flag, "hide": _hide, "suspended": _suspend}
_FORMS = {
    "flag": ("Flag this", reviewing.NOTE_LABEL, "flagged"),
    "suspend": (f"Suspend this member for {SUSPENSION_HOURS} hours", "Reason, for the other moderators", "suspended"),
}
