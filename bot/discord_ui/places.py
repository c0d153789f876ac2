"""Which conversation a channel holds, or would hold."""

from dataclasses import replace

import discord

from bot.core.wiring import Core
from bot.domain.errors import Refusal
from bot.domain.history import Conversation
from bot.domain.rules import Actor
from bot.store import conversations


def holds_conversation(channel: object) -> bool:
    return isinstance(channel, discord.Thread | discord.DMChannel)


async def new_conversation(core: Core, actor: Actor, conversation_id: int, channel_id: int) -> Conversation:
    """With the member's own choice of agent and model."""
    preferred = await core.db.read(conversations.preference, actor.guild_id, actor.member.id)
    agent, model = core.catalog.default_for(actor, *preferred)
    return Conversation(conversation_id, actor.guild_id, channel_id, actor.member.id, agent.name, model)


async def conversation_for(core: Core, actor: Actor, channel: discord.Thread | discord.DMChannel) -> Conversation:
    """A conversation, not yet stored, for a thread that already exists or for direct messages."""
    if isinstance(channel, discord.DMChannel):
        return await new_conversation(core, actor, channel.id, channel.id)
    new = await new_conversation(core, actor, channel.id, channel.parent_id)
    owned = is_own_thread(channel)
    return replace(
        new, private=channel.is_private(), owned=owned, starter_id=new.starter_id if owned else channel.owner_id
    )


def is_own_thread(channel: object) -> bool:
    return isinstance(channel, discord.Thread) and channel.owner_id == channel.guild.me.id


def check_may_ask(core: Core, actor: Actor, conversation: Conversation) -> None:
    agent, _ = core.catalog.resolve(conversation.agent, conversation.model)
    if not actor.may_use(agent):
        raise Refusal(f"This thread's agent, {agent.name}, is limited to roles that you do not have.")
