"""This module keeps recently read messages in memory, so that later turns need not fetch them again."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import discord
from cachetools import TTLCache

from bot.discord_ui.feature import Listeners
from bot.discord_ui.inbound.coverage import Coverages
from bot.discord_ui.permissions import held_in
from bot.domain.ids import new_id
from bot.features.reading.results import ChatMessage

Fetched = Mapping[int, ChatMessage | None]  # by id, with None for a message that is gone

_MAX_CHARACTERS = 4_000_000
_OVERHEAD = 400  # for what an entry holds besides its text
_SECONDS = 6 * 3600


@dataclass(frozen=True)
class _Entry:
    """Holds a message, or the fact that it is gone."""

    message: ChatMessage | None
    fetched_at: int  # an id from before the request


def _size_of(entry: _Entry) -> int:
    return _OVERHEAD + len(entry.message.text if entry.message else "")


class MessageCache:
    """Keeps a message for as long as the bot is sure to have missed no edit or deletion of it.

    It says nothing on who may read a message.
    """

    def __init__(self, coverages: Coverages) -> None:
        self._coverages = coverages
        self._entries: TTLCache[int, _Entry] = TTLCache(_MAX_CHARACTERS, _SECONDS, getsizeof=_size_of)
        self._doubted_at: dict[int, int] = {}  # an id, by server
        self._changed_meanwhile: dict[int, set[int]] = {}  # by running fetch

    def get(self, guild: discord.Guild, message_ids: Iterable[int]) -> Fetched:
        if not self._coverages.is_connected(guild):
            return {}
        since = max(self._coverages.of(guild).since, self._doubted_at.get(guild.id, 0))
        entries = {message_id: self._entries.get(message_id) for message_id in message_ids}
        return {n: entry.message for n, entry in entries.items() if entry and entry.fetched_at > since}

    @contextmanager
    def fetching(self) -> Iterator[Callable[[Fetched], None]]:
        """Give a function that keeps what is fetched within this block, except what changes before it has arrived."""
        began_at = new_id()
        changed = self._changed_meanwhile[began_at] = set()

        def keep(fetched: Fetched) -> None:
            self._entries.update({n: _Entry(message, began_at) for n, message in fetched.items() if n not in changed})

        try:
            yield keep
        finally:
            del self._changed_meanwhile[began_at]

    def clear(self) -> None:
        self._entries.clear()

    def listeners(self) -> Listeners:
        return {
            "raw_message_edit": self._on_change,
            "raw_message_delete": self._on_change,
            "raw_bulk_message_delete": self._on_bulk_delete,
            # While the bot cannot view a channel, it hears of no change there.
            "guild_channel_update": self._on_channel_update,
            "guild_role_update": self._on_role_update,
            "member_update": self._on_member_update,
        }

    async def _on_change(self, event: discord.RawMessageUpdateEvent | discord.RawMessageDeleteEvent) -> None:
        self._drop({event.message_id})

    async def _on_bulk_delete(self, event: discord.RawBulkMessageDeleteEvent) -> None:
        self._drop(event.message_ids)

    async def _on_channel_update(self, before: discord.abc.GuildChannel, after: discord.abc.GuildChannel) -> None:
        if held_in(before) != held_in(after):
            self._doubted_at[after.guild.id] = new_id()

    async def _on_role_update(self, before: discord.Role, after: discord.Role) -> None:
        if before.permissions != after.permissions:
            self._doubted_at[after.guild.id] = new_id()

    async def _on_member_update(self, before: discord.Member, after: discord.Member) -> None:
        if before.roles != after.roles:
            self._doubted_at[after.guild.id] = new_id()

    def _drop(self, message_ids: set[int]) -> None:
        for message_id in message_ids:
            self._entries.pop(message_id, None)
        for changed in self._changed_meanwhile.values():
            changed |= message_ids
