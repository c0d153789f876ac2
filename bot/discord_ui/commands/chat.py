"""Starting a conversation, and picking who answers it."""

import time
from dataclasses import replace
from functools import partial

import discord
from discord import app_commands

from bot.core.policy.access import check_steers
from bot.discord_ui import permissions, places
from bot.discord_ui.commands.choices import chosen_agent, chosen_model, current_choice, offer_agents, offer_models
from bot.discord_ui.delivery.rest import persistently
from bot.discord_ui.delivery.threads import NO_THREADS_HERE, title_for, why_no_thread
from bot.discord_ui.delivery.wire import DiscordError
from bot.discord_ui.invocations import Invocation, invocation_of
from bot.discord_ui.reader import plain_text
from bot.discord_ui.render.posts import Post, fit, inert
from bot.domain.agents import Agent
from bot.domain.errors import Refusal
from bot.domain.history import Message
from bot.store import conversations


@app_commands.command(description="Start a conversation in a new thread")
@app_commands.describe(
    prompt="Your first message",
    agent="Who answers",
    model="Which of the agent's models",
    private="Only you, those you invite and moderators see the thread",
)
@app_commands.autocomplete(agent=offer_agents, model=offer_models)
async def chat(
    interaction: discord.Interaction, prompt: str, agent: str = "", model: str = "", private: bool = False
) -> None:
    invocation = invocation_of(interaction)
    channel = interaction.channel
    core = invocation.core
    actor = invocation.actor
    if places.holds_conversation(channel):
        raise Refusal("Use `/chat` in a text channel, to open a thread. Here you can simply mention me.")
    if not isinstance(channel, discord.TextChannel):
        raise Refusal(NO_THREADS_HERE)
    permission = "create_private_threads" if private else "create_public_threads"
    permissions.check_can_converse(interaction.client, channel.id, permission)
    conversation = await places.new_conversation(core, actor, 0, channel.id)
    chosen = chosen_agent(invocation, agent or conversation.agent)
    usual = conversation.model if chosen.name == conversation.agent else chosen.model
    conversation = replace(
        conversation, agent=chosen.name, model=await chosen_model(invocation, chosen, model) if model else usual
    )
    core.gate.count_turn(actor.member.id, time.time())

    text = plain_text(prompt, channel.guild) or "[a message without text]"
    title = title_for(core.masker.mask(text))
    echo = f"**{inert(actor.member.name)}:** {fit(core.masker.mask(prompt), 1800)}"
    if private:
        thread_id, message_id = await _open_private_thread(invocation, title, echo)
        conversation = replace(conversation, id=thread_id, private=True)
    else:
        message_id = await invocation.announce(echo)
        conversation = replace(conversation, id=message_id, pending_title=title)
    await core.dispatcher.submit(conversation, [Message(message_id, actor.member, text)])
    if private:
        await invocation.reply(f"Your private thread is open: <#{conversation.id}>")


async def _open_private_thread(invocation: Invocation, title: str, echo: str) -> tuple[int, int]:
    rest = invocation.frontend.rest
    try:
        thread_id = await rest.open_thread(invocation.channel_id, title, on=None)  # not repeated: that could open two
        await persistently(partial(rest.add_to_thread, thread_id, invocation.actor.member.id))
        return thread_id, await persistently(partial(rest.send, thread_id, Post(echo), f"t{thread_id}"))
    except DiscordError as failure:
        raise Refusal(why_no_thread(failure, "create_private_threads")) from None


@app_commands.command(description="Pick the agent for this thread, or in a channel, for your new threads")
@app_commands.describe(name="The agent")
@app_commands.autocomplete(name=offer_agents)
async def agent(interaction: discord.Interaction, name: str) -> None:
    invocation = invocation_of(interaction)
    chosen = chosen_agent(invocation, name)
    await _choose(invocation, chosen, chosen.model)


@app_commands.command(description="Pick the model for this thread, or in a channel, for your new threads")
@app_commands.describe(name="The model")
@app_commands.autocomplete(name=offer_models)
async def model(interaction: discord.Interaction, name: str) -> None:
    invocation = invocation_of(interaction)
    current = chosen_agent(invocation, (await current_choice(invocation))[0].name)
    await _choose(invocation, current, await chosen_model(invocation, current, name))


async def _choose(invocation: Invocation, agent: Agent, model: str) -> None:
    db = invocation.core.db
    actor = invocation.actor
    channel = invocation.interaction.channel
    choice = f"**{inert(agent.name, 200)}**" + (f" ({inert(model, 400)})" if model else "")
    if not isinstance(channel, discord.Thread | discord.DMChannel):
        await db.write(conversations.prefer, actor.guild_id, actor.member.id, agent.name, model)
        return await invocation.reply(f"Your new threads will use {choice}.")
    if conversation := await db.read(conversations.get, channel.id):
        check_steers(actor, invocation.rules, conversation)
    conversation = conversation or await places.conversation_for(invocation.core, actor, channel)
    await db.write(conversations.choose, conversation, agent.name, model)
    await invocation.announce(f"This thread now uses {choice}. Its history is kept.")
    return None
