"""These tests show when a request for vectors or a transcript is repeated, and after which pauses."""

from dataclasses import dataclass

import pytest

from bot.backends import services
from bot.backends.failures import http_failure
from bot.backends.services import ProviderEmbedder, ProviderTranscriber
from bot.domain.agents import Provider, Transcription
from bot.domain.errors import ProviderError
from bot.domain.speech import Recording

PROVIDER = Provider("local", "openai", "http://localhost:8000/v1")


@dataclass
class Service:
    """This stands in for the Backends, and answers once its failures are used up."""

    failures: list

    async def call(self, provider, path, **body):
        if self.failures:
            raise self.failures.pop(0)
        return {"text": "Hello.", "data": [{"embedding": [1]}]}


def failure(status, retry_after=None):
    return http_failure("local", status, "No.", {"retry-after": retry_after} if retry_after else {})


def embed(*failures):
    return ProviderEmbedder(Service(list(failures)), PROVIDER, "small").embed(["Hello."])


def transcribe(*failures):
    transcriber = ProviderTranscriber(Service(list(failures)), Transcription(PROVIDER, "tiny", None))
    return transcriber.transcribe(Recording("", b"OggS"))


@pytest.fixture
def pauses(monkeypatch):
    async def note(seconds):
        taken.append(seconds)

    taken = []
    monkeypatch.setattr(services, "sleep", note)
    return taken


@pytest.mark.parametrize("ask", [embed, transcribe])
async def test_a_busy_provider_is_asked_again_when_it_says_or_until_a_minute_is_over(ask, pauses):
    assert await ask(failure(429, "7"), failure(503)) and pauses == [7, 1]
    pauses.clear()
    assert await ask(*[failure(429)] * 6) and sum(pauses) > 60


@pytest.mark.parametrize(
    ("ask", "error"),
    [
        (embed, failure(401)),
        (embed, failure(500)),
        (embed, failure(429, "3600")),
        (transcribe, failure(400)),
        (transcribe, failure(429, "120")),
    ],
)
async def test_a_refusal_is_not_repeated_and_a_long_time_is_not_waited(ask, error, pauses):
    with pytest.raises(ProviderError):
        await ask(error)
    assert pauses == []


async def test_an_outage_is_given_up_on(pauses):
    with pytest.raises(ProviderError):
        await embed(*[failure(503)] * 4)
    assert len(pauses) == 3
