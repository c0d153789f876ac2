"""Tracks where the bot is sure to have missed no events. Discord replays nothing to a new gateway session."""

from collections import defaultdict
from dataclasses import dataclass, field

import discord
from cachetools import LRUCache

from bot.domain.history import DIRECT, Conversation
from bot.domain.ids import new_id

_MOST_CHECKED = 5000  # conversations of one server; one that is dropped is only checked again


@dataclass
class Coverage:
    """Records which channels and conversations of one server are known to be up to date.

    It starts anew whenever Discord begins to send that server's events after a gap.
    """

    since: int = field(default_factory=new_id)
    swept: bool = False
    read: set[int] = field(default_factory=set)  # the channels caught up on, until it is swept
    unread: set[int] = field(default_factory=set)  # the threads that the sweep has left for their next message
    checked: LRUCache[int, bool] = field(default_factory=lambda: LRUCache(_MOST_CHECKED))
    talk: dict[int, int] | None = None  # by channel, the last message that is not known to be to or from the bot

    def covers(self, channel_id: int) -> bool:
        """Says whether the bot is sure to have missed no message in a channel."""
        return channel_id in self.read or (self.swept and channel_id not in self.unread)

    def mark_read(self, channel_id: int) -> None:
        self.unread.discard(channel_id)
        if not self.swept:
            self.read.add(channel_id)

    def mark_swept(self, unread: set[int]) -> None:
        self.swept = True
        self.unread |= unread - self.read
        self.read = set()

    def note_talk(self, channel_id: int, message_id: int) -> None:
        if self.talk is not None:
            self.talk[channel_id] = max(message_id, self.talk.get(channel_id, 0))

    def was_quiet(self, channel_id: int, *, since: int) -> bool:
        return self.talk is not None and self.talk.get(channel_id, 0) < since

    def is_in_sync(self, conversation: Conversation) -> bool:
        """Says whether the bot is sure to have missed no edit or deletion in a conversation."""
        return self.checked.get(conversation.id, conversation.stored_at > self.since)

    def doubt(self, thread_id: int) -> None:
        """Marks one thread as out of date, because Discord is not sending its events for now."""
        self.checked[thread_id] = False
        self.read.discard(thread_id)
        self.unread.add(thread_id)


class Coverages:
    """Holds the Coverage of every server, and that of direct messages, which arrive on the first shard."""

    def __init__(self) -> None:
        self._shards: defaultdict[int, defaultdict[int, Coverage]] = defaultdict(lambda: defaultdict(Coverage))
        self._connected: set[int] = set()

    def of(self, guild: discord.Guild | None) -> Coverage:
        return self._shards[guild.shard_id][guild.id] if guild else self._shards[0][DIRECT]

    def is_connected(self, guild: discord.Guild | None) -> bool:
        return (guild.shard_id if guild else 0) in self._connected

    def connect(self, shard_id: int, *, resumed: bool) -> None:
        self._connected.add(shard_id)
        if not resumed:
            self._shards.pop(shard_id, None)

    def disconnect(self, shard_id: int) -> None:
        self._connected.discard(shard_id)

    def lose(self, guild: discord.Guild) -> None:
        self._shards[guild.shard_id].pop(guild.id, None)
