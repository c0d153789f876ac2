"""`/memory`: one's own notes, in private."""

from collections.abc import Sequence

import discord
from discord import app_commands
from discord.app_commands import Choice, Range

from bot.discord_ui.commands.choices import meant, offer
from bot.discord_ui.invocations import Invocation, invocation_of
from bot.discord_ui.render.posts import MAX_CONTENT, Post, inert, width
from bot.domain.calls import File
from bot.domain.errors import Refusal
from bot.domain.notes import MAX_NOTE_LENGTH, MAX_NOTES, Note
from bot.domain.text import clean, folded


async def _offer_notes(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    invocation = invocation_of(interaction)
    return offer({note.text: "" for note in await invocation.core.memory.notes_of(invocation.actor)}, typed)


@app_commands.command(description="See and change what agents remember of you here")
@app_commands.describe(add="A note to keep", remove="A note to remove, or its number", clear="Remove them all")
@app_commands.autocomplete(remove=_offer_notes)
async def memory(
    interaction: discord.Interaction,
    add: Range[str, 1, MAX_NOTE_LENGTH] | None = None,
    remove: str = "",
    clear: bool = False,
) -> None:
    invocation = invocation_of(interaction)
    service = invocation.core.memory
    if clear or remove:
        notes = await service.notes_of(invocation.actor)
        await service.remove(invocation.actor, notes if clear else [_meant(notes, remove)])
        invocation.frontend.redraws.look_now()
    if add:
        await service.add(invocation.actor, invocation.place, clean(add))
    await invocation.reply(await _listed(invocation))


def _meant(notes: Sequence[Note], typed: str) -> Note:
    by_text = {note.text: note for note in notes}
    if text := meant(by_text, typed):
        return by_text[text]
    if note := {str(number): note for number, note in enumerate(notes, 1)}.get(typed.strip(" .")):
        return note
    holding = [note for text, note in by_text.items() if folded(typed) in folded(text)]
    if len(holding) != 1 or typed.strip().isdecimal():
        raise Refusal("That is not exactly one of your notes. Pick one from the list.")
    return holding[0]


async def _listed(invocation: Invocation) -> Post:
    notes = await invocation.core.memory.notes_of(invocation.actor)
    if not notes:
        is_on = await invocation.core.memory.is_on(invocation.actor.guild_id)
        return Post("You have no notes here." + ("" if is_on else " No agent here takes any."))
    heading = f"**Your notes here ({len(notes)} of {MAX_NOTES}):**"
    lines = [f"{number}. {inert(note.text, 2000)}" for number, note in enumerate(notes, 1)]
    footer = (
        "-# Only your own questions bring them, and one from a private place is used only there or in places like it."
    )
    if width(text := "\n".join([heading, *lines, footer])) <= MAX_CONTENT:
        return Post(text)
    whole = "".join(f"{number}. {note.text}\n" for number, note in enumerate(notes, 1))
    return Post(f"{heading}\n{footer}", files=(File("notes.txt", "text/plain", whole.encode()),))
