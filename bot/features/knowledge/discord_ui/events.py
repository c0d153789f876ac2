"""Tells the core of the events that may bear on the knowledge."""

from dataclasses import dataclass

import discord

from bot.core.wiring import Core
from bot.discord_ui.inbound.reader import is_from_a_person
from bot.discord_ui.people import actor_of
from bot.discord_ui.places import place_of
from bot.domain.places import Place, PlaceKind


def is_in_a_forum(message: discord.Message) -> bool:
    return isinstance(message.channel, discord.Thread) and isinstance(message.channel.parent, discord.ForumChannel)


@dataclass(frozen=True)
class News:
    """The core ignores what concerns no source."""

    core: Core

    async def of_message(self, message: discord.Message) -> None:
        if message.guild and is_from_a_person(message):
            author = actor_of(message.author, message.guild.id, message.channel)
            await self.core.knowledge.note_post(message.guild.id, place_of(message.channel), by=author)
        elif message.guild and message.type is discord.MessageType.channel_name_change:  # it says who renamed the post
            await self.core.knowledge.note_post(message.guild.id, place_of(message.channel))

    async def of_post(self, event: discord.RawThreadUpdateEvent) -> None:
        await self.core.knowledge.note_post(event.guild_id, Place(event.thread_id, PlaceKind.THREAD, event.parent_id))

    async def of_change(self, guild_id: int | None, *message_ids: int) -> None:
        for message_id in message_ids:
            await self.core.knowledge.note_change(guild_id or 0, message_id)
