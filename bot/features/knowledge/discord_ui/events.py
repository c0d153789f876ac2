"""This module passes on the events in Discord that may bear on the knowledge."""

from dataclasses import dataclass

import discord

from bot.discord_ui.feature import Listeners
from bot.discord_ui.inbound.reader import is_from_a_person
from bot.discord_ui.people import actor_of
from bot.discord_ui.places import place_of
from bot.domain.places import Place, PlaceKind
from bot.domain.rules import Actor
from bot.features.knowledge.corrections.service import Corrections
from bot.features.knowledge.service import Knowledge


@dataclass(frozen=True)
class Events:
    """Translates discord.py's events into calls of the feature's services, which ignore what does not concern them."""

    _knowledge: Knowledge
    _corrections: Corrections

    def listeners(self) -> Listeners:
        return {
            "message": self._on_message,
            "raw_message_edit": self._on_edit,
            "raw_message_delete": self._on_delete,
            "raw_bulk_message_delete": self._on_bulk_delete,
            "raw_thread_update": self._on_thread_update,
            "raw_thread_delete": self._on_thread_delete,
            "thread_solved": self._on_thread_solved,
            "guild_channel_pins_update": self._on_pins_update,
            "guild_channel_delete": self._on_channel_delete,
        }

    async def _on_message(self, message: discord.Message) -> None:
        post = message.channel
        if not (isinstance(post, discord.Thread) and isinstance(post.parent, discord.ForumChannel)):
            return
        if is_from_a_person(message):
            author = actor_of(message.author, post.guild.id, post)
            await self._knowledge.note_post(post.guild.id, place_of(post), by=author)
        elif message.type is discord.MessageType.channel_name_change:  # it says who renamed the post
            await self._knowledge.note_post(post.guild.id, place_of(post))

    async def _on_edit(self, event: discord.RawMessageUpdateEvent) -> None:
        await self._knowledge.note_change(event.guild_id or 0, event.message_id)
        if event.message.edited_at:  # and not only a link's preview
            await self._corrections.note_edit(event.message_id, event.message.content)

    async def _on_delete(self, event: discord.RawMessageDeleteEvent) -> None:
        await self._knowledge.note_change(event.guild_id or 0, event.message_id)
        await self._corrections.note_deletion(event.message_id)

    async def _on_bulk_delete(self, event: discord.RawBulkMessageDeleteEvent) -> None:
        for message_id in event.message_ids:
            await self._knowledge.note_change(event.guild_id or 0, message_id)
            await self._corrections.note_deletion(message_id)

    async def _on_thread_update(self, event: discord.RawThreadUpdateEvent) -> None:
        if "applied_tags" in event.data:
            await self._knowledge.note_post(event.guild_id, Place(event.thread_id, PlaceKind.THREAD, event.parent_id))

    async def _on_thread_delete(self, event: discord.RawThreadDeleteEvent) -> None:
        await self._knowledge.note_gone(event.guild_id, event.thread_id)

    async def _on_thread_solved(self, actor: Actor, place: Place) -> None:
        await self._knowledge.note_post(actor.guild_id, place, by=actor, solved=True)

    async def _on_pins_update(self, channel: discord.abc.GuildChannel, last_pin: object) -> None:
        await self._knowledge.note_pins(channel.guild.id, channel.id)

    async def _on_channel_delete(self, channel: discord.abc.GuildChannel) -> None:
        await self._knowledge.note_gone(channel.guild.id, channel.id)
