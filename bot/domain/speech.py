"""Recordings, and how they become words."""

from dataclasses import dataclass, field
from typing import Protocol

MAX_SECONDS = 600


@dataclass(frozen=True)
class Recording:
    """A voice message or an audio file."""

    name: str
    data: bytes = field(repr=False)


class Transcriber(Protocol):
    """How the core reaches the owner's model for speech."""

    @property
    def model(self) -> str: ...

    async def transcribe(self, recording: Recording) -> str:
        """Raises ProviderError."""
