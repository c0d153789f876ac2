"""Tells a member why they get no answer. A notice is stored until Discord has it, through outages and restarts."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from bot.core.tasks import Locks, Tasks
from bot.discord_ui.delivery.failures import CANNOT_REPLY, DiscordError, persistently
from bot.discord_ui.delivery.rest import Rest
from bot.discord_ui.render.posts import Post
from bot.domain.errors import StorageError
from bot.domain.rules import Shards
from bot.store import notices
from bot.store.database import Database
from bot.store.notices import Notice

log = logging.getLogger(__name__)
_MOST_WAITING = 2000  # more stay stored, for the next start
_STORE_SECONDS = 2


class Notices:
    """Sends each channel's notices in order."""

    def __init__(self, db: Database, rest: Rest, tasks: Tasks) -> None:
        self._db = db
        self._rest = rest
        self._tasks = tasks
        self._channels = Locks()
        self._waiting: set[int] = set()

    async def tell(self, guild_id: int, channel_id: int, text: str, *, about: int, reply: bool = True) -> None:
        """Returns once it is on its way."""
        notice = Notice(about, guild_id, channel_id, text, reply)
        with suppress(StorageError, TimeoutError):  # it may well be about the database
            async with asyncio.timeout(_STORE_SECONDS):
                await self._db.write(notices.add, notice)
        self._start(notice, in_doubt=False)

    async def recover(self, shards: Shards) -> None:
        for notice in await self._db.read(notices.due):
            if shards.serves(notice.guild_id):
                self._start(notice, in_doubt=True)

    def _start(self, notice: Notice, *, in_doubt: bool) -> None:
        if notice.id not in self._waiting and len(self._waiting) < _MOST_WAITING:
            self._waiting.add(notice.id)
            self._tasks.spawn(self._deliver(notice, in_doubt))

    async def _deliver(self, notice: Notice, in_doubt: bool) -> None:
        try:
            async with self._channels[notice.channel_id]:
                await self._send(notice, in_doubt)
        except DiscordError as failure:
            text = "Could not say this in channel %d (%s; check Send Messages): %s"
            log.warning(text, notice.channel_id, failure, notice.text)
        finally:
            self._waiting.discard(notice.id)
        await self._db.write(notices.remove, notice.id)

    async def _send(self, notice: Notice, in_doubt: bool) -> None:
        def send(reply_to: int) -> Callable[[], Awaitable[int]]:
            post = Post(notice.text)
            return self._rest.sender(notice.channel_id, post, f"n{notice.id}", notice.id, reply_to, in_doubt=in_doubt)

        try:
            await persistently(send(notice.id if notice.replies else 0))
        except DiscordError as failure:
            if not notice.replies or not (failure.code == CANNOT_REPLY or failure.about_permissions):
                raise
            await persistently(send(0))  # replying takes a permission of its own
