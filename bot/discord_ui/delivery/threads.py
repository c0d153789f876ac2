"""Explains why a thread could not be opened."""

from bot.discord_ui import permissions
from bot.discord_ui.delivery.failures import TOO_MANY_THREADS, DiscordError
from bot.discord_ui.places import NO_THREADS_HERE
from bot.domain import clock

_BLOCKED_TITLE = 200001
_WRONG_CHANNEL = 50024


def why_no_thread(failure: DiscordError, missing: list[str]) -> str:
    if failure.status == 429:
        when = int(clock.now() + failure.retry_after) + 1
        return f"Discord limits how fast I may open threads here. Ask again <t:{when}:R>, or in an existing thread."
    if failure.status == 403:
        return f"I could not open a thread, because I lack the {permissions.named(missing)}."
    return {
        TOO_MANY_THREADS: "This server has reached Discord's limit of active threads. Close some, and ask again.",
        _BLOCKED_TITLE: "This server's AutoMod refused the thread's name. Start your question with other words.",
        _WRONG_CHANNEL: NO_THREADS_HERE,
    }.get(failure.code, f"Discord would not let me open a thread ({failure}). Please ask again.")
