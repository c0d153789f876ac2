"""Explains why a thread could not be opened."""

from bot.discord_ui import permissions
from bot.discord_ui.delivery.failures import TOO_MANY_THREADS, DiscordError
from bot.discord_ui.places import NO_THREADS_HERE
from bot.domain import clock
from bot.domain.phrases import Moment, Phrase

_BLOCKED_TITLE = 200001
_WRONG_CHANNEL = 50024
_BY_CODE = {
    TOO_MANY_THREADS: Phrase("This server has reached Discord's limit of active threads. Close some, and ask again."),
    _BLOCKED_TITLE: Phrase("This server's AutoMod refused the thread's name. Start your question with other words."),
    _WRONG_CHANNEL: NO_THREADS_HERE,
}


def why_no_thread(failure: DiscordError, missing: list[Phrase]) -> Phrase:
    if failure.status == 429:
        told = Phrase("Discord limits how fast I may open threads here. Ask again {when}, or in an existing thread.")
        return told.with_values(when=Moment(int(clock.now() + failure.retry_after) + 1, relative=True))
    if failure.status == 403:
        told = Phrase("I could not open a thread, because I lack {permissions}.")
        return told.with_values(permissions=permissions.named(missing))
    otherwise = Phrase("Discord would not let me open a thread ({error}). Please ask again.", {"error": failure.phrase})
    return _BY_CODE.get(failure.code, otherwise)
