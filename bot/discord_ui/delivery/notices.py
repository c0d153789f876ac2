"""Posts notices: the bot's messages that are not answers, such as the reason why a question got none.

A notice stays in the database until Discord has accepted or permanently refused it.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

import discord

from bot.core.outbox import Outbox
from bot.core.tasks import Locks, Tasks, log_failure
from bot.discord_ui import permissions
from bot.discord_ui.delivery.failures import CANNOT_REPLY, DiscordError, persistently
from bot.discord_ui.delivery.rest import Rest
from bot.discord_ui.languages import speak
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import Button, Post
from bot.domain.errors import StorageError
from bot.domain.notices import Notice, NoticeKind
from bot.domain.phrases import Phrase, RoleMention
from bot.domain.rules import Shards
from bot.store import notices
from bot.store.database import Database

log = logging.getLogger(__name__)
_MOST_WAITING = 2000  # more stay stored, for the next start
_STORE_SECONDS = 2


class Notices:
    """Stores notices and sends them to Discord, in order within each channel."""

    def __init__(self, client: discord.Client, db: Database, rest: Rest, tasks: Tasks) -> None:
        self._client = client
        self._db = db
        self._rest = rest
        self._tasks = tasks
        self._channels = Locks()
        self._waiting: set[int] = set()

    async def tell(self, guild_id: int, channel_id: int, told: Phrase, *, about: int, reply: bool = True) -> None:
        """Stores a notice and starts sending it. Returns without waiting for Discord."""
        notice = Notice(about, guild_id, channel_id, told, NoticeKind.REPLY if reply else NoticeKind.PLAIN)
        with suppress(StorageError, TimeoutError):  # the notice may itself be about a database failure
            async with asyncio.timeout(_STORE_SECONDS):
                await self._db.write(notices.add, notice)
        self._start(notice, in_doubt=False)

    async def run(self, outbox: Outbox, shards: Shards) -> None:
        """Sends the notices that the core stores, whenever the outbox signals new ones. Runs until cancelled."""
        while True:
            await outbox.has_news.wait()
            outbox.has_news.clear()
            try:
                await self.recover(shards)
            except StorageError as error:
                log_failure("Reading the notices", error)

    async def recover(self, shards: Shards) -> None:
        for notice in await self._db.read(notices.due):
            if shards.serves(notice.guild_id):
                self._start(notice, in_doubt=True)

    def _start(self, notice: Notice, *, in_doubt: bool) -> None:
        if notice.id not in self._waiting and len(self._waiting) < _MOST_WAITING:
            self._waiting.add(notice.id)
            self._tasks.spawn(self._deliver(notice, in_doubt))

    async def _deliver(self, notice: Notice, in_doubt: bool) -> None:
        speak(self._rest.languages.of(notice.guild_id))
        try:
            async with self._channels[notice.channel_id]:
                await self._send(notice, in_doubt)
        except DiscordError as failure:
            text = "Could not say this in channel %d (%s; check Send Messages): %s"  # not for Discord
            log.warning(text, notice.channel_id, failure, notice.phrase)
        try:
            await self._db.write(notices.remove, notice.id)
        finally:
            self._waiting.discard(notice.id)

    async def _send(self, notice: Notice, in_doubt: bool) -> None:
        def send(reply_to: int) -> Callable[[], Awaitable[int]]:
            post = self._post(notice)
            return self._rest.sender(notice.channel_id, post, f"n{notice.id}", notice.id, reply_to, in_doubt=in_doubt)

        replies = notice.kind is NoticeKind.REPLY
        try:
            await persistently(send(notice.id if replies else 0))
        except DiscordError as failure:
            if not replies or not (failure.code == CANNOT_REPLY or failure.about_permissions):
                raise
            await persistently(send(0))  # replying takes a permission of its own

    def _post(self, notice: Notice) -> Post:
        """Renders a notice as a post.

        A notice that can arrive in the middle of a reply has its own button, so that the reply's writer does not
        mistake it for one of its own unconfirmed posts.
        """
        text = marked_up(notice.phrase)
        match notice.kind:
            case NoticeKind.PLAIN | NoticeKind.REPLY:
                return Post(text)
            case NoticeKind.LEARNED:
                remove = Button(Phrase("Remove from the knowledge"), "unlearn", notice.channel_id)
                in_step = marked_up(Phrase("What you edit or delete here changes there too."))
                return Post(f"-# 📚 {text} {in_step}", rows=((remove,),))
            case NoticeKind.HANDOVER:
                (role_id,) = (
                    value.role_id for value in notice.phrase.values.values() if isinstance(value, RoleMention)
                )
                from_now = marked_up(Phrase("From here on I answer only when mentioned, until `/resume`."))
                lines = [f"🙋 {text}", f"-# {from_now}"]
                if fault := permissions.why_no_ping(self._client.get_channel(notice.channel_id), role_id):
                    lines.insert(1, f"⚠️ {marked_up(fault)}")
                resume = Button(Phrase("Bring the agent back"), "resume", notice.channel_id)
                return Post("\n".join(lines), rows=((resume,),), ping_role_id=role_id)
