"""Copies tool calls into each server's log channel. The queue is in the database, so no outage loses an entry."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace

from bot.core.tasks import Tasks, delays, log_failure
from bot.discord_ui.delivery.pacer import Priority
from bot.discord_ui.delivery.rest import UNKNOWN_MESSAGE, Rest
from bot.discord_ui.delivery.wire import DiscordError, urgency
from bot.discord_ui.render.posts import Post, without_extras
from bot.discord_ui.render.records import entry_post
from bot.domain.errors import StorageError
from bot.domain.rules import ServerRules, Shards
from bot.store import calls, log_entries, servers
from bot.store.database import Database
from bot.store.log_entries import DueEntry

log = logging.getLogger(__name__)
_POLL_SECONDS = 0.5
_LONGEST_BACKOFF = 300


class LogChannels:
    """Works off each server's queue in a task of its own."""

    def __init__(self, db: Database, rest: Rest, shards: Shards, tasks: Tasks) -> None:
        self._db = db
        self._rest = rest
        self._shards = shards
        self._tasks = tasks
        self._draining: set[int] = set()

    async def run(self) -> None:
        while True:
            try:
                for guild_id in set(await self._db.read(log_entries.guilds_due)) - self._draining:
                    if self._shards.serves(guild_id):
                        self._draining.add(guild_id)
                        self._tasks.spawn(self._drain(guild_id))
            except StorageError as error:
                log_failure("The log channel", error)
                await asyncio.sleep(30)
            await asyncio.sleep(_POLL_SECONDS)

    async def _drain(self, guild_id: int) -> None:
        waits = delays(first=0.5, longest=_LONGEST_BACKOFF)
        try:
            while entry := await self._db.read(log_entries.next_due, guild_id):
                rules = await self._db.read(servers.rules, guild_id)
                if not rules.log_channel_id:
                    return
                try:
                    await self._show(entry, rules)
                    waits = delays(first=0.5, longest=_LONGEST_BACKOFF)
                except DiscordError as failure:
                    backoff = next(waits)
                    if backoff == 2:  # the third failure in a row
                        log.warning("The log channel of server %d fails (%s). Its entries are kept.", guild_id, failure)
                    await self._back_off(guild_id, rules, backoff)
        finally:
            self._draining.discard(guild_id)

    async def _back_off(self, guild_id: int, rules: ServerRules, seconds: float) -> None:
        """Wait, unless a manager picks another channel meanwhile."""
        while seconds > 0 and await self._db.read(servers.rules, guild_id) == rules:
            await asyncio.sleep(min(seconds, 2))
            seconds -= 2

    async def _show(self, entry: DueEntry, rules: ServerRules) -> None:
        record = await self._db.read(calls.get, entry.call_id)
        if record is None:
            return
        urgency.set(Priority.ENDING if entry.alert else Priority.BACKGROUND)
        post = entry_post(record)
        try:
            message_id = await self._put(entry, rules, post)
        except DiscordError as failure:
            if failure.about_content:  # one entry that Discord dislikes must not block the rest
                post = replace(post, content="Discord refused to show this tool call. Press Details.", embeds=())
            elif not (failure.status == 403 and post.files):
                raise
            message_id = await self._put(entry, rules, without_extras(post, embeds=True, files=False))
        await self._db.write(log_entries.mark_shown, entry.call_id, entry.version, rules.log_channel_id, message_id)

    async def _put(self, entry: DueEntry, rules: ServerRules, post: Post) -> int:
        channel_id = rules.log_channel_id
        alerts = entry.alert and post.content
        if entry.message_id and entry.channel_id == channel_id and not alerts:
            try:
                await self._rest.edit(channel_id, entry.message_id, post)
                return entry.message_id
            except DiscordError as failure:
                if failure.code != UNKNOWN_MESSAGE:
                    raise
        if alerts and rules.ping_role_id:
            post = replace(post, content=f"<@&{rules.ping_role_id}> {post.content}", ping_role_id=rules.ping_role_id)
        # The nonce is the same for every try at replacing the same message, so a lost answer posts nothing twice.
        nonce = f"{entry.call_id:x}.{(entry.message_id + channel_id) % 0xFFFFFFFB:x}"
        message_id = await self._rest.send(channel_id, post, nonce)
        if entry.version > 1 and not entry.message_id and not alerts:
            await self._rest.edit(channel_id, message_id, post)  # that may have been an earlier version's message
        if entry.message_id:
            with suppress(DiscordError):
                await self._rest.delete(entry.channel_id, entry.message_id)
        return message_id
