"""These tests show what recordings cost, and that limits hold for them."""

import asyncio
from dataclasses import dataclass, field, replace

import httpx
import pytest

from bot.backends.services import ProviderTranscriber
from bot.core.masking import Masker
from bot.core.policy.budgets import Budgets
from bot.core.services.conversations import Admission
from bot.core.services.speech import Transcriptions
from bot.domain.agents import Provider, Transcription
from bot.domain.errors import ProviderError, Refusal
from bot.domain.history import Attachment, Conversation
from bot.domain.members import Member
from bot.domain.money import DOLLAR, Spent
from bot.domain.phrases import verbatim
from bot.domain.places import Intent
from bot.domain.rules import Limits
from bot.domain.speech import Recording, Transcript
from bot.store import usage
from harness.in_process import ALICE, GUILD, MOD, until, viewing

A_MINUTE = Recording("", b"OggS", stated_seconds=60)
OPENAI = Provider("openai", "openai", "https://api.openai.com/v1")
LOCAL = Provider("local", "openai", "http://localhost:8000/v1")


@dataclass
class Service:
    """This stands in for the Backends of a transcriber, with one answer or error for every call."""

    answer: object = field(default_factory=lambda: {"text": "Hello."})
    release: asyncio.Event | None = None
    calls: int = 0

    async def call(self, provider, path, **body):
        self.calls += 1
        if self.release:
            await self.release.wait()
        if isinstance(self.answer, Exception):
            raise self.answer
        return self.answer


def listener(chat, service, price=None, **limits):
    """Return a function that has one recording heard for one member."""
    chat.start()
    budgets = Budgets(chat.db, chat.core.prices, Limits(**limits))
    speech = Transcriptions(
        chat.db, budgets, Masker([]), ProviderTranscriber(service, Transcription(LOCAL, "tiny", price))
    )

    async def hear(recording=A_MINUTE, by=ALICE):
        async def fetch():
            return recording

        admission = Admission(by, Conversation(1, GUILD, 20, by.member.id, "agent", "small"), Intent.QUESTION)
        return await speech.transcribe(admission, Attachment(0, "voice.ogg"), fetch)

    return hear


def timed_out():
    error = ProviderError(verbatim("It timed out."))
    error.__cause__ = httpx.ReadTimeout("")
    return error


@pytest.mark.parametrize(
    ("size", "stated", "claimed", "seconds"),
    [
        (240_000, 60, 60, 60),
        (240_000, 60, 1, 60),
        (9, 0, 590, 590),
        (9, 0, 0, 600),
        (75_000, 0, 1, 100),
        (3_000_000, 0, 1, 600),
        (20_000_000, 1, 1, 500),
    ],
)
def test_a_recordings_length_is_not_taken_from_its_sender_alone(size, stated, claimed, seconds):
    assert Recording("", bytes(size), stated, claimed).seconds == seconds


def test_an_uncompressed_recording_is_not_taken_for_a_longer_one():
    assert Recording("", b"RIFF" + bytes(1_764_000), 10).seconds == 10


@pytest.mark.parametrize(
    ("provider", "given", "price"), [(OPENAI, None, 0.006), (OPENAI, 0, 0), (LOCAL, None, None), (LOCAL, 0.5, 0.5)]
)
def test_a_list_price_holds_only_at_its_vendor_and_the_owners_goes_first(provider, given, price):
    assert ProviderTranscriber(Service(), Transcription(provider, "whisper-1", given)).price == price


@pytest.mark.parametrize("odd", [None, [], {"seconds": "9"}, {"seconds": -1}, {"seconds": float("inf")}])
async def test_a_reported_length_that_cannot_be_true_is_ignored(odd):
    transcriber = ProviderTranscriber(Service({"text": "Hi.", "usage": odd}), Transcription(LOCAL, "tiny"))
    assert await transcriber.transcribe(A_MINUTE) == Transcript("Hi.")


@pytest.mark.both_engines
@pytest.mark.parametrize(
    ("price", "spent", "paid"),
    [(None, Spent(602, assumed=20_000), 602), (0.006, Spent(602, 6000, 602), 602), (0, Spent(602, 0, 602), 0)],
)
async def test_a_recording_is_charged_by_the_minute(chat, price, spent, paid):
    assert (await listener(chat, Service(), price)()).text == "Hello."
    assert (await chat.core.audit.costs(viewing(MOD).visibility, 1)).by_model == {"tiny": spent}
    assert await chat.db.read(usage.paid_for, GUILD, ALICE.member.id) == paid


@pytest.mark.parametrize(
    ("answer", "minutes"),
    [
        ({"text": "", "usage": {"type": "duration", "seconds": 3600}}, 60),
        ({"text": "Hi.", "duration": 30}, 0.5),
        ({"text": "a" * 54_000}, 30),
        ({}, 1),
        (timed_out(), 1),
        (ProviderError(verbatim("It refused.")), 0),
    ],
)
async def test_the_charge_is_corrected_by_what_the_provider_answers(chat, answer, minutes):
    await listener(chat, Service(answer), price=1)()
    costs = await chat.core.audit.costs(viewing(MOD).visibility, 1)
    assert costs.total.cost == minutes * DOLLAR and bool(costs.by_model) == bool(minutes)


@pytest.mark.both_engines
async def test_many_members_recordings_at_once_stop_at_the_limit_and_the_log_is_warned(chat):
    service = Service(release=asyncio.Event())
    hear = listener(chat, service, monthly_cost=30_000)
    hearings = [asyncio.create_task(hear(by=replace(ALICE, member=Member(number, "")))) for number in range(1, 9)]
    await until(lambda: sum(hearing.done() for hearing in hearings) == 6)
    service.release.set()
    outcomes = await asyncio.gather(*hearings, return_exceptions=True)
    assert service.calls == 2 and sum(isinstance(outcome, Refusal) for outcome in outcomes) == 6
    (warning,) = await chat.core.audit.changes(GUILD, 1)
    assert "$0.04 is assumed" in str(warning.what)


async def test_one_members_forged_lengths_are_found_out_before_their_next_recording(chat):
    service = Service({"text": "", "duration": 3600})
    hear = listener(chat, service, monthly_cost=DOLLAR)
    await asyncio.gather(*(hear() for _ in range(5)), return_exceptions=True)
    assert service.calls == 1


async def test_the_default_ceiling_holds_for_silence_but_not_for_free_transcription(chat):
    hear = listener(chat, Service({"text": ""}), paid_member_tokens=600)
    await hear()
    with pytest.raises(Refusal, match="MAX_MEMBER_TOKENS"):
        await hear()
    assert (await listener(chat, Service(), price=0, paid_member_tokens=600)()).text == "Hello."
