"""Works out who can read which channel, so that nothing is shown to people who may not read its source.

Without the members intent nobody's roles are known, so every combination of roles counts. Whatever cannot be told for
sure is answered with no.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import discord

from bot.discord_ui import permissions
from bot.domain.members import Member

Readable = discord.abc.GuildChannel | discord.Thread
_VIEW = discord.Permissions(view_channel=True).value
_MODERATE = discord.Permissions(administrator=True, manage_guild=True, manage_messages=True).value
_READ = discord.Permissions(view_channel=True, read_message_history=True).value
_READ_IN_VOICE = _READ | discord.Permissions(connect=True).value


def member_may_read(member: discord.Member, place: Readable) -> bool:
    """Says whether a member may read a channel's history. For a private thread, membership is not checked."""
    channel = _with_overwrites(place)
    return channel is not None and _lets_read(channel.permissions_for(member).value, channel)


def holder_may_read(member: Member, channel: discord.abc.GuildChannel) -> bool:
    """Says whether a member may read a channel's history, by the roles that they are known to hold."""
    guild = channel.guild
    roles = [role for role in map(guild.get_role, member.role_ids - {guild.id}) if role]
    base = guild.default_role.permissions
    for role in roles:
        base |= role.permissions
    if base.administrator or member.id == guild.owner_id:
        return True
    person = _Person(tuple(role.id for role in roles), base.value, member.id)
    return _lets_read(_Overwrites.of(channel).permissions_for(person), channel)


def all_may_read(source: Readable, *, readers_of: Readable) -> bool:
    """Says whether everyone who can see `readers_of` may also read the history of `source`."""
    return source.id == readers_of.id or viewers_may_read(source, viewers_of=readers_of)


def viewers_may_read(source: Readable, *, viewers_of: Readable) -> bool:
    """Says the same as `all_may_read`, also where both are one channel: some may see it but not its history."""
    if isinstance(source, discord.Thread) and source.is_private():
        return False
    # Anyone who can view its channel can be added to a private thread, so that has the same audience.
    shown_in = _with_overwrites(viewers_of)
    taken_from = _with_overwrites(source)
    if shown_in is None or taken_from is None or shown_in.guild != taken_from.guild:
        return False
    if getattr(taken_from, "nsfw", False) and not getattr(shown_in, "nsfw", False):
        return False
    here = _Overwrites.of(shown_in)
    there = _Overwrites.of(taken_from)
    people = _kinds_of_people(shown_in.guild, here, there)
    return all(
        _lets_read(there.permissions_for(person), taken_from)
        for person in people
        if here.permissions_for(person) & _VIEW
    )


def may_show(client: discord.Client, origin_id: int, channel_id: int) -> bool:
    origin = client.get_channel(origin_id)
    here = client.get_channel(channel_id)
    if not (isinstance(origin, discord.abc.GuildChannel) and isinstance(here, discord.abc.GuildChannel)):
        return False
    return all_may_read(origin, readers_of=here)


def ordinary_readers(channel: discord.abc.GuildChannel, moderator_roles: Collection[int]) -> list[int]:
    """Returns the roles that let a member view the channel without making them a moderator."""
    overwrites = _Overwrites.of(channel)
    everyone = channel.guild.default_role
    if overwrites.permissions_for(_Person((), everyone.permissions.value, 0)) & _VIEW:
        return [everyone.id]
    ordinary = (
        role
        for role in channel.guild.roles
        if not (role.permissions.value & _MODERATE or role.id in moderator_roles or role.is_bot_managed())
    )
    people = {role.id: _Person((role.id,), everyone.permissions.value | role.permissions.value, 0) for role in ordinary}
    return [role_id for role_id, person in people.items() if overwrites.permissions_for(person) & _VIEW]


@dataclass(frozen=True)
class _Person:
    """Stands for a hypothetical member with a given combination of roles."""

    role_ids: tuple[int, ...]  # besides @everyone
    base: int  # what those and @everyone grant
    member_id: int  # 0 for anyone without an overwrite of their own


@dataclass(frozen=True)
class _Overwrites:
    """Holds a channel's permission overwrites as bit masks, and applies them as Discord does."""

    everyone_id: int
    roles: dict[int, tuple[int, int]]  # what is allowed, and what is denied
    members: dict[int, tuple[int, int]]

    @staticmethod
    def of(channel: discord.abc.GuildChannel) -> "_Overwrites":
        found = _Overwrites(channel.guild.id, {}, {})
        for target, overwrite in channel.overwrites.items():
            allowed, denied = overwrite.pair()
            kind = found.roles if channel.guild.get_role(target.id) else found.members
            kind[target.id] = (allowed.value, denied.value)
        return found

    def permissions_for(self, person: _Person) -> int:
        held = person.base
        for table, ids in (
            (self.roles, [self.everyone_id]),
            (self.roles, person.role_ids),
            (self.members, [person.member_id]),
        ):
            pairs = [table[target] for target in ids if target in table]
            for _, denied in pairs:
                held &= ~denied
            for allowed, _ in pairs:
                held |= allowed
        return held


def _kinds_of_people(guild: discord.Guild, here: _Overwrites, there: _Overwrites) -> Iterator[_Person]:
    """Yields enough hypothetical members to stand for every combination of roles.

    If anyone is let in `here` and kept out `there`, then one role does each, so pairs of roles are enough.
    """
    everyone = guild.default_role
    roles = [r for r in guild.roles if r != everyone and r != guild.self_role and not r.permissions.administrator]
    letting_in = [r for r in roles if r.id in here.roles or r.permissions.value & ~everyone.permissions.value & _VIEW]
    keeping_out = [role for role in roles if there.roles.get(role.id, (0, 0))[1] & _READ_IN_VOICE]
    # Of the members with overwrites of their own, one of each kind is enough.
    singled_out = (here.members.keys() | there.members.keys()) - {guild.me.id, guild.owner_id}
    kinds = {(here.members.get(member), there.members.get(member)): member for member in singled_out}
    for first in (None, *letting_in):
        for second in (None, *keeping_out):
            held = [role for role in (first, second) if role]
            base = everyone.permissions.value
            for role in held:
                base |= role.permissions.value
            for member_id in (0, *kinds.values()):
                yield _Person(tuple(role.id for role in held), base, member_id)


def _lets_read(held: int, channel: discord.abc.GuildChannel) -> bool:
    """Says whether these permissions open a channel's history. The chat of a voice channel also needs Connect."""
    needed = _READ_IN_VOICE if isinstance(channel, discord.VoiceChannel | discord.StageChannel) else _READ
    return held & needed == needed


def _with_overwrites(place: Readable) -> discord.abc.GuildChannel | None:
    """Returns the channel whose overwrites apply to a place, or None if Discord has not revealed them."""
    channel = place.guild.get_channel(place.parent_id if isinstance(place, discord.Thread) else place.id)
    return None if channel is None or permissions.is_hidden(channel) else channel


@dataclass(frozen=True)
class DiscordAudiences:
    """Answers the core's questions on who can read a channel, from discord.py's cache."""

    _client: discord.Client

    def may_show(self, origin_id: int, channel_id: int) -> bool:
        return may_show(self._client, origin_id, channel_id)

    def is_open_to_all(self, channel_id: int) -> bool:
        return permissions.is_open_to_all(self._client, channel_id)
