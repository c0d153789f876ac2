"""Fetches messages from Discord, and retries after temporary failures."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Protocol, TypeVar

import discord

from bot.discord_ui.delivery.failures import Backoff, DiscordError
from bot.discord_ui.delivery.rest import Rest

T = TypeVar("T")
PAGE = 100  # messages
_TRIES = 5
_LONGEST_OUTAGE = 3600  # seconds


class Fetch(Protocol):
    """Runs one of discord.py's fetches, or raises DiscordError."""

    async def __call__(self, request: Callable[[], Awaitable[T]], /) -> T: ...


def patiently(rest: Rest, *, answer_in: int = 0) -> Fetch:
    """Returns a Fetch that tries a few times before it gives up.

    For a question, `answer_in` is its channel. A try does not count while the bot could not post there anyway.
    """

    async def could_answer() -> bool:
        try:
            await rest.typing(answer_in)
        except DiscordError as failure:
            return not failure.transient
        return True

    async def fetch(request: Callable[[], Awaitable[T]]) -> T:
        deadline = time.monotonic() + _LONGEST_OUTAGE
        backoff = Backoff()
        tries = 0
        while True:
            try:
                return await rest.read(request)
            except DiscordError as failure:
                if not failure.transient or (failure.blocked and not answer_in):
                    raise
                tries += not answer_in or await could_answer()
                if tries >= _TRIES or time.monotonic() > deadline:
                    raise
                await asyncio.sleep(backoff.after(failure))

    return fetch


async def page_before(
    fetch: Fetch, channel: discord.abc.Messageable, before: int = 0, limit: int = PAGE
) -> list[discord.Message]:
    """Fetches a page of messages, newest first. Without Read Message History it is empty, with no error."""
    return await fetch(partial(_listed, channel, discord.Object(before) if before else None, limit))


async def _listed(channel: discord.abc.Messageable, before: discord.Object | None, limit: int) -> list[discord.Message]:
    found = []
    async for message in channel.history(limit=limit, before=before):
        found.append(message)
    return found


async def page_after(fetch: Fetch, channel: discord.abc.Messageable, after: int) -> list[discord.Message]:
    """Fetch the messages that follow an id, oldest first."""

    async def listed() -> list[discord.Message]:
        return [message async for message in channel.history(limit=PAGE, after=discord.Object(after))]

    return await fetch(listed)
