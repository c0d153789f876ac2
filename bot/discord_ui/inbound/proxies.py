"""Pairs a member's message with the copies that PluralKit or Tupperbox posts by webhook before deleting it.

No event links them. A pair is in one channel, seconds apart, and the copy's words are within the original's.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

import discord
from cachetools import TTLCache

from bot.discord_ui.inbound.arrivals import InboundMessage
from bot.domain.ids import time_of

SECONDS = 15  # within which a proxy has posted its copy and deleted the original
_OVERTAKEN = 3  # seconds for which a deleted message may still get its copy
_SHORT_TAGS = 12  # characters; longer ones must not outweigh the words, unless the proxy is known
_LONGEST_TAGS = 100
_APPLICATIONS = (466378653216014359, 431544605209788416)  # PluralKit and Tupperbox
_REPLY_HEADER = re.compile(r"\A> \[.*\n(?:> .*\n)*")  # Tupperbox quotes what a message replies to
_NO_TAG = re.compile(r"\n|<@")


class Pair(NamedTuple):
    """Holds a member's original message and a proxy's copies of it.

    Tupperbox makes several copies of a message in which several characters speak. The first has the files.
    """

    original: InboundMessage
    copies: list[discord.Message]


def is_from_a_webhook(message: discord.Message) -> bool:
    """Says whether a webhook posted the message. Responses to commands have a webhook id too, and do not count."""
    plain = message.type is discord.MessageType.default and message.interaction_metadata is None
    return plain and message.webhook_id is not None


def is_from_a_known_proxy(message: discord.Message) -> bool:
    return is_from_a_webhook(message) and message.application_id in _APPLICATIONS


def could_be_copy(copy: discord.Message, copy_text: str, original_id: int, text: str, files: int) -> bool:
    words = _as_typed(copy_text)
    return _follows(copy, original_id) and len(copy.attachments) == files and _is_tagged(copy, words, text)


def words_of(copy_text: str) -> str:
    return _REPLY_HEADER.sub("", copy_text).strip()


class Proxies:
    """Remembers the messages and webhook posts of the last seconds, and pairs originals with their copies.

    A resemblance has no effect until the original has been deleted.
    """

    def __init__(self) -> None:
        self._originals: TTLCache[int, InboundMessage] = TTLCache(5000, SECONDS)
        self._deleted: TTLCache[int, InboundMessage] = TTLCache(1000, _OVERTAKEN)
        self._copies: TTLCache[int, discord.Message] = TTLCache(1000, SECONDS)
        self._paired: TTLCache[int, bool] = TTLCache(1000, 2 * SECONDS)

    def note(self, original: InboundMessage) -> None:
        self._originals[original.message.id] = original

    def on_deletion(self, message_id: int) -> Pair | None:
        self._copies.pop(message_id, None)
        if original := self._originals.pop(message_id, None):
            self._deleted[message_id] = original
            return self._pair([original])
        return None

    def on_webhook_message(self, copy: discord.Message) -> Pair | None:
        """Records a possible copy. Returns its pair if the original's deletion has already arrived."""
        if copy.id in self._paired:
            return None
        self._copies[copy.id] = copy
        return self._pair(list(self._deleted.values()))

    def without_an_original(self, channel_id: int, *, after: int) -> list[discord.Message]:
        """Returns the known proxies' copies that match no member's message. Such a copy may replace an older one."""
        known = [copy for copy in self._copies_in(channel_id) if copy.id > after and is_from_a_known_proxy(copy)]
        return [copy for copy in known if not self._awaiting(copy)]

    def settle(self, copy: discord.Message) -> None:
        self._copies.pop(copy.id, None)
        self._paired[copy.id] = True

    def _pair(self, originals: Iterable[InboundMessage]) -> Pair | None:
        pairs = []
        for original in originals:
            copies = self._copies_in(original.message.channel.id)
            pairs += [Pair(original, [copy]) for copy in copies if self._stands_for(original.message, copy)]
            if parts := _parts_of(original.message, copies):
                pairs.append(Pair(original, parts))
        if not pairs:
            return None
        pair = min(pairs, key=lambda pair: _tags_of(pair.original.message, pair.copies))
        self._deleted.pop(pair.original.message.id, None)
        for copy in pair.copies:
            self.settle(copy)
        return pair

    def _stands_for(self, original: discord.Message, copy: discord.Message) -> bool:
        """Says whether a webhook's message is the copy of this original.

        A few words can occur in many messages, so a copy is left to the originals that it fits better.
        """
        if not _are_alike(original, copy):
            return False
        if _has_short_tags(_as_typed(copy.content), original.content):
            return True
        closer = [other for other in self._awaiting(copy) if len(other.content) < len(original.content)]
        return len(closer) < sum(other.content == copy.content for other in self._copies_in(copy.channel.id))

    def _awaiting(self, copy: discord.Message) -> list[discord.Message]:
        return [original.message for original in self._originals.values() if _are_alike(original.message, copy)]

    def _copies_in(self, channel_id: int) -> list[discord.Message]:
        return [copy for _, copy in sorted(self._copies.items()) if copy.channel.id == channel_id]


def _are_alike(original: discord.Message, copy: discord.Message) -> bool:
    if copy.channel.id != original.channel.id:
        return False
    return could_be_copy(copy, copy.content, original.id, original.content, len(original.attachments))


def _parts_of(original: discord.Message, copies: Iterable[discord.Message]) -> list[discord.Message]:
    """Returns the copies that together hold all of the original's lines, or [] unless it takes more than one."""
    lines = original.content.split("\n")
    parts = []
    for copy in copies:
        while lines and not lines[0].strip():
            del lines[0]
        words = _as_typed(copy.content)
        count = words.count("\n") + 1
        if lines and _follows(copy, original.id) and _is_tagged(copy, words, "\n".join(lines[:count])):
            parts.append(copy)
            del lines[:count]
    parts.sort(key=lambda part: len(part.attachments) != len(original.attachments))
    return parts if len(parts) > 1 and not lines and len(parts[0].attachments) == len(original.attachments) else []


def _follows(copy: discord.Message, original_id: int) -> bool:
    return 0 <= time_of(copy.id) - time_of(original_id) <= SECONDS


def _as_typed(copy_text: str) -> str:
    return words_of(copy_text).replace("\u200b", "")  # with which a proxy defuses @everyone


def _is_tagged(copy: discord.Message, words: str, text: str) -> bool:
    """Says whether `text` consists of the copy's words between a proxy's tags."""
    if not (words or copy.attachments) or words not in text:
        return False
    if _has_short_tags(words, text):
        return True
    if copy.application_id not in _APPLICATIONS or len(text) - len(words) > _LONGEST_TAGS:
        return False
    tags, found = re.subn(rf"(?<!\w){re.escape(words)}(?!\w)", "", text, count=1)
    return bool(found or not words) and not _NO_TAG.search(tags)


def _has_short_tags(words: str, text: str) -> bool:
    return len(text) - len(words) <= max(_SHORT_TAGS, min(len(words), _LONGEST_TAGS))


def _tags_of(original: discord.Message, copies: Iterable[discord.Message]) -> int:
    return len(original.content) - sum(len(_as_typed(copy.content)) for copy in copies)
