"""This module words the notice under a turn that has failed at its provider: what that means, and then the cause."""

from dataclasses import replace

from bot.core.masking import Masker
from bot.domain.accounts import without_account
from bot.domain.errors import ProviderError
from bot.domain.outages import Fault
from bot.domain.phrases import Phrase

_MEANINGS = {
    Fault.DOWN: Phrase("The agent cannot answer just now. Try again later. {cause}"),
    Fault.BUSY: Phrase("The agent is getting too many requests. Try again in a minute or so. {cause}"),
    Fault.CREDIT: Phrase("The agent cannot answer until the bot's owner adds credit. Try again later. {cause}"),
    Fault.LOGIN: Phrase("The agent cannot answer until the bot's owner mends its set-up. Try again later. {cause}"),
}
_BROKEN_OFF = Phrase("This answer broke off, so it is incomplete. You can try again. {cause}")
_MAY_HAVE_ACTED = Phrase("The agent may have begun to act, so it was not asked again. Check before you retry. {cause}")
_REFUSED = Phrase("The agent could not answer this. If that goes on, tell the bot's owner. {cause}")


def notice_for(error: ProviderError, masker: Masker, *, has_text: bool, may_have_acted: bool) -> Phrase:
    """Return the notice for a failure. An error that is no fault of the connection or of HTTP explains itself."""
    if may_have_acted and error.in_doubt:
        notice = _MAY_HAVE_ACTED
    elif error.fault:
        notice = _BROKEN_OFF if has_text and error.fault is Fault.DOWN else _MEANINGS[error.fault]
    elif error.status:
        notice = _REFUSED
    else:
        return error.phrase
    return replace(notice, values={"cause": without_account(masker.mask(str(error)))})
