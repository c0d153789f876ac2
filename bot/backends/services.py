"""What OpenAI-compatible servers offer besides chat: vectors and transcripts."""

import math
import mimetypes
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from bot.backends.client import Backends
from bot.domain.agents import Provider, Transcription
from bot.domain.errors import ProviderError
from bot.domain.speech import Recording

# Providers go by the name, and each refuses some of these.
_AS_THEY_KNOW_IT = {".opus": ".ogg", ".oga": ".ogg", ".weba": ".webm", "": ".ogg"}


@dataclass(frozen=True)
class ProviderEmbedder:
    """The Embedder for such a server."""

    backends: Backends
    provider: Provider
    model: str

    async def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        answer = await self.backends.call(self.provider, "/embeddings", json={"model": self.model, "input": texts})
        try:
            items = sorted(answer["data"], key=lambda item: item.get("index") or 0)
            vectors = [list(map(float, item["embedding"])) for item in items]
        except (ValueError, LookupError, TypeError, AttributeError):
            vectors = []
        if len(vectors) != len(texts) or not all(vector and all(map(math.isfinite, vector)) for vector in vectors):
            raise ProviderError(f"{self.provider.name} did not answer with a vector for each text.")
        return vectors


@dataclass(frozen=True)
class ProviderTranscriber:
    """The Transcriber."""

    backends: Backends
    settings: Transcription

    @property
    def model(self) -> str:
        return self.settings.model

    async def transcribe(self, recording: Recording) -> str:
        ending = PurePosixPath(recording.name).suffix.lower()
        name = "recording" + _AS_THEY_KNOW_IT.get(ending, ending)
        file = (name, recording.data, mimetypes.guess_type(name)[0] or "application/octet-stream")
        provider = self.settings.provider
        answer = await self.backends.call(
            provider, "/audio/transcriptions", data={"model": self.model}, files={"file": file}
        )
        if not isinstance(words := answer.get("text"), str):
            raise ProviderError(f"{provider.name} did not answer with a transcript.")
        return words
