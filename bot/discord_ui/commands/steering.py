"""Stopping, retrying and resetting, by command or by button."""

import time

import discord
from discord import app_commands

from bot.core.access import Rank, check_steers
from bot.core.live import LiveTurn
from bot.discord_ui.commands.choices import chosen_model, offer_models
from bot.discord_ui.places import check_may_ask
from bot.discord_ui.visits import Visit, needs, visit_of
from bot.domain.errors import Refusal
from bot.domain.history import Conversation
from bot.store import conversations, turns


async def conversation_here(visit: Visit) -> Conversation:
    conversation = await visit.core.db.read(conversations.get, visit.channel_id)
    if conversation is None:
        raise Refusal("There is no conversation here. Use this in a thread where I have answered.")
    return conversation


@app_commands.command(description="Stop the reply that is being written", extras=needs(Rank.MEMBER_OR_MODERATOR))
async def stop(interaction: discord.Interaction) -> None:
    visit = visit_of(interaction)
    live = visit.core.dispatcher.running_in(visit.channel_id)
    if live is None:
        raise Refusal("No reply is being written here.")
    await _stop(visit, live)
    await visit.reply("Stopped.")


async def press_stop(visit: Visit, target: str) -> None:
    live = visit.core.dispatcher.running_in(visit.channel_id)
    if live is None or live.id != int(target):
        raise Refusal("This reply has already ended.")
    await _stop(visit, live)
    await visit.update()


async def _stop(visit: Visit, live: LiveTurn) -> None:
    askers = {live.turn.asker.id, *await visit.core.db.read(turns.askers, live.conversation.id, live.id)}
    if visit.actor.member.id not in askers and not visit.rules.moderates(visit.actor):
        raise Refusal("Only the member who asked, or a moderator, can stop this reply.")
    live.stop()


@app_commands.command(description="Replace the last answer with a new one")
@app_commands.describe(model="Another model, for this answer only")
@app_commands.autocomplete(model=offer_models)
async def retry(interaction: discord.Interaction, model: str = "") -> None:
    visit = visit_of(interaction)
    await _retry(visit, model=model)
    await visit.reply("Writing the last answer again.")


async def press_retry(visit: Visit, target: str) -> None:
    await visit.update()  # first, since the message is about to be deleted
    await _retry(visit, turn_id=int(target))


async def _retry(visit: Visit, *, turn_id: int = 0, model: str = "") -> None:
    core, conversation = visit.core, await conversation_here(visit)
    check_steers(visit.actor, visit.rules, conversation)
    check_may_ask(core, visit.actor, conversation)
    model = model and await chosen_model(visit, core.catalog.resolve(conversation.agent, "")[0], model)
    (await core.budgets.standing(visit.actor.guild_id, visit.actor.member)).check()  # or the old one is lost
    core.gate.count_turn(visit.actor.member.id, time.time())
    await core.dispatcher.retry(conversation, visit.actor.member, turn_id=turn_id, model=model)


@app_commands.command(description="Start afresh in this thread", extras=needs(Rank.MEMBER_OR_MODERATOR))
async def reset(interaction: discord.Interaction) -> None:
    visit = visit_of(interaction)
    conversation = await conversation_here(visit)
    check_steers(visit.actor, visit.rules, conversation)
    await visit.core.eraser.reset(conversation.id)
    await visit.announce("Starting afresh. The agent no longer sees anything above this message.")
