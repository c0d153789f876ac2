"""Holds work that Discord has permanently refused in a channel, until the channel or its permissions change.

Retrying sooner would be useless, and refused requests count towards a ban.
"""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterable
from typing import Any

import discord
from cachetools import LRUCache, TTLCache

from bot.core.tasks import Tasks
from bot.discord_ui.delivery.failures import TOO_MANY_THREADS, DiscordError

Job = Callable[[int], Coroutine[Any, Any, object]]  # takes the channel's id
_THREAD_LIMIT_RETRY_SECONDS = 300
_MAX_CHANNELS = 20_000  # a job that is evicted waits for the next start


class BlockedWork:
    """Keeps refused jobs by channel, and runs them again when their thread or channel has changed."""

    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self._waiting: LRUCache[int, tuple[int, set[Job]]] = LRUCache(_MAX_CHANNELS)  # by channel, with its guild
        self._changed_at: TTLCache[int, float] = TTLCache(_MAX_CHANNELS, 600)

    def wait(self, guild_id: int, channel_id: int, job: Job, refusals: Iterable[DiscordError], tried_at: float) -> None:
        if self._changed_at.get(channel_id, 0) > tried_at:  # the refusal may be out of date already
            self._tasks.spawn(job(channel_id))
        else:
            self._waiting.setdefault(channel_id, (guild_id, set()))[1].add(job)
            # The server's thread limit can clear without any change to this channel, so retry on a timer.
            if any(refusal.code == TOO_MANY_THREADS for refusal in refusals):
                self._tasks.spawn(self._release_later(channel_id))

    def holds(self, channel_id: int, job: Job) -> bool:
        return channel_id in self._waiting and job in self._waiting[channel_id][1]

    def release(self, channel_id: int) -> None:
        self._changed_at[channel_id] = time.monotonic()
        _, jobs = self._waiting.pop(channel_id, (0, set()))
        for job in jobs:
            self._tasks.spawn(job(channel_id))

    def release_all_in(self, guild: discord.Guild) -> None:
        """Runs all of a server's waiting jobs again, because its permissions may have changed."""
        for channel_id in [channel for channel, (guild_id, _) in self._waiting.items() if guild_id == guild.id]:
            self.release(channel_id)

    async def _release_later(self, channel_id: int) -> None:
        await asyncio.sleep(_THREAD_LIMIT_RETRY_SECONDS)
        self.release(channel_id)
