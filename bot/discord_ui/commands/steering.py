"""Stopping, retrying and resetting, by command or by button."""

import time

import discord
from discord import app_commands

from bot.core.live import LiveTurn
from bot.core.policy.access import Rank, check_steers
from bot.discord_ui.commands.choices import chosen_model, offer_models
from bot.discord_ui.invocations import Invocation, invocation_of, needs
from bot.discord_ui.places import check_may_ask
from bot.domain.errors import Refusal
from bot.domain.history import Conversation
from bot.store import conversations, turns


async def conversation_here(invocation: Invocation) -> Conversation:
    conversation = await invocation.core.db.read(conversations.get, invocation.channel_id)
    if conversation is None:
        raise Refusal("There is no conversation here. Use this in a thread where I have answered.")
    return conversation


@app_commands.command(description="Stop the reply that is being written", extras=needs(Rank.MEMBER_OR_MODERATOR))
async def stop(interaction: discord.Interaction) -> None:
    invocation = invocation_of(interaction)
    live = invocation.core.dispatcher.running_in(invocation.channel_id)
    if live is None:
        raise Refusal("No reply is being written here.")
    await _stop(invocation, live)
    await invocation.reply("Stopped.")


async def press_stop(invocation: Invocation, target: str) -> None:
    live = invocation.core.dispatcher.running_in(invocation.channel_id)
    if live is None or live.id != int(target):
        raise Refusal("This reply has already ended.")
    await _stop(invocation, live)
    await invocation.update()


async def _stop(invocation: Invocation, live: LiveTurn) -> None:
    askers = {live.turn.asker.id, *await invocation.core.db.read(turns.askers, live.conversation.id, live.id)}
    if invocation.actor.member.id not in askers and not invocation.rules.moderates(invocation.actor):
        raise Refusal("Only the member who asked, or a moderator, can stop this reply.")
    live.stop()


@app_commands.command(description="Replace the last answer with a new one")
@app_commands.describe(model="Another model, for this answer only")
@app_commands.autocomplete(model=offer_models)
async def retry(interaction: discord.Interaction, model: str = "") -> None:
    invocation = invocation_of(interaction)
    await _retry(invocation, model=model)
    await invocation.reply("Writing the last answer again.")


async def press_retry(invocation: Invocation, target: str) -> None:
    await invocation.update()  # first, since the message is about to be deleted
    await _retry(invocation, turn_id=int(target))


async def _retry(invocation: Invocation, *, turn_id: int = 0, model: str = "") -> None:
    core = invocation.core
    conversation = await conversation_here(invocation)
    check_steers(invocation.actor, invocation.rules, conversation)
    check_may_ask(core, invocation.actor, conversation)
    model = model and await chosen_model(invocation, core.catalog.resolve(conversation.agent, "")[0], model)
    (await core.budgets.standing(invocation.actor.guild_id, invocation.actor.member)).check()  # or the old one is lost
    core.gate.count_turn(invocation.actor.member.id, time.time())
    await core.dispatcher.retry(conversation, invocation.actor.member, turn_id=turn_id, model=model)


@app_commands.command(description="Start afresh in this thread", extras=needs(Rank.MEMBER_OR_MODERATOR))
async def reset(interaction: discord.Interaction) -> None:
    invocation = invocation_of(interaction)
    conversation = await conversation_here(invocation)
    check_steers(invocation.actor, invocation.rules, conversation)
    await invocation.core.eraser.reset(conversation.id)
    await invocation.announce("Starting afresh. The agent no longer sees anything above this message.")
