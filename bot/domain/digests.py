"""Defines what the bot keeps of a weekly digest, so that members' words can be taken out of it again."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from zlib import crc32

from bot.domain.text import Json


@dataclass(frozen=True)
class QuotingDigest:
    """Describes a digest in a log channel that quotes questions, and holds the same digest without them."""

    id: int  # its post's
    guild_id: int
    channel_id: int
    turn_ids: frozenset[int]
    checksum: int  # of the questions as it quotes them
    without_quotes: Json


@dataclass(frozen=True)
class Questions:
    """Holds some exchanges' questions as they stand now, each with its channel, by turn. Private ones are left out."""

    texts: dict[int, str]
    channels: dict[int, int]

    def checksum(self, turn_ids: Collection[int]) -> int:
        return crc32(json.dumps([self.texts.get(turn_id) for turn_id in sorted(turn_ids)]).encode())
