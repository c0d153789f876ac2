"""This module has the message command Correct answer, the queue's Correct button, and their form."""

import asyncio
from collections.abc import Sequence

import discord
from discord import app_commands

from bot.core.policy.access import Rank
from bot.discord_ui.commands import queue
from bot.discord_ui.forms import typed_into
from bot.discord_ui.invocations import IN_SERVERS, Invocation, invocation_of, needs
from bot.discord_ui.languages import plain
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import Button, Post
from bot.discord_ui.render.queue import Spot
from bot.domain.calls import File
from bot.domain.corrections import MAX_ANSWER, MAX_QUESTION, Correction
from bot.domain.errors import Refusal
from bot.domain.phrases import Phrase
from bot.domain.records import Record
from bot.domain.text import clean
from bot.features.knowledge.corrections.service import Corrections, Entries, can_be_corrected
from bot.features.knowledge.discord_ui.correction_posts import CorrectionPosts

_POSTING_SECONDS = 8  # for which staff wait to hear that the post is out


async def _correct_answer(interaction: discord.Interaction, message: discord.Message) -> None:
    invocation = invocation_of(interaction)
    turn_id = await _corrections(invocation).turn_shown_in(message.id)
    await open_form(invocation, str(Spot(turn_id)))


# It is listed for everyone, since helpers need not hold any of Discord's permissions.
correct_answer = app_commands.ContextMenu(
    name="Correct answer", callback=_correct_answer, allowed_contexts=IN_SERVERS, extras=needs(Rank.MEMBER_OR_HELPER)
)


def queue_buttons(item: Record, target: str) -> Sequence[Button]:
    return [Button(Phrase("Correct"), "correct", target)] if can_be_corrected(item) else []


async def open_form(invocation: Invocation, target: str) -> None:
    entries = await _corrections(invocation).begin(invocation.viewer, Spot.parse(target).subject_id)
    form = discord.ui.Modal(
        title=plain(Phrase("Correct this answer")), custom_id=f"corrected:{entries.checksum}:{target}"
    )
    answer = _form_field(Phrase("The right answer"), entries.answer, MAX_ANSWER, required=True)
    answer.description = plain(Phrase("It is posted under your name, and agents answer from it."))
    question = _form_field(Phrase("The question"), entries.question, MAX_QUESTION, required=False)
    question.description = plain(Phrase("Questions like this one get your answer. Take out what is personal."))
    await invocation.ask(form.add_item(answer).add_item(question))


def _form_field(label: Phrase, text: str, limit: int, *, required: bool) -> discord.ui.Label[discord.ui.Modal]:
    field = discord.ui.TextInput[discord.ui.Modal](
        style=discord.TextStyle.paragraph, required=required, max_length=limit, default=text[:limit] or None
    )
    return discord.ui.Label(text=plain(label), component=field)


async def submit_form(invocation: Invocation, target: str) -> None:
    checksum, _, rest = target.partition(":")
    spot = Spot.parse(rest)
    answer, question = map(clean, typed_into(invocation.interaction))
    names = {channel.id: channel.name for channel in invocation.member.guild.channels}
    try:
        correction = await _corrections(invocation).correct(
            invocation.viewer, spot.subject_id, Entries(answer, question, int(checksum)), names
        )
    except Refusal as refusal:
        if not answer.strip():
            raise
        told = Phrase("{why} What you wrote is attached.", {"why": refusal.phrase})
        typed = File("answer.md", "text/markdown", answer.encode())
        return await invocation.reply(Post(marked_up(told), files=(typed,), verbatim=True))
    outcome = marked_up(await _post(invocation, correction))
    if invocation.interaction.message is None:  # the form came from the message command, and not from the queue
        return await invocation.reply(outcome)
    await invocation.core.moderation.mark_reviewed(invocation.viewer, [spot.subject_id])
    return await queue.move_on(invocation, spot, outcome)


async def _post(invocation: Invocation, correction: Correction) -> Phrase:
    """Have a correction posted, and return what its author is told."""
    posting = invocation.core.features.get(CorrectionPosts).start(correction)
    await asyncio.wait([posting], timeout=_POSTING_SECONDS)
    if not posting.done():
        posted = Phrase("I will post the correction as soon as Discord lets me.")
    elif refusal := posting.result():
        posted = Phrase("Discord would not let me post the correction there ({why}).", {"why": str(refusal)})
    else:
        posted = Phrase("The correction is posted.")
    if not correction.source_id:
        return Phrase("{posted} The agent uses it only in that thread, which is private.", {"posted": posted})
    return Phrase("{posted} Agents now get it first for questions like this one.", {"posted": posted})


async def press_withdraw(invocation: Invocation, target: str) -> None:
    await _corrections(invocation).withdraw(invocation.actor, int(target))
    await invocation.reply(Phrase("The correction is withdrawn, from this thread and from the knowledge."))
    invocation.services.redraws.look_now()


def _corrections(invocation: Invocation) -> Corrections:
    return invocation.core.features.get(Corrections)
