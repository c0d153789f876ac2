"""Turns members' recordings into words: once each, and at the cost of whoever asks."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from bot.core.masking import Masker
from bot.core.policy.budgets import Budgets
from bot.core.services.conversations import Admission
from bot.domain.errors import ProviderError
from bot.domain.history import Attachment
from bot.domain.speech import MAX_SECONDS, Recording, Transcriber
from bot.domain.text import clip, estimate_tokens
from bot.domain.usage import estimated
from bot.store import attachments, usage
from bot.store.database import Database
from bot.store.usage import Bill

log = logging.getLogger(__name__)

TOO_LONG = f"it is longer than {MAX_SECONDS // 60} minutes"
_SWITCHED_OFF = "I cannot listen to recordings, since my owner has not switched transcription on"
_MAX_WORDS = 30_000  # characters


@dataclass(frozen=True)
class Speech:
    """The member has been admitted."""

    _db: Database
    _budgets: Budgets
    _masker: Masker
    _transcriber: Transcriber | None

    async def hear(
        self, admission: Admission, file: Attachment, fetch: Callable[[], Awaitable[Recording]]
    ) -> Attachment:
        """The file with its words, or with why it has none. Raises a Refusal if a budget is used up."""
        if self._transcriber is None:
            return file.unread(_SWITCHED_OFF)
        words = await self._db.read(attachments.words_of, file.id) if file.id else ""
        if not words:
            actor = admission.actor
            (await self._budgets.status(actor.guild_id, actor.member)).check()
            try:
                words = clip(self._masker.mask(await self._transcriber.transcribe(await fetch())).strip(), _MAX_WORDS)
            except ProviderError as error:
                log.warning("A recording could not be transcribed: %s", error)
                return file.unread(f"it could not be transcribed ({self._masker.mask(str(error)).rstrip('.')})")
            bill = Bill(actor.member.id, admission.conversation.agent, "", self._transcriber.model)
            await self._db.write(usage.add, admission.conversation, bill, estimated(output=estimate_tokens(words) + 1))
        return Attachment(file.id, file.name, words, spoken=True) if words else file.unread("I heard no words in it")
