"""Keeps each server's log channel up to date. The queue of entries is in the database, so no outage loses one."""

import asyncio
import logging
import time
from dataclasses import dataclass, field, replace

import discord
from cachetools import LRUCache

from bot.core.tasks import Tasks, delays, log_failure
from bot.core.wiring import Core
from bot.discord_ui import audiences
from bot.discord_ui.delivery.failures import OLD_MESSAGE_LIMIT, UNKNOWN_MESSAGE, DiscordError
from bot.discord_ui.delivery.pacer import Priority
from bot.discord_ui.delivery.redraws import Redraws
from bot.discord_ui.delivery.request_runner import urgency
from bot.discord_ui.delivery.rest import Rest, targets_of
from bot.discord_ui.delivery.uploads import Uploads, put_with_files
from bot.discord_ui.languages import speak
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import Post
from bot.discord_ui.render.records import change_post, log_post
from bot.domain.calls import CallState
from bot.domain.errors import StorageError
from bot.domain.phrases import Phrase
from bot.domain.records import CallRecord, Change, Record
from bot.domain.rules import ServerRules, Shards
from bot.store import post_cleanup, servers
from bot.store.database import Database
from bot.store.moderation import log_entries
from bot.store.moderation.log_entries import DueEntry
from bot.store.post_cleanup import CleanupAction

log = logging.getLogger(__name__)
_POLL_SECONDS = 0.5
_LONGEST_BACKOFF = 300
_OUTAGE_BACKOFF = 15
_SLOW_SECONDS = 1.5  # after this long, the next entry goes ahead of a slow one
_MOST_SLOW = 20
_REFUSED = Phrase("Discord refused to show this. Press Details.")


@dataclass
class _Queue:
    """Tracks the log entries of one server that are being sent: slow requests, and the state of their uploads."""

    guild_id: int
    slow: dict[int, asyncio.Task[DiscordError | None]] = field(default_factory=dict)  # by subject
    uploads: LRUCache[int, Uploads] = field(default_factory=lambda: LRUCache(_MOST_SLOW))


def ordinary_readers_of(guild: discord.Guild, rules: ServerRules) -> list[int]:
    channel = guild.get_channel(rules.log_channel_id)
    return audiences.ordinary_readers(channel, rules.moderator_roles) if channel else []


async def check_readers(core: Core, guild: discord.Guild) -> None:
    rules = await core.servers.rules(guild.id)
    if rules.log_channel_id:
        await core.servers.note_log_readers(guild.id, rules.log_channel_id, ordinary_readers_of(guild, rules))


def may_quote(client: discord.Client, record: Record, log_channel_id: int) -> bool:
    """Says whether the log may show a record's words, which takes that all its readers may read the thread.

    A private thread never qualifies, because the bot cannot list who is in it.
    """
    return not record.private and audiences.may_show(client, record.channel_id, log_channel_id)


async def check_quotes(client: discord.Client, db: Database, guild: discord.Guild) -> None:
    """Queues log entries for redrawing if they quote a channel that some reader of the log may no longer read."""
    for source_id, log_channel_id in await db.read(log_entries.quoted_channels, guild.id):
        if guild.get_channel(log_channel_id) and not audiences.may_show(client, source_id, log_channel_id):
            await db.write(log_entries.outdate_quotes, guild.id, source_id, log_channel_id)


class LogChannels:
    """Posts and edits the pending log entries of every server, with one task for each server."""

    def __init__(
        self,
        client: discord.Client,
        core: Core,
        db: Database,
        rest: Rest,
        redraws: Redraws,
        shards: Shards,
        tasks: Tasks,
    ) -> None:
        self._client = client
        self._core = core
        self._db = db
        self._rest = rest
        self._redraws = redraws
        self._shards = shards
        self._tasks = tasks
        self._draining: set[int] = set()
        self._reconciled: set[int] = set()  # the servers whose log holds no send that was never confirmed

    async def run(self) -> None:
        while True:
            try:
                for guild_id in set(await self._db.read(log_entries.guilds_due)) - self._draining:
                    if self._shards.serves(guild_id):
                        self._draining.add(guild_id)
                        self._tasks.spawn(self._drain(_Queue(guild_id)))
            except StorageError as error:
                log_failure("The log channel", error)
                await asyncio.sleep(30)
            await asyncio.sleep(_POLL_SECONDS)

    async def _drain(self, queue: _Queue) -> None:
        guild_id = queue.guild_id
        waits = delays(first=0.5, longest=_LONGEST_BACKOFF)
        try:
            while (rules := await self._db.read(servers.rules, guild_id)).log_channel_id:
                try:
                    if not await self._advance(queue, rules):
                        return
                    waits = delays(first=0.5, longest=_LONGEST_BACKOFF)
                except DiscordError as failure:
                    backoff = next(waits)
                    if backoff == 2:  # the third failure in a row
                        log.warning("The log channel of server %d fails (%s). Its entries are kept.", guild_id, failure)
                    if failure.transient:
                        backoff = max(min(backoff, _OUTAGE_BACKOFF), failure.retry_after)
                    await self._back_off(guild_id, rules, backoff)
        finally:
            self._draining.discard(guild_id)

    async def _advance(self, queue: _Queue, rules: ServerRules) -> bool:
        """Starts sending the next pending entry. Returns False when there is nothing left to do."""
        for subject_id in [subject_id for subject_id, task in queue.slow.items() if task.done()]:
            if failure := queue.slow.pop(subject_id).result():
                raise failure
        if queue.guild_id not in self._reconciled:
            await self._adopt_unconfirmed_sends(rules.log_channel_id)
            self._reconciled.add(queue.guild_id)
        entry = await self._db.read(log_entries.next_due, queue.guild_id, except_for=list(queue.slow))
        if entry is None or len(queue.slow) >= (2 * _MOST_SLOW if entry.alert else _MOST_SLOW):
            if queue.slow:
                await asyncio.sleep(_POLL_SECONDS)
            return bool(queue.slow)
        window = self._rest.window(rules.log_channel_id, to_edit=bool(entry.message_id and not entry.alert))
        if (wait := window.earliest - time.monotonic()) > 0:
            await asyncio.sleep(min(wait, _POLL_SECONDS))  # something more urgent may be due by then
            return True
        showing = self._tasks.spawn(self._try_to_show(queue, entry, rules))
        await asyncio.wait([showing], timeout=_SLOW_SECONDS)
        if not showing.done():
            queue.slow[entry.subject_id] = showing
        elif failure := showing.result():
            raise failure
        return True

    async def _back_off(self, guild_id: int, rules: ServerRules, seconds: float) -> None:
        """Waits for `seconds`, or until the server's rules change, as when a manager picks another log channel."""
        while seconds > 0 and await self._db.read(servers.rules, guild_id) == rules:
            await asyncio.sleep(min(seconds, 2))
            seconds -= 2

    async def _adopt_unconfirmed_sends(self, channel_id: int) -> None:
        for message in await self._rest.own_messages(channel_id):
            footers = (embed.get("footer", {}).get("text", "") for embed in message["embeds"])
            for subject_id in targets_of(message) | set(map(int, filter(str.isdecimal, footers))):
                alerted = bool(message["content"])
                await self._db.write(log_entries.adopt, subject_id, channel_id, int(message["id"]), alerted=alerted)

    async def _try_to_show(self, queue: _Queue, entry: DueEntry, rules: ServerRules) -> DiscordError | None:
        """Posts or edits one entry. Returns the error if it affects the whole channel, and otherwise None."""
        try:
            await self._show(queue, entry, rules)
        except DiscordError as failure:
            if failure.code == OLD_MESSAGE_LIMIT:
                await asyncio.sleep(failure.retry_after)
                return None
            if failure.in_doubt:
                self._reconciled.discard(queue.guild_id)
            return failure
        return None

    async def _show(self, queue: _Queue, entry: DueEntry, rules: ServerRules) -> None:
        record = await self._core.moderation.for_the_log(entry.subject_id)
        if record is None:
            await self._db.write(log_entries.remove, "subject_id = ?", entry.subject_id)
            return
        speak(self._rest.languages.of(queue.guild_id))
        urgency.set(Priority.ENDING if entry.alert else Priority.BACKGROUND)
        channel_id = rules.log_channel_id
        shown = entry

        async def put(post: Post) -> None:
            nonlocal shown
            shown = replace(shown, alert=0, channel_id=channel_id, message_id=await self._put(shown, rules, post))

        quotes = not isinstance(record, Change) and may_quote(self._client, record, channel_id)
        post = change_post(record) if isinstance(record, Change) else log_post(record, quotes=quotes)
        uploads = queue.uploads.setdefault(entry.subject_id, Uploads())
        try:
            await put_with_files(post, put, uploads)
        except DiscordError as failure:
            if not failure.about_content:
                raise
            await put(replace(post, content=marked_up(_REFUSED), embeds=(), files=()))
        is_waiting = isinstance(record, CallRecord) and record.call.state is CallState.WAITING
        if not await self._db.write(log_entries.mark_shown, shown, quotes=quotes):
            await self._db.write(post_cleanup.add, shown.message_id, queue.guild_id, channel_id, CleanupAction.DELETE)
        elif is_waiting and not await self._is_logging(queue.guild_id):
            await self._db.write(post_cleanup.add, shown.message_id, queue.guild_id, channel_id, CleanupAction.RETIRE)
        if quotes and not isinstance(record, Change) and not may_quote(self._client, record, channel_id):
            # Permissions changed while the entry was on its way, where `check_quotes` could not see it.
            await self._db.write(log_entries.outdate_quotes, queue.guild_id, record.channel_id, channel_id)
        if shown.message_id != entry.message_id:
            self._redraws.look_now()  # to clean up the message that this one replaces

    async def _is_logging(self, guild_id: int) -> bool:
        return bool((await self._db.read(servers.rules, guild_id)).log_channel_id)

    async def _put(self, entry: DueEntry, rules: ServerRules, post: Post) -> int:
        channel_id = rules.log_channel_id
        post = replace(post, verbatim=True)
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
        nonce = f"{entry.subject_id:x}.{(entry.message_id + channel_id) % 0xFFFFFFFB:x}"
        message_id = await self._rest.send(channel_id, post, nonce)
        if entry.version > 1 and not entry.message_id and not alerts:
            await self._rest.edit(channel_id, message_id, post)  # the nonce may have returned an older version
        return message_id
