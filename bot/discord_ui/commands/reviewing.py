"""Handles the buttons of tool cards and log entries, and implements the Report message command."""

from dataclasses import replace

import discord
from discord import app_commands

from bot.core.policy.access import Rank
from bot.discord_ui.forms import form
from bot.discord_ui.invocations import IN_SERVERS, Invocation, invocation_of, needs
from bot.discord_ui.render.cards import report_button
from bot.discord_ui.render.details import details_post, with_exchanges_before
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.records import entry_post
from bot.domain.errors import Refusal
from bot.domain.phrases import Phrase
from bot.domain.records import MAX_NOTE, Action, CallRecord, Record

NOTE_LABEL = Phrase("Note for the other moderators")


async def _report(interaction: discord.Interaction, message: discord.Message) -> None:
    invocation = invocation_of(interaction)
    turn_id = await invocation.core.moderation.reply_shown_in(message.id)
    await invocation.ask(
        form(Phrase("Report this reply"), f"reported:{turn_id}", Phrase("Reason, for the moderators"), MAX_NOTE)
    )


report = app_commands.ContextMenu(
    name="Report", callback=_report, allowed_contexts=IN_SERVERS, extras=needs(Rank.MEMBER_OR_MODERATOR)
)


async def submit_report(invocation: Invocation, target: str) -> None:
    await invocation.core.moderation.report_reply(invocation.actor, int(target), Action.REPORT, invocation.typed)
    await _thank(invocation, Phrase("Thank you. This reply has been reported to the moderators."))


async def press_report(invocation: Invocation, target: str) -> None:
    if not invocation.interaction.guild_id:
        raise Refusal(Phrase("Direct messages have no moderators to report to. Tell the bot's owner."))
    await invocation.core.moderation.report_call(invocation.actor, int(target))
    await _thank(invocation, Phrase("Thank you. This tool call has been reported to the moderators."))


async def _thank(invocation: Invocation, thanks: Phrase) -> None:
    text = marked_up(thanks)
    if not invocation.rules.log_channel_id:
        text += " " + marked_up(Phrase("They have no log channel, so tell one of them to look for it."))
    await invocation.reply(text)


async def press_details(invocation: Invocation, target: str) -> None:
    moderation = invocation.core.moderation
    record = await moderation.details(invocation.viewer, int(target))
    post = details_post(record)
    if invocation.rules.moderates(invocation.actor):
        post = with_exchanges_before(post, await moderation.exchanges_before(invocation.viewer, record))
    elif isinstance(record, CallRecord) and record.awaits(invocation.actor.member.id):
        post = replace(post, verbatim=True)
    if "values" in (invocation.interaction.data or {}):  # picked from a menu, whose message has no Report button
        post = replace(post, rows=((report_button(record.id),),))
    await invocation.reply(post)


async def press_open(invocation: Invocation, target: str) -> None:
    await invocation.reply(entry_post(await invocation.core.moderation.open(invocation.viewer, int(target))))


async def press_flag(invocation: Invocation, target: str) -> None:
    await invocation.core.moderation.open(invocation.viewer, int(target))
    await invocation.ask(form(Phrase("Flag this"), f"note:{target}", NOTE_LABEL, MAX_NOTE))


async def press_refuse(invocation: Invocation, target: str) -> None:
    await invocation.core.moderation.open(invocation.viewer, int(target))
    await invocation.ask(
        form(Phrase("Refuse this call"), f"deny:{target}", Phrase("Reason, for the agent and the thread"), MAX_NOTE)
    )


async def decide(invocation: Invocation, target: str, *, action: Action) -> None:
    moderation = invocation.core.moderation
    await moderation.decide(invocation.viewer, int(target), action, invocation.typed)
    if invocation.rules.moderates(invocation.actor):
        await _show_change(invocation, await moderation.open(invocation.viewer, int(target)))
    else:  # a member has decided on their own call, and the turn's writer updates its card
        await invocation.update()


async def review(invocation: Invocation, target: str, *, action: Action) -> None:
    record = await invocation.core.moderation.review(invocation.viewer, int(target), action, invocation.typed)
    await _show_change(invocation, record)
    if action in (Action.HIDE, Action.UNHIDE) and (why_not := await redraw(invocation, record)):
        await invocation.reply(why_not)


async def redraw(invocation: Invocation, record: Record) -> str:
    """Carry Hide or Unhide out in the thread. Returns why that has to wait, if it does."""
    failure = await invocation.services.redraws.redraw(record)
    if failure is None:
        return ""
    when = Phrase("I try again when that thread changes, as by being unlocked.")
    told = Phrase("That is recorded, but Discord will not let me change the message yet ({error}). {when}")
    return marked_up(
        told.with_values(error=failure.phrase, when=Phrase("I keep trying.") if failure.transient else when)
    )


async def _show_change(invocation: Invocation, record: Record) -> None:
    """Acknowledges a click, and redraws its message if that is ephemeral.

    Cards and log entries are redrawn elsewhere.
    """
    message = invocation.interaction.message
    await invocation.update(entry_post(record) if message and message.flags.ephemeral else None)
