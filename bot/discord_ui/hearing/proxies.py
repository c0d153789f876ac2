"""Pairs a member's message with the copy that PluralKit or Tupperbox posts by webhook before deleting it.

No event links the two. A pair is in one channel, seconds apart, and the copy's words are within the original's.
"""

import re
from collections.abc import Iterable

import discord
from cachetools import TTLCache

from bot.discord_ui.hearing.arrivals import Arrival
from bot.domain.ids import time_of

SECONDS = 15  # within which a proxy has posted its copy and deleted the original
_OVERTAKEN = 3  # seconds for which a deleted message may still get its copy
_SHORT_TAGS = 12  # characters; longer ones must not outweigh the words
_LONGEST_TAGS = 100
_APPLICATIONS = (466378653216014359, 431544605209788416)  # PluralKit and Tupperbox
_REPLY_HEADER = re.compile(r"\A> \[.*\n(?:> .*\n)*")  # Tupperbox quotes what a message replies to


def is_from_a_webhook(message: discord.Message) -> bool:
    """Answers to commands have a webhook's id too, but are of another type."""
    plain = message.type is discord.MessageType.default and message.interaction_metadata is None
    return plain and message.webhook_id is not None


def is_from_a_known_proxy(message: discord.Message) -> bool:
    return is_from_a_webhook(message) and message.application_id in _APPLICATIONS


def could_be_copy(copy: discord.Message, copy_text: str, original_id: int, text: str, files: int) -> bool:
    if not (0 <= time_of(copy.id) - time_of(original_id) <= SECONDS and len(copy.attachments) == files):
        return False
    words = words_of(copy_text).replace("\u200b", "")  # with which a proxy defuses @everyone
    tags = len(text) - len(words)
    return bool(words or files) and words in text and tags <= max(_SHORT_TAGS, min(len(words), _LONGEST_TAGS))


def words_of(copy_text: str) -> str:
    return _REPLY_HEADER.sub("", copy_text).strip()


class Proxies:
    """Remembers the last seconds. Nothing follows from a likeness until the original has been deleted."""

    def __init__(self) -> None:
        self._originals: TTLCache[int, Arrival] = TTLCache(5000, SECONDS)
        self._deleted: TTLCache[int, Arrival] = TTLCache(1000, _OVERTAKEN)
        self._copies: TTLCache[int, discord.Message] = TTLCache(1000, SECONDS)
        self._paired: TTLCache[int, bool] = TTLCache(1000, 2 * SECONDS)

    def note(self, original: Arrival) -> None:
        self._originals[original.message.id] = original

    def on_deletion(self, message_id: int) -> tuple[Arrival, discord.Message] | None:
        self._copies.pop(message_id, None)
        if original := self._originals.pop(message_id, None):
            self._deleted[message_id] = original
            return self._pair([original], self._copies.values())
        return None

    def on_webhook_message(self, copy: discord.Message) -> tuple[Arrival, discord.Message] | None:
        """A pair, if the deletion has come first."""
        if copy.id in self._paired:
            return None
        self._copies[copy.id] = copy
        return self._pair(self._deleted.values(), [copy])

    def _pair(
        self, originals: Iterable[Arrival], copies: Iterable[discord.Message]
    ) -> tuple[Arrival, discord.Message] | None:
        pairs = [(original, copy) for original in originals for copy in copies if _are_alike(original.message, copy)]
        if not pairs:
            return None
        original, copy = min(pairs, key=lambda pair: len(pair[0].message.content) - len(pair[1].content))
        self._deleted.pop(original.message.id, None)
        self._copies.pop(copy.id, None)
        self._paired[copy.id] = True
        return original, copy


def _are_alike(original: discord.Message, copy: discord.Message) -> bool:
    if copy.channel.id != original.channel.id:
        return False
    return could_be_copy(copy, copy.content, original.id, original.content, len(original.attachments))
