"""Implements `/stop`, `/retry`, `/reset` and `/quiet`, and the Stop, Retry and Continue buttons."""

import discord
from discord import app_commands

from bot.core.policy.access import Rank
from bot.discord_ui.commands.choices import offer_models, typed_pick
from bot.discord_ui.invocations import Invocation, invocation_of, needs
from bot.domain.history import GO_ON, Message
from bot.domain.phrases import Mention, Phrase


@app_commands.command(description="Stop the reply that is being written", extras=needs(Rank.MEMBER_OR_MODERATOR))
async def stop(interaction: discord.Interaction) -> None:
    invocation = invocation_of(interaction)
    await invocation.core.controls.stop(invocation.actor, invocation.place)
    await invocation.reply(Phrase("Stopped."))


async def press_stop(invocation: Invocation, target: str) -> None:
    await invocation.core.controls.stop(invocation.actor, invocation.place, turn_id=int(target))
    await invocation.update()


@app_commands.command(description="Replace the last answer with a new one")
@app_commands.describe(model="Another model, for this answer only")
@app_commands.autocomplete(model=offer_models)
async def retry(interaction: discord.Interaction, model: str = "") -> None:
    invocation = invocation_of(interaction)
    pick = await typed_pick(invocation, model=model)
    await invocation.core.controls.retry(invocation.actor, invocation.place, model=pick.model)
    await invocation.reply(Phrase("Writing the last answer again."))


async def press_retry(invocation: Invocation, target: str) -> None:
    await invocation.update()  # first, since the message is about to be deleted
    await invocation.core.controls.retry(invocation.actor, invocation.place, turn_id=int(target))


async def press_continue(invocation: Invocation, target: str) -> None:
    member = invocation.actor.member
    async with invocation.core.controls.continuing(invocation.actor, invocation.place, int(target)) as admission:
        post_id = await invocation.announce(Phrase("-# {member} asked me to go on.", {"member": Mention(member.id)}))
        await invocation.core.conversations.submit(admission, [Message(post_id, member, GO_ON)])


@app_commands.command(description="Start afresh in this thread", extras=needs(Rank.MEMBER_OR_MODERATOR))
async def reset(interaction: discord.Interaction) -> None:
    invocation = invocation_of(interaction)
    await invocation.core.controls.reset(invocation.actor, invocation.place)
    await invocation.announce(Phrase("Starting afresh. The agent no longer sees anything above this message."))


@app_commands.command(description="Answer only mentions in this thread", extras=needs(Rank.MEMBER_OR_MODERATOR))
@app_commands.guild_only()
async def quiet(interaction: discord.Interaction) -> None:
    invocation = invocation_of(interaction)
    await invocation.core.controls.quiet(invocation.actor, invocation.place)
    told = Phrase("The agent keeps reading along here, and answers only when mentioned, until `/resume`.")
    await invocation.announce(told)
