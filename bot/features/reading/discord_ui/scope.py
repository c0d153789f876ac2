"""This module decides which channels and threads one turn may read, and finds them by name."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import discord

from bot.discord_ui import audiences, permissions
from bot.discord_ui.people import channel_ids_of
from bot.domain.errors import ToolError
from bot.domain.members import Member
from bot.domain.text import folded
from bot.features.reading.discord_ui.threads import Threads

# A voice channel's chat is not among them, since reading it also takes the Connect permission.
Channel = discord.TextChannel | discord.ForumChannel
Place = Channel | discord.Thread

_MAX_LISTED = 60
_ID = re.compile(r"(?:<#|#|https://[\w.]+/channels/\d+/)?(\d{15,19})(?:>|/\d*)?")


@dataclass(frozen=True)
class Scope:
    """Holds the places whose messages the asker, and everyone who can read the conversation, may read.

    Its answers are remembered, so it serves for one call or one prompt.
    """

    guild: discord.Guild
    here: discord.abc.GuildChannel  # the conversation's channel
    threads: Threads
    _asker: Member
    _blocked: frozenset[int]  # by a manager
    _verdicts: dict[int, bool] = field(default_factory=dict)

    def allows(self, place: Place) -> bool:
        if isinstance(place, discord.Thread):
            parent = self.guild.get_channel(place.parent_id)
            is_public = not place.is_private() and place.id not in self._blocked
            return is_public and isinstance(parent, Channel) and self.allows(parent)
        if place.id not in self._verdicts:
            self._verdicts[place.id] = (
                self._blocked.isdisjoint(channel_ids_of(place))
                and not permissions.missing_from(permissions.held_in(place), "read_message_history")
                and audiences.holder_may_read(self._asker, place)
                and audiences.viewers_may_read(place, viewers_of=self.here)
            )
        return self._verdicts[place.id]

    async def place(self, place_id: int) -> Place | None:
        """Return the channel or thread of this id, if it may be read."""
        place = self.guild.get_channel(place_id) or await self.threads.get(self.guild, place_id)
        return place if isinstance(place, Place) and self.allows(place) else None

    async def channels(self) -> list[Channel]:
        """Return all the channels that may be read."""
        channels: list[Channel] = [*self.guild.text_channels, *self.guild.forums]
        allowed = []
        for channel in channels:
            await asyncio.sleep(0)  # with hundreds of channels and roles, this would hold up the event loop
            if self.allows(channel):
                allowed.append(channel)
        return allowed

    def active_threads(self, parents: Sequence[Channel]) -> list[discord.Thread]:
        ids = {parent.id for parent in parents}
        return [thread for thread in self.guild.threads if thread.parent_id in ids and self.allows(thread)]

    async def named(self, typed: str) -> Place:
        """Find a place by its name, mention, link or id. A hidden place gets the same ToolError as a missing one."""
        if (with_id := _ID.fullmatch(typed)) and (place := await self.place(int(with_id[1]))):
            return place
        channels = await self.channels()
        matches = _matching(typed, channels) or _matching(typed, self.active_threads(channels))
        if len(matches) == 1:
            return matches[0]
        if matches:
            choices = ", ".join(f"<#{place.id}> ({_position(place)})" for place in matches[:_MAX_LISTED])
            raise ToolError(f"several channels have that name. Give one of these mentions: {choices}.")
        names = [f"#{channel.name}" for channel in channels[:_MAX_LISTED]]
        if len(channels) > _MAX_LISTED:
            names.append(f"and {len(channels) - _MAX_LISTED} more")
        raise ToolError(
            "that channel does not exist, or it is not one that you and everyone who can see this conversation may "
            f"read. You can read: {', '.join(names) or 'none'}."
        )


def _matching(typed: str, places: Sequence[Place]) -> list[Place]:
    """Return the places of this very name, or else those whose names differ only in emoji and punctuation."""
    if exact := [place for place in places if folded(place.name) == folded(typed.removeprefix("#"))]:
        return exact
    return [place for place in places if _letters_of(typed) and _letters_of(place.name) == _letters_of(typed)]


def _letters_of(name: str) -> str:
    return "".join(filter(str.isalnum, folded(name)))


def _position(place: Place) -> str:
    if isinstance(place, discord.Thread):
        return f"a thread of #{place.parent}"
    return f"under {place.category.name}" if place.category else "in no category"
