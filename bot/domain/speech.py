"""Defines recordings, the estimate of their length, and the protocol that turns them into words."""

from dataclasses import dataclass, field
from typing import Protocol

from bot.domain.errors import ProviderError

MAX_SECONDS = 600

# Bytes a second.
_SPARSEST = 750  # Opus at 6 kbit/s
_DENSEST = 40_000  # MP3 at 320 kbit/s
_DENSEST_LOSSLESS = 192_000  # 16 bits in stereo at 48 kHz
_LOSSLESS = (b"RIFF", b"fLaC")


@dataclass(frozen=True)
class Recording:
    """Holds a voice message or an audio file. Its sender can forge both of its stated lengths."""

    name: str
    data: bytes = field(repr=False)
    stated_seconds: float = 0  # by the file itself; 0 if it does not say
    claimed_seconds: float = 0  # by the message; 0 if it does not say

    @property
    def seconds(self) -> float:
        """Estimate the length cautiously, as the longest of what the file, the message and the size suggest."""
        if not (self.stated_seconds or self.claimed_seconds):
            return MAX_SECONDS
        densest = _DENSEST_LOSSLESS if self.data.startswith(_LOSSLESS) else _DENSEST
        by_size = len(self.data) / (densest if self.stated_seconds else _SPARSEST)
        return max(self.stated_seconds, self.claimed_seconds, min(by_size, MAX_SECONDS))


@dataclass(frozen=True)
class Transcript:
    """Holds a recording's words, and the length that the provider has billed if it says so."""

    words: str
    seconds: float = 0


class TranscriptLost(ProviderError):
    """Reports that the provider took a recording but gave no transcript in time, so it may well charge for it."""


class Transcriber(Protocol):
    """Turns recordings into words with the owner's speech model."""

    @property
    def model(self) -> str: ...

    @property
    def price(self) -> float | None:
        """Return the price in dollars a minute, or None if it is unknown."""

    async def transcribe(self, recording: Recording) -> Transcript:
        """Return the recording's words. Raises ProviderError."""
