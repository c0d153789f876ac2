"""Learns from the turns' requests which providers are failing, so that staff are told and fallbacks need not wait."""

import time
from dataclasses import dataclass, field, replace

from bot.core.model.outages import Outages
from bot.domain.errors import ProviderError
from bot.domain.outages import Fault, provider_service
from bot.domain.phrases import Name, Phrase, Value

SKIP_SECONDS = 90
_CAUSES = {
    Fault.DOWN: Phrase("The provider {name} is down ({detail}), so its agents cannot answer."),
    Fault.CREDIT: Phrase(
        "The account at the provider {name} is out of credit ({detail}). The bot's owner can top it up."
    ),
    Fault.LOGIN: Phrase(
        "The provider {name} refuses the bot's key ({detail}). The bot's owner can set another and restart."
    ),
}
_WITHOUT_A_STATUS = Phrase("no proper answer")
_RECOVERY = Phrase("The provider {name} answers again.")


class Skipped(ProviderError):
    """Reports that a provider was not asked, because it has just failed and another agent can answer."""


@dataclass
class _Trouble:
    """Holds a provider's latest failure, and for each model that has failed, until when it is skipped."""

    error: ProviderError
    at: float
    skipped_until: dict[str, float] = field(default_factory=dict)
    spares_other_models: bool = False


class ProviderHealth:
    """Tracks failures by provider and model.

    A rate limit concerns one model, and so may an overload or a lack of credit. So the success of a model that had not
    failed is no recovery, except after a refused key.
    """

    def __init__(self, outages: Outages) -> None:
        self._outages = outages
        self._troubles: dict[str, _Trouble] = {}

    def check(self, provider: str, model: str) -> None:
        """Raise Skipped if this model is known to be failing."""
        if trouble := self._troubles.get(provider):
            of_the_others = 0 if trouble.spares_other_models else max(trouble.skipped_until.values())
            if time.monotonic() < trouble.skipped_until.get(model, of_the_others):
                raise Skipped(trouble.error.phrase, fault=trouble.error.fault, status=trouble.error.status)

    async def note_failure(self, provider: str, model: str, error: ProviderError, guild_id: int) -> None:
        """Note a request that has failed for good. A rate limit passes by itself, so staff are not told of it."""
        if error.fault is None:
            return
        if not isinstance(error, Skipped):
            now = time.monotonic()
            earlier = self._troubles[provider].skipped_until if provider in self._troubles else {}
            until = {**earlier, model: now + min(error.retry_after or SKIP_SECONDS, SKIP_SECONDS)}
            bare = ProviderError(error.phrase, fault=error.fault, status=error.status)  # its traceback holds a prompt
            self._troubles[provider] = _Trouble(bare, now, until, spares_other_models=error.fault is Fault.BUSY)
        if error.fault is not Fault.BUSY:
            detail: Value = f"HTTP {error.status}" if error.status else _WITHOUT_A_STATUS
            cause = replace(_CAUSES[error.fault], values={"name": Name(provider), "detail": detail})
            await self._outages.report(provider_service(provider), error.fault, cause, guild_id)

    async def note_success(self, provider: str, model: str, *, asked_at: float) -> None:
        """Note an answer to a request that was sent at this monotonic time."""
        if trouble := self._troubles.get(provider):
            if asked_at < trouble.at:  # a long answer says nothing about a failure that came after its start
                return
            if model not in trouble.skipped_until and trouble.error.fault is not Fault.LOGIN:
                trouble.spares_other_models = True
                return
            del self._troubles[provider]
        await self._outages.resolve(provider_service(provider), replace(_RECOVERY, values={"name": Name(provider)}))
