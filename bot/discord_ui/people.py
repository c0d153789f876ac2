"""Converts discord.py's members and channels to the core's values."""

from collections.abc import Mapping

import discord

from bot.domain.audit import Visibility
from bot.domain.history import DIRECT
from bot.domain.members import Member
from bot.domain.rules import Actor

Person = discord.User | discord.Member


def member_of(person: Person) -> Member:
    # Not `roles`, which sorts on every call and leaves out any role that the cache has missed.
    role_ids = (person.guild.id, *person._roles) if isinstance(person, discord.Member) else ()
    return Member(person.id, person.display_name, frozenset(role_ids))


def guild_id_of(message: discord.Message) -> int:
    return message.guild.id if message.guild else DIRECT


def channel_ids_of(channel: object) -> tuple[int, ...]:
    """Returns the ids of a channel and its ancestors, narrowest first: thread, channel, category."""
    parent = channel.parent if isinstance(channel, discord.Thread) else channel
    ids = (getattr(channel, "id", None), getattr(channel, "parent_id", None), getattr(parent, "category_id", None))
    return tuple(filter(None, ids))


def actor_of(person: Person, guild_id: int | None, channel: object) -> Actor:
    member = member_of(person)
    places = channel_ids_of(channel)
    if not isinstance(person, discord.Member):
        return Actor(member, guild_id or DIRECT, places)
    held = person.guild_permissions
    names = frozenset(role.name for role in map(person.guild.get_role, member.role_ids) if role)
    return Actor(
        member,
        person.guild.id,
        places,
        names,
        manages_messages=held.manage_messages,
        manages_server=held.manage_guild,
        administers=held.administrator,
        server_owner_id=person.guild.owner_id or 0,
    )


def visibility_of(member: discord.Member, known: Mapping[int, discord.Permissions], *, inside_id: int) -> Visibility:
    """Works out which channels a member may read.

    `known` holds the member's permissions as Discord has just reported them, by channel. Those are right even for a
    channel that is hidden from the bot.
    """
    if member.guild_permissions.administrator:
        return Visibility(member.guild.id, member.id, None)
    held = {channel.id: channel.permissions_for(member) for channel in member.guild.channels} | dict(known)
    readable = frozenset(c for c in held if held[c].view_channel and held[c].read_message_history)
    with_private_threads = frozenset(channel for channel in readable if held[channel].manage_threads)
    return Visibility(member.guild.id, member.id, readable, with_private_threads, inside_id)
