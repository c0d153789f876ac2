"""This module words the notice under a turn that has failed at its provider: what that means, and then the cause."""

from bot.core.masking import Masker
from bot.domain.accounts import without_account
from bot.domain.errors import ProviderError
from bot.domain.outages import Fault
from bot.domain.phrases import Phrase, sentences

_MEANINGS = {
    Fault.DOWN: Phrase("The agent cannot answer just now. Try again later."),
    Fault.BUSY: Phrase("The agent is getting too many requests. Try again in a minute or so."),
    Fault.CREDIT: Phrase("The agent cannot answer until the bot's owner adds credit. Try again later."),
    Fault.LOGIN: Phrase("The agent cannot answer until the bot's owner mends its set-up. Try again later."),
}
_BROKEN_OFF = Phrase("This answer broke off, so it is incomplete. You can try again.")
_MAY_HAVE_ACTED = Phrase("The agent may have begun to act, so it was not asked again. Check before you retry.")
_REFUSED = Phrase("The agent could not answer this. If that goes on, tell the bot's owner.")


def notice_for(error: ProviderError, masker: Masker, *, has_text: bool, may_have_acted: bool) -> Phrase:
    """Return the notice for a failure. An error that is no fault of the connection or of HTTP explains itself."""
    cause = error.phrase.with_words(masker.mask).with_words(without_account)
    if may_have_acted and error.in_doubt:
        return sentences(_MAY_HAVE_ACTED, cause)
    if error.fault:
        return sentences(_BROKEN_OFF if has_text and error.fault is Fault.DOWN else _MEANINGS[error.fault], cause)
    return sentences(_REFUSED, cause) if error.status else cause
