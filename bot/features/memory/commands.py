"""This module has `/memory`, which shows and changes the caller's own notes in private."""

from collections.abc import Sequence

import discord
from discord import app_commands
from discord.app_commands import Choice, Range

from bot.discord_ui import permissions
from bot.discord_ui.commands.choices import meant, offer
from bot.discord_ui.invocations import Invocation, invocation_of
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import MAX_CONTENT, Post, inert, width
from bot.domain.calls import File
from bot.domain.errors import Refusal
from bot.domain.notes import MAX_NOTE_LENGTH, MAX_NOTES, Note
from bot.domain.phrases import ChannelMention, Phrase
from bot.domain.text import clean, folded
from bot.features.memory.service import Memory

_WHERE_USED = Phrase(
    "Only your own questions bring them, and one from a private place is used only there or in places like it."
)
_NOT_USED = Phrase("No agent here takes notes now, so none of them is used.")
_PLACE_IS_GONE = Phrase("not used: its channel is deleted, or hidden from me. Add it again to use it")


async def _offer_notes(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    invocation = invocation_of(interaction)
    return offer(
        {note.text: "" for note in await invocation.core.features.get(Memory).notes_of(invocation.actor)}, typed
    )


@app_commands.command(name="memory", description="See and change what agents remember of you here")
@app_commands.describe(add="A note to keep", remove="A note to remove, or its number", clear="Remove them all")
@app_commands.autocomplete(remove=_offer_notes)
async def memory_command(
    interaction: discord.Interaction,
    add: Range[str, 1, MAX_NOTE_LENGTH] | None = None,
    remove: str = "",
    clear: bool = False,
) -> None:
    invocation = invocation_of(interaction)
    service = invocation.core.features.get(Memory)
    if clear or remove:
        notes = await service.notes_of(invocation.actor)
        await service.remove(invocation.actor, notes if clear else [_meant(notes, remove)])
        invocation.services.redraws.look_now()
    if add:
        await service.add(invocation.actor, invocation.place, clean(add))
    await invocation.reply(await _listed(invocation, interaction.guild))


def _meant(notes: Sequence[Note], typed: str) -> Note:
    by_text = {note.text: note for note in notes}
    if text := meant(by_text, typed):
        return by_text[text]
    if note := {str(number): note for number, note in enumerate(notes, 1)}.get(typed.strip(" .")):
        return note
    holding = [note for text, note in by_text.items() if folded(typed) in folded(text)]
    if len(holding) != 1 or typed.strip().isdecimal():
        raise Refusal(Phrase("That is not exactly one of your notes. Pick one from the list."))
    return holding[0]


async def _listed(invocation: Invocation, guild: discord.Guild | None) -> Post:
    service = invocation.core.features.get(Memory)
    notes = await service.notes_of(invocation.actor)
    is_on = await service.is_on(invocation.actor.guild_id)
    if not notes:
        is_off = Phrase("You have no notes here. No agent here takes any.")
        return Post(marked_up(Phrase("You have no notes here.") if is_on else is_off))
    not_hidden = await service.notes_of(invocation.actor, with_hidden=False)
    rows = [(n, note.text, _caveat(note, guild, is_hidden=note not in not_hidden)) for n, note in enumerate(notes, 1)]
    heading = marked_up(Phrase("**Your notes here ({count} of {most}):**", {"count": len(notes), "most": MAX_NOTES}))
    lines = [f"{number}. {inert(words, 2000)}{caveat}" for number, words, caveat in rows]
    footer = "-# " + marked_up(_WHERE_USED if is_on else _NOT_USED)
    if width(text := "\n".join([heading, *lines, footer])) <= MAX_CONTENT:
        return Post(text)
    whole = "".join(f"{number}. {words}{caveat}\n" for number, words, caveat in rows)
    return Post(f"{heading}\n{footer}", files=(File("notes.txt", "text/plain", whole.encode()),))


def _caveat(note: Note, guild: discord.Guild | None, *, is_hidden: bool) -> str:
    """Say why a note is not used everywhere. Nothing tells who could read a channel that is gone."""
    if is_hidden:
        return f" ({marked_up(Phrase('not used: a moderator has hidden it'))})"
    if guild is None:
        return ""
    channel = guild.get_channel(note.channel_id)
    if channel is None or permissions.is_hidden(channel):
        return f" ({marked_up(_PLACE_IS_GONE)})"
    only_there = Phrase("used only in {thread}", {"thread": ChannelMention(note.thread_id)})
    return f" ({marked_up(only_there)})" if note.thread_id else ""
