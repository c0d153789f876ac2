"""Implements `/export`, `/forget` and `/server erase`, which download a thread and erase a member's data."""

import asyncio
from typing import Literal

import discord
from discord import app_commands

from bot.core.policy.access import Rank
from bot.core.services import transcripts
from bot.discord_ui.invocations import Invocation, invocation_of, needs
from bot.discord_ui.languages import plain
from bot.discord_ui.render.phrases import in_lines, marked_up
from bot.discord_ui.render.posts import Button, Post, Style
from bot.domain.calls import File
from bot.domain.errors import Refusal
from bot.domain.phrases import Mention, Phrase

MAX_EXPORTED = 20_000  # messages
MAX_FILE = 9_500_000  # bytes; Discord takes 10 MiB
_FORMATS = {
    "markdown": (transcripts.conversation_markdown, "thread.md"),
    "json": (transcripts.conversation_json, "thread.json"),
}
_WHAT_REMAINS = (
    Phrase(
        "**What remains for moderators, for 30 days:** tool calls that are flagged or have an open report, with their "
        "words; who used which tool, where the server keeps a log; marks on exchanges, without the words; token "
        "counts; and the record of reports, suspensions and moderators' actions."
    ),
    Phrase(
        "**What remains for longer:** a suspension while it lasts, the user id with the time of this erasure, "
        "the member's own messages in Discord, and the answers and cards that are posted in the threads."
    ),
)
_WHAT_GOES = Phrase(
    "**Erased now:** messages, files, notes, reminders and schedules, the answers and tool calls that they led to, "
    "summaries that drew on them, their words in a server's knowledge, and their quotes in the moderators' log. In "
    "Discord, I take down my copies of prompts, recordings and notes, and rename the threads that I named after them."
)
_WARNING = Phrase(
    "**Erase what I have stored of you?** This covers every server and direct message, and cannot be undone."
)


@app_commands.command(description="Download this thread, with its tool calls")
@app_commands.describe(format="Markdown to read, or JSON for programs")
async def export(interaction: discord.Interaction, format: Literal["markdown", "json"] = "markdown") -> None:
    invocation = invocation_of(interaction)
    conversation = await invocation.core.conversations.stored_at(invocation.place)
    entries = await invocation.core.history.export(invocation.viewer, conversation, limit=MAX_EXPORTED)
    title = getattr(interaction.channel, "name", None) or plain(Phrase("Conversation"))
    write, name = _FORMATS[format]

    def newest_that_fit() -> tuple[bytes, int]:
        count = len(entries)
        while True:
            data = invocation.core.masker.mask(write(title, entries[len(entries) - count :])).encode()
            if len(data) <= MAX_FILE:
                return data, count
            count = count * 9 * MAX_FILE // (10 * len(data))

    data, count = await asyncio.to_thread(newest_that_fit)
    whole = count == len(entries) and count < MAX_EXPORTED
    in_part = Phrase("This thread is very long, so here are its newest {count} entries.", {"count": count})
    text = marked_up(Phrase("Here is this thread.") if whole else in_part)
    await invocation.reply(Post(text, files=(File(name, "text/plain", data),)))


@app_commands.command(description="Erase your messages and what they led to", extras=needs(Rank.ANYONE))
async def forget(interaction: discord.Interaction) -> None:
    erase = Button(Phrase("Erase"), "erase", interaction.user.id, Style.RED)
    await invocation_of(interaction).reply(Post(in_lines(_WARNING, _WHAT_GOES, *_WHAT_REMAINS), rows=((erase,),)))


async def press_erase(invocation: Invocation, target: str) -> None:
    if int(target) != invocation.actor.member.id:
        raise Refusal(Phrase("That button is someone else's. Use `/forget` for your own data."))
    await invocation.core.eraser.forget(invocation.actor.member.id)
    await invocation.update(Post(in_lines(Phrase("**Your data is erased.**"), *_WHAT_REMAINS)))


@app_commands.command(description="Erase a member's data in this server", extras=needs(Rank.MANAGER))
@app_commands.describe(member="For one who has left, paste their user id")
async def erase(interaction: discord.Interaction, member: discord.User) -> None:
    question = Phrase("**Erase what I have stored of {member} in this server?** It cannot be undone.")
    text = in_lines(question.with_values(member=Mention(member.id)), _WHAT_GOES, *_WHAT_REMAINS)
    button = Button(Phrase("Erase"), "purge", member.id, Style.RED)
    await invocation_of(interaction).reply(Post(text, rows=((button,),)))


async def press_erase_member(invocation: Invocation, target: str) -> None:
    await invocation.core.eraser.erase_member(invocation.actor, int(target))
    done = Phrase("**The data of {member} in this server is erased.**", {"member": Mention(int(target))})
    await invocation.update(Post(in_lines(done, *_WHAT_REMAINS)))
