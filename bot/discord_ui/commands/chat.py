"""Implements `/chat`, `/agent` and `/model`, which start a conversation and pick who answers it."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial

import discord
from discord import app_commands

from bot.discord_ui import permissions
from bot.discord_ui.commands.choices import menus, offer_agents, offer_models, open_agents, typed_pick
from bot.discord_ui.delivery.failures import DiscordError, persistently
from bot.discord_ui.delivery.threads import why_no_thread
from bot.discord_ui.inbound.fetching import patiently
from bot.discord_ui.inbound.links import Links
from bot.discord_ui.inbound.message_text import NO_TEXT
from bot.discord_ui.inbound.titles import title_for
from bot.discord_ui.invocations import PATIENCE, Invocation, invocation_of
from bot.discord_ui.languages import plain, speaking
from bot.discord_ui.places import place_to_answer_in
from bot.discord_ui.render.echoes import echo_of
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import MAX_CONTENT, Post, inert, width
from bot.domain import clock
from bot.domain.errors import Refusal
from bot.domain.history import Message
from bot.domain.phrases import ChannelMention, Markup, Name, Phrase
from bot.domain.places import Intent, Pick, PlaceKind

_NAMES_SECONDS = 0.5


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
    core = invocation.core
    actor = invocation.actor
    permission = "create_private_threads" if private else "create_public_threads"
    place = place_to_answer_in(invocation.channel, permission, interaction.app_permissions)
    if place.kind is not PlaceKind.CHANNEL:
        raise Refusal(Phrase("Use `/chat` in a text channel, to open a thread. Here you can simply mention me."))
    # Discord checks only the bot's permissions for what follows, and it is done in the member's name.
    own = (permission, "send_messages_in_threads", *([] if private else ["send_messages"]))
    if not place.obstacle and (missing := permissions.missing_from(interaction.permissions, *own)):
        told = Phrase("I cannot open that thread for you, because you lack {permissions} here.")
        raise Refusal(told.with_values(permissions=permissions.named(missing)))
    pick = await typed_pick(invocation, agent=agent, model=model)
    admission = await core.conversations.admit(actor, place, Intent.CALL, at=clock.now(), pick=pick)

    reader = invocation.services.reader
    echo = await _echo(invocation, prompt)
    message_id = 0 if private else await invocation.announce(echo)  # first, since reading takes time
    await reader.message_text.learn_names(prompt, interaction.guild, [interaction.user])
    text = reader.message_text.plain(prompt, interaction.guild, [interaction.user]) or NO_TEXT
    links = Links(
        interaction.client, reader, patiently(invocation.services.rest), interaction.user, invocation.channel, admission
    )
    question = await links.added_to(Message(message_id, actor.member, text), prompt)
    with speaking(invocation.services.rest.languages.of(actor.guild_id)):
        title = title_for(question, core.masker.mask)
    if private:
        thread_id, message_id = await _open_private_thread(invocation, title, echo)
        admission = admission.in_thread(thread_id, private=True)
    else:
        admission = admission.in_thread(message_id, pending_title=title, invite=True)
    await core.conversations.submit(admission, [replace(question, id=message_id)])
    if private:
        await invocation.reply(
            Phrase("Your private thread is open: {thread}", {"thread": ChannelMention(admission.conversation.id)})
        )


async def _echo(invocation: Invocation, prompt: str) -> str:
    """Returns the post that shows the prompt, with names for its mentions. A name that is slow to come is left out."""
    interaction = invocation.interaction
    message_text = invocation.services.reader.message_text
    with suppress(TimeoutError):
        async with asyncio.timeout(_NAMES_SECONDS):
            await message_text.learn_names(prompt, interaction.guild, [interaction.user])
    text = message_text.plain(prompt, interaction.guild, [interaction.user]) or NO_TEXT
    return echo_of(invocation.actor.member.name, invocation.core.masker.mask(text))


async def _open_private_thread(invocation: Invocation, title: str, echo: str) -> tuple[int, int]:
    rest = invocation.services.rest
    try:
        thread_id = await rest.open_thread(invocation.channel_id, title, on=None)  # not repeated: that could open two
        await persistently(partial(rest.add_to_thread, thread_id, invocation.actor.member.id), within=PATIENCE)
        send = rest.sender(thread_id, Post(echo), f"t{thread_id}", thread_id)
        return thread_id, await persistently(send, within=PATIENCE)
    except DiscordError as failure:
        raise Refusal(why_no_thread(failure, [permissions.NEEDED["create_private_threads"]])) from None


@app_commands.command(description="Pick the agent for this thread, or in a channel, for your new threads")
@app_commands.describe(name="The agent. Leave it out to see them all")
@app_commands.autocomplete(name=offer_agents)
async def agent(interaction: discord.Interaction, name: str = "") -> None:
    invocation = invocation_of(interaction)
    if name.strip():
        await pick_from_the_menu(invocation, name)
    else:
        await invocation.reply(await _agent_menu(invocation))


async def pick_from_the_menu(invocation: Invocation, name: str) -> None:
    pick = await typed_pick(invocation, agent=name)
    picked = (await invocation.core.agents.roster(invocation.actor.guild_id)).agents.get(pick.agent)
    await _choose(invocation, Pick(pick.agent, picked.model if picked else ""))


async def _agent_menu(invocation: Invocation) -> Post:
    choice = await invocation.core.choices.at(invocation.actor, invocation.place)
    agents = {option.name: option.description for option in await open_agents(invocation)}
    is_a_channel = invocation.place.kind is PlaceKind.CHANNEL
    in_use = Phrase("Your new threads here use {agent}.") if is_a_channel else Phrase("This thread uses {agent}.")
    heading = marked_up(in_use.with_values(agent=Name(choice.agent.name)))
    if choice.here.locked:
        return Post(f"{heading} {marked_up(Phrase('This channel is locked to it.'))}")
    lines = [" · ".join(filter(None, (f"- **{inert(name)}**", inert(about, 300)))) for name, about in agents.items()]
    text = "\n".join([heading, *lines])
    menu = menus(agents, plain(Phrase("Pick an agent")), "agent")
    return Post(text if width(text) <= MAX_CONTENT else heading, menus=menu)


@app_commands.command(description="Pick the model for this thread, or in a channel, for your new threads")
@app_commands.describe(name="The model")
@app_commands.autocomplete(name=offer_models)
async def model(interaction: discord.Interaction, name: str) -> None:
    invocation = invocation_of(interaction)
    await _choose(invocation, await typed_pick(invocation, model=name))


async def _choose(invocation: Invocation, pick: Pick) -> None:
    choice = await invocation.core.controls.choose(invocation.actor, invocation.place, pick)
    named = f"**{inert(choice.agent.name, 200)}**"
    if choice.model:
        named += f" ({inert(choice.model, 400)})"
    if invocation.place.kind is PlaceKind.CHANNEL:
        told = Phrase("Your new threads will use {agent}.")
        if choice.here.agent or choice.here.locked:
            told = Phrase("Your new threads in this channel will use {agent}.")
        await invocation.reply(told.with_values(agent=Markup(named)))
    else:
        await invocation.announce(
            Phrase("This thread now uses {agent}. Its history is kept.", {"agent": Markup(named)})
        )
