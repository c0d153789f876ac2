"""Implements `/audit review`: one ephemeral message that takes a moderator through the review queue, item by item."""

from collections.abc import Awaitable, Callable
from functools import partial

import discord
from discord import app_commands

from bot.core.policy.access import Rank
from bot.core.services.moderation import Gone
from bot.core.services.review_queue import Position
from bot.discord_ui.commands import drafts, reviewing
from bot.discord_ui.commands.searches import with_caveat
from bot.discord_ui.delivery.failures import DiscordError
from bot.discord_ui.delivery.log_channel import may_quote
from bot.discord_ui.feature import DiscordFeature
from bot.discord_ui.forms import form
from bot.discord_ui.invocations import Invocation, invocation_of, needs
from bot.discord_ui.people import actor_of
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import Button, Post
from bot.discord_ui.render.queue import Spot, queue_post
from bot.domain.members import Member
from bot.domain.phrases import Mention, Phrase, plural
from bot.domain.records import MAX_NOTE, Action, QueueKind
from bot.domain.rules import Actor

SUSPENSION_HOURS = 24
_SENT = Phrase("The last one is sent.")

Step = Callable[[Invocation, int], Awaitable[str]]  # returns what the moderator is told of it


@app_commands.command(description="Go through what awaits review, reports first", extras=needs(Rank.MODERATOR))
@app_commands.describe(kind="Only the items of this kind")
@app_commands.choices(kind=[app_commands.Choice(name=kind.value, value=kind.value) for kind in QueueKind])
async def review(interaction: discord.Interaction, kind: str = "") -> None:
    invocation = invocation_of(interaction)
    position = await invocation.core.review_queue.begin(invocation.viewer, QueueKind(kind) if kind else None)
    await invocation.reply(await with_caveat(invocation, _post(invocation, position)))


async def press(invocation: Invocation, target: str) -> None:
    name, _, rest = target.partition(":")
    spot = Spot.parse(rest)
    queue = invocation.core.review_queue
    viewer = invocation.viewer
    match name:
        case "again":
            await _show(invocation, await queue.begin(viewer, spot.kind))
        case "skip":
            await _show(invocation, await queue.skip(viewer, spot.subject_id, spot.kind))
        case "back":
            await _show(invocation, await queue.back(viewer, spot.kind))
        case "next":
            await move_on(invocation, spot)
        case "clear":
            cleared = await queue.clear_routine_calls(viewer)
            outcome = plural("{count} routine call is cleared.", "{count} routine calls are cleared.", cleared)
            await _show(invocation, await queue.next(viewer, spot.kind), marked_up(outcome))
        case "edit":
            await drafts.open_form(invocation, spot.subject_id, f"queue:edited:{spot}")
        case "edited":
            if await drafts.send_as_edited(invocation, spot.subject_id):
                await move_on(invocation, spot, marked_up(_SENT))
        case _ if name in _FORMS:
            title, label, next_step = _FORMS[name]
            await invocation.ask(form(title, f"queue:{next_step}:{spot}", label, MAX_NOTE))
        case _:
            await move_on(invocation, spot, await _deal_with(invocation, spot.subject_id, _STEPS[name]))


async def move_on(invocation: Invocation, spot: Spot, outcome: str = "") -> None:
    """Replace the item whose button was pressed with the next one, under a line that says what has happened."""
    position = await invocation.core.review_queue.next(invocation.viewer, spot.kind, after=spot.subject_id)
    await _show(invocation, position, outcome)


async def _show(invocation: Invocation, position: Position, outcome: str = "") -> None:
    await invocation.update(_post(invocation, position, outcome))


def _post(invocation: Invocation, position: Position, outcome: str = "") -> Post:
    of_features: list[Button] = []
    for feature in invocation.core.features:
        if position.item and isinstance(feature, DiscordFeature):
            of_features += feature.queue_buttons(position.item, str(Spot(position.item.id, position.kind)))
    return queue_post(position, outcome, of_features)


async def _deal_with(invocation: Invocation, subject_id: int, step: Step) -> str:
    try:
        outcome = await step(invocation, subject_id)
        if step not in (_send, _discard):  # a draft that holds a watched text still has to be reviewed
            await invocation.core.moderation.mark_reviewed(invocation.viewer, [subject_id])
    except Gone as gone:
        return marked_up(gone.phrase)
    return outcome


async def _send(invocation: Invocation, subject_id: int) -> str:
    await invocation.core.drafts.send(invocation.viewer, subject_id)
    return marked_up(_SENT)


async def _discard(invocation: Invocation, subject_id: int) -> str:
    await invocation.core.drafts.discard(invocation.viewer, subject_id)
    return marked_up(Phrase("The last one is discarded."))


async def _mark_reviewed(invocation: Invocation, subject_id: int) -> str:
    moderation = invocation.core.moderation
    if (await moderation.open(invocation.viewer, subject_id)).reviewed:
        return marked_up(Phrase("The last one had already been reviewed."))
    await moderation.review(invocation.viewer, subject_id, Action.REVIEW)
    return ""


async def _flag(invocation: Invocation, subject_id: int) -> str:
    await invocation.core.moderation.review(invocation.viewer, subject_id, Action.FLAG, invocation.typed)
    return marked_up(Phrase("The last one is flagged."))


async def _hide(invocation: Invocation, subject_id: int) -> str:
    record = await invocation.core.moderation.review(invocation.viewer, subject_id, Action.HIDE)
    return await reviewing.redraw(invocation, record) or marked_up(Phrase("The last one is hidden."))


async def _unhide(invocation: Invocation, subject_id: int) -> str:
    record = await invocation.core.moderation.review(invocation.viewer, subject_id, Action.UNHIDE)
    return await reviewing.redraw(invocation, record) or marked_up(Phrase("The last one is shown again."))


async def _suspend(invocation: Invocation, subject_id: int) -> str:
    """Suspends the item's member. Where the log may not quote the item, the reason becomes a note on the item."""
    record = await invocation.core.moderation.open(invocation.viewer, subject_id)
    member_id = record.member_id
    suspensions = invocation.core.suspensions
    if any(other.member_id == member_id for other in await suspensions.in_force(invocation.actor.guild_id)):
        return marked_up(Phrase("{member} is already suspended.", {"member": Mention(member_id)}))
    target = await _as_they_are_now(invocation, member_id)
    log_channel_id = invocation.rules.log_channel_id
    is_withheld = log_channel_id and not may_quote(invocation.interaction.client, record, log_channel_id)
    reason = "" if is_withheld else invocation.typed
    await suspensions.suspend(invocation.actor, target, hours=SUSPENSION_HOURS, reason=reason)
    if is_withheld:
        await invocation.core.moderation.review(invocation.viewer, subject_id, Action.REVIEW, invocation.typed)
    done = Phrase("{member} is suspended for {hours} hours.", {"member": Mention(member_id), "hours": SUSPENSION_HOURS})
    return marked_up(done)


async def _as_they_are_now(invocation: Invocation, member_id: int) -> Actor:
    guild = invocation.member.guild
    try:
        return actor_of(await invocation.services.rest.read(partial(guild.fetch_member, member_id)), guild.id, None)
    except DiscordError as failure:
        if failure.status != 404:
            raise
        return Actor(Member(member_id, ""), guild.id, server_owner_id=guild.owner_id or 0)  # who has left


_STEPS: dict[str, Step] = {
    "review": _mark_reviewed,
    "flagged": _flag,
    "hide": _hide,
    "unhide": _unhide,
    "suspended": _suspend,
    "send": _send,
    "discard": _discard,
}
_FORMS = {
    "flag": (Phrase("Flag this"), reviewing.NOTE_LABEL, "flagged"),
    "suspend": (
        Phrase("Suspend this member for {hours} hours", {"hours": SUSPENSION_HOURS}),
        Phrase("Reason, for the other moderators"),
        "suspended",
    ),
}
