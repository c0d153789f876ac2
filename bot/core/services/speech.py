"""Turns members' recordings into words: once each, and at the cost of whoever asks."""

import logging
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from bot.core.masking import Masker
from bot.core.policy.billing import warn_of_spending
from bot.core.policy.budgets import Budgets, status_in
from bot.core.services.conversations import Admission
from bot.core.tasks import Locks
from bot.domain.errors import ProviderError
from bot.domain.history import Attachment
from bot.domain.money import ASSUMED_A_MINUTE, DOLLAR
from bot.domain.phrases import Phrase
from bot.domain.speech import MAX_SECONDS, Recording, Transcriber, TranscriptLost
from bot.domain.text import clip, estimate_tokens
from bot.domain.usage import Usage, estimated
from bot.store import attachments, usage
from bot.store.database import Database, Sql
from bot.store.usage import Bill

log = logging.getLogger(__name__)

TOO_LONG = Phrase("it is longer than {minutes} minutes", {"minutes": MAX_SECONDS // 60})
_SWITCHED_OFF = Phrase("I cannot listen to recordings, since my owner has not switched transcription on")
_MAX_WORDS = 30_000  # characters
_TOKENS_A_SECOND = 10  # so that silence, which has no words, uses up a budget of tokens too
_FASTEST_SPEECH = 30  # characters a second


@dataclass(frozen=True)
class Transcriptions:
    """Transcribes members' recordings and charges for them. The caller must have admitted the member."""

    _db: Database
    _budgets: Budgets
    _masker: Masker
    _transcriber: Transcriber | None
    _members: Locks = field(default_factory=Locks)

    async def transcribe(
        self, admission: Admission, file: Attachment, fetch: Callable[[], Awaitable[Recording]]
    ) -> Attachment:
        """Return the file with its words, or with why it has none. Raises a Refusal if a budget is used up."""
        if self._transcriber is None:
            return file.unread(_SWITCHED_OFF)
        actor = admission.actor
        # A forged length shows only in the transcript, so each of a member's recordings is settled before the next.
        async with self._members[actor.member.id]:
            words = await self._db.read(attachments.words_of, file.id) if file.id else ""
            if not words:
                (await self._budgets.status(actor.guild_id, actor.member)).check(free=self._transcriber.price == 0)
                try:
                    words = await self._transcribe_and_charge(self._transcriber, admission, await fetch())
                except ProviderError as error:
                    log.warning("A recording could not be transcribed: %s", error)
                    cause = error.phrase.with_words(self._masker.mask)
                    return file.unread(Phrase("it could not be transcribed ({cause})", {"cause": cause}))
        return (
            Attachment(file.id, file.name, words, spoken=True)
            if words
            else file.unread(Phrase("I heard no words in it"))
        )

    async def _transcribe_and_charge(self, transcriber: Transcriber, admission: Admission, recording: Recording) -> str:
        """Return a recording's words, and charge for them. The charge is made in advance, and corrected afterwards."""
        actor, conversation, limits = admission.actor, admission.conversation, self._budgets.limits
        bill = Bill(actor.member.id, conversation.agent, "", transcriber.model)
        advance = _charge(recording.seconds, "", transcriber.price)
        day = usage.today()

        async def pay_in_advance(sql: Sql) -> None:
            # In one transaction with the check, so that of many recordings at once each sees those before it.
            (await status_in(sql, actor.guild_id, actor.member, limits)).check(free=transcriber.price == 0)
            await usage.add(sql, conversation, bill, advance, day)

        async def settle(sql: Sql, charge: Usage) -> None:
            await usage.add(sql, conversation, bill, -advance, day)
            await usage.add(sql, conversation, bill, charge, day)
            await warn_of_spending(sql, actor.guild_id, limits)

        await self._db.write(pay_in_advance)
        try:
            transcript = await transcriber.transcribe(recording)
        except ProviderError as error:
            await self._db.write(settle, advance if isinstance(error, TranscriptLost) else Usage())
            raise
        words = clip(self._masker.mask(transcript.words).strip(), _MAX_WORDS)
        seconds = transcript.seconds or max(recording.seconds, len(transcript.words) / _FASTEST_SPEECH)
        await self._db.write(settle, _charge(seconds, words, transcriber.price))
        return words


def _charge(seconds: float, words: str, dollars_a_minute: float | None) -> Usage:
    """Return the tokens and the cost of a transcription, by the begun second. Without a price, the cost is assumed."""
    whole_seconds = math.ceil(seconds)
    tokens = estimated(input=whole_seconds * _TOKENS_A_SECOND, output=estimate_tokens(words))
    if dollars_a_minute is None:
        return replace(tokens, assumed=round(ASSUMED_A_MINUTE * whole_seconds / 60))
    return replace(tokens, cost=round(dollars_a_minute * DOLLAR * whole_seconds / 60), priced=tokens.total)
