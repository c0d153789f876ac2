"""Gets embeddings and transcripts from OpenAI-compatible servers."""

import math
import mimetypes
from asyncio import sleep
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath

import httpx

from bot.backends.client import Backends
from bot.backends.prices import transcription_price
from bot.domain.agents import Provider, Transcription
from bot.domain.errors import ProviderError, RequestRefused
from bot.domain.phrases import Phrase
from bot.domain.speech import Recording, Transcript, TranscriptLost
from bot.domain.text import Json

# Providers go by the name, and each refuses some of these.
_AS_THEY_KNOW_IT = {".opus": ".ogg", ".oga": ".ogg", ".weba": ".webm", "": ".ogg"}
_PAUSES = (0.5, 1, 2)  # seconds before each new try, unless the provider names a time
_PAUSES_AT_A_RATE_LIMIT = (1, 2, 4, 8, 16, 32)  # which outlast a limit for each minute
_EMBEDDING_PATIENCE = 180  # seconds of pauses, in all
_TRANSCRIPTION_PATIENCE = 65  # a member is waiting


@dataclass(frozen=True)
class ProviderEmbedder:
    """Implements `Embedder` by asking an OpenAI-compatible server for the vectors of texts."""

    backends: Backends
    provider: Provider
    model: str

    async def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        """Ask for the vectors. A refusal is not repeated, since it is for the caller to find the text at fault."""
        request = partial(self.backends.call, self.provider, "/embeddings", json={"model": self.model, "input": texts})
        answer = await _patiently(request, _EMBEDDING_PATIENCE, unless=(RequestRefused,))
        try:
            items = sorted(answer["data"], key=lambda item: item.get("index") or 0)
            vectors = [list(map(float, item["embedding"])) for item in items]
        except (ValueError, LookupError, TypeError, AttributeError):
            vectors = []
        if len(vectors) != len(texts) or not all(vector and all(map(math.isfinite, vector)) for vector in vectors):
            raise RequestRefused(
                Phrase("{provider} did not answer with a vector for each text.", {"provider": self.provider.name})
            )
        return vectors


@dataclass(frozen=True)
class ProviderTranscriber:
    """Implements `Transcriber` by sending recordings to an OpenAI-compatible server."""

    backends: Backends
    settings: Transcription

    @property
    def model(self) -> str:
        return self.settings.model

    @property
    def price(self) -> float | None:
        """Return the owner's price in dollars a minute, or else the list price, if the model is a well-known one."""
        if self.settings.price is not None:
            return self.settings.price
        return transcription_price(self.settings.provider.base_url, self.model)

    async def transcribe(self, recording: Recording) -> Transcript:
        ending = PurePosixPath(recording.name).suffix.lower()
        name = "recording" + _AS_THEY_KNOW_IT.get(ending, ending)
        file = (name, recording.data, mimetypes.guess_type(name)[0] or "application/octet-stream")
        provider = self.settings.provider
        request = partial(
            self.backends.call, provider, "/audio/transcriptions", data={"model": self.model}, files={"file": file}
        )
        try:
            answer = await _patiently(request, _TRANSCRIPTION_PATIENCE)
        except ProviderError as error:
            if isinstance(error.__cause__, httpx.ReadTimeout):
                raise TranscriptLost(error.phrase) from error
            raise
        if not isinstance(words := answer.get("text"), str):
            raise TranscriptLost(Phrase("{provider} did not answer with a transcript.", {"provider": provider.name}))
        return Transcript(words, _seconds_in(answer))


async def _patiently(
    request: Callable[[], Awaitable[Json]], seconds: float, *, unless: tuple[type[ProviderError], ...] = ()
) -> Json:
    """Repeat a request after temporary errors, with pauses of up to `seconds` in all."""
    failures = 0
    while True:
        try:
            return await request()
        except ProviderError as error:
            pauses = _PAUSES_AT_A_RATE_LIMIT if error.status == httpx.codes.TOO_MANY_REQUESTS else _PAUSES
            if not error.transient or isinstance(error, unless) or failures >= len(pauses):
                raise
            pause = pauses[failures] if error.retry_after is None else max(error.retry_after, _PAUSES[0])
            if pause > seconds:
                raise
        await sleep(pause)
        seconds -= pause
        failures += 1


def _seconds_in(answer: Json) -> float:
    """Return the length that the provider reports for a recording, or 0 if it reports none that can be true."""
    usage = answer.get("usage")
    seconds = usage.get("seconds") if isinstance(usage, dict) else answer.get("duration")
    return seconds if isinstance(seconds, int | float) and 0 < seconds < 1e6 else 0
