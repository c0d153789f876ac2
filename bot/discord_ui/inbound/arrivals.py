"""Tracks messages that have been received but not yet stored.

Reading a message's files takes time, during which the message can be edited or deleted.
"""

import asyncio
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import discord
from cachetools import TTLCache

from bot.domain.history import Message, PostedAnswer
from bot.domain.places import Intent, Place

T = TypeVar("T")


@dataclass(eq=False)
class InboundMessage:
    """Holds the state of one message, from when it is received or fetched until it is stored or rejected."""

    message: discord.Message
    intent: Intent = Intent.CONTEXT  # as far as is known yet
    counted: bool = False  # against its author's rate limit
    dropped: bool = False
    original: "InboundMessage | None" = None  # if this is a proxy's copy
    extra_copies: Sequence[discord.Message] = ()  # the further copies, if a proxy has split it
    answer: PostedAnswer | None = None  # if it was found later, and had been answered by then
    continued: Place | None = None  # the thread of the answer that it replies to, if both are in a channel
    _reading: asyncio.Task[Any] | None = None

    @property
    def as_written(self) -> "InboundMessage":
        """Returns the member's own message: the original for a proxy's copy, and otherwise this one.

        A copy shares the original's position in the queue, and its count against the rate limit.
        """
        return self.original or self

    @property
    def expects_a_reply(self) -> bool:
        return self.intent.expects_a_reply and not (self.dropped or self.answer)

    async def unless_dropped(self, reading: Coroutine[Any, Any, T]) -> T | None:
        self._reading = task = asyncio.create_task(reading)
        if self.dropped:
            task.cancel()
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
            self._reading = None  # its result holds the files' texts
        return None if task.cancelled() else task.result()

    def drop(self) -> None:
        self.dropped = True
        if self._reading:
            self._reading.cancel()


class InboundMessages:
    """Tracks which messages are being processed, and which were recently processed, edited or deleted."""

    def __init__(self) -> None:
        self._in_flight: dict[int, InboundMessage] = {}
        self._seen: TTLCache[int, bool] = TTLCache(20_000, 3600)  # covers what is refused or erased, so not stored
        self._deleted: TTLCache[int, bool] = TTLCache(20_000, 3600)
        self._edited: TTLCache[int, discord.Message] = TTLCache(2000, 900)

    def is_new(self, message_id: int) -> bool:
        return not (message_id in self._in_flight or message_id in self._seen or message_id in self._deleted)

    @contextmanager
    def tracking(self, arrival: InboundMessage) -> Iterator[None]:
        message_id = arrival.message.id
        self._in_flight[message_id] = arrival
        try:
            yield
        finally:
            self._seen[message_id] = True
            del self._in_flight[message_id]

    def note_edit(self, edited: discord.Message) -> None:
        self._edited[edited.id] = edited

    def latest(self, message_id: int) -> discord.Message | None:
        """Returns a message as its last edit left it, or None if no recent edit is known."""
        return self._edited.get(message_id)

    def forget_edits(self) -> None:
        """Discards the remembered edits, because later ones may have been missed while disconnected."""
        self._edited.clear()

    def drop(self, message_id: int) -> None:
        self._deleted[message_id] = True
        self._edited.pop(message_id, None)
        if arrival := self._in_flight.get(message_id):
            arrival.drop()

    def drop_all_in(self, place_id: int) -> None:
        """Drops the unstored messages of a thread, of a channel with its threads, or of a server."""
        for arrival in self._in_flight.values():
            channel = arrival.message.channel
            guild = arrival.message.guild
            if place_id in (channel.id, getattr(channel, "parent_id", None), guild and guild.id):
                arrival.drop()

    def without_deleted(self, said: Sequence[Message]) -> list[Message]:
        return [message.without_quotes(self._deleted.keys()) for message in said if message.id not in self._deleted]
