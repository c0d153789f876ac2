"""Converts Discord's channels and threads to the core's `Place` values."""

from dataclasses import dataclass, replace

import discord

from bot.discord_ui import permissions
from bot.domain.history import Conversation
from bot.domain.phrases import Phrase
from bot.domain.places import Place, PlaceKind, Surroundings

NO_THREADS_HERE = Phrase("I answer in threads, and this kind of channel cannot have any. Ask me in a text channel.")
Channel = discord.abc.Snowflake


def place_of(channel: Channel) -> Place:
    if isinstance(channel, discord.Thread):
        return Place(
            channel.id,
            PlaceKind.THREAD,
            channel.parent_id,
            channel.owner_id,
            opened_by_bot=channel.owner_id == channel.guild.me.id,
            private=channel.is_private(),
            category_id=(channel.parent and channel.parent.category_id) or 0,
        )
    if isinstance(channel, discord.abc.GuildChannel):
        return Place(channel.id, PlaceKind.CHANNEL, channel.id, category_id=channel.category_id or 0)
    if isinstance(channel, discord.PartialMessageable) and channel.guild_id:  # a thread that is not in the cache
        return Place(channel.id, PlaceKind.THREAD, 0)
    return Place(channel.id, PlaceKind.ONE_TO_ONE, channel.id)


def opens_a_post(message: discord.Message) -> bool:
    """Says whether a message is the first of a forum post. Only such a message has the same id as its channel."""
    return message.id == message.channel.id


def place_asked_in(message: discord.Message) -> Place:
    if not opens_a_post(message):
        channel = message.channel
        takes_replies = isinstance(channel, discord.TextChannel) and permissions.held_in(channel).send_messages
        return replace(place_to_answer_in(channel, "create_public_threads"), takes_replies=takes_replies)
    place = replace(place_of(message.channel), just_opened=True)
    forum = message.channel.parent if isinstance(message.channel, discord.Thread) else None
    if forum and (missing := permissions.missing_from(permissions.held_in(forum), "send_messages_in_threads")):
        return replace(place, obstacle=_lacking(missing))
    return place


def place_to_answer_in(channel: Channel, to_open_thread: str, held: discord.Permissions | None = None) -> Place:
    """Describes a channel, with whatever keeps the bot from opening a thread there and writing in it.

    `held` is the bot's permissions as Discord has just reported them, which take precedence over the cache.
    """
    place = place_of(channel)
    if place.kind is not PlaceKind.CHANNEL:
        return place
    if not isinstance(channel, discord.TextChannel):
        return replace(place, obstacle=NO_THREADS_HERE)
    held = permissions.held_in(channel) if held is None else held
    if missing := permissions.missing_from(held, to_open_thread, "send_messages_in_threads"):
        return replace(place, obstacle=_lacking(missing))
    return place


@dataclass(frozen=True)
class DiscordPlaces:
    """Tells the core where a conversation is held, from discord.py's cache."""

    _client: discord.Client

    def surroundings_of(self, conversation: Conversation) -> Surroundings:
        guild = self._client.get_guild(conversation.guild_id)
        if guild is None or guild.unavailable:
            return Surroundings(self._client.user.display_name if self._client.user else "")
        channel = guild.get_channel(conversation.channel_id)
        if channel is None or permissions.is_hidden(channel):
            return Surroundings(guild.me.display_name, guild.name)
        return Surroundings(guild.me.display_name, guild.name, channel.name, getattr(channel, "topic", None) or "")

    def can_log_in(self, channel_id: int) -> bool:
        is_there = self._client.get_channel(channel_id) is not None
        return is_there and not permissions.lacking(self._client, channel_id, *permissions.FOR_THE_LOG)


def _lacking(missing: list[Phrase]) -> Phrase:
    return Phrase("I cannot answer here, because I lack {permissions}.", {"permissions": permissions.named(missing)})
