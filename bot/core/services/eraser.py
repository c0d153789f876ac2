"""This module keeps the history in step with deletions, and with what members and owners ask to have erased."""

import asyncio
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from cachetools import TTLCache

from bot.core.feature import Features
from bot.core.policy.access import Access, Rank
from bot.core.tasks import Tasks, log_failure
from bot.core.turn.dispatcher import Dispatcher
from bot.domain import clock
from bot.domain.answers import Paginate, on_one_page
from bot.domain.errors import StorageError
from bot.domain.ids import DAY, id_at
from bot.domain.phrases import Mention, Phrase
from bot.domain.rules import Actor, Shards
from bot.store import guilds, messages, posts, quotes, reminders, turns
from bot.store.database import Database, Sql
from bot.store.erasure import deletions, member_erasure, retention
from bot.store.moderation import changes

IDLE_DAYS = 365  # after which a conversation or a note goes, unless the owner has set a retention
_FOLLOW_SECONDS = 1


class Eraser:
    """Erases what is stored, and stops the running turns that this upsets."""

    def __init__(self, db: Database, access: Access, dispatcher: Dispatcher, features: Features, tasks: Tasks) -> None:
        self._features = features
        self._tasks = tasks
        self._db = db
        self._access = access
        self._dispatcher = dispatcher
        self._discarded: TTLCache[int, bool] = TTLCache(10_000, 3600)
        self._has_deleted = False  # since the last pruning. Scrubbing after each message would cost too much

    @contextmanager
    def discarding(self, post_id: int) -> Iterator[None]:
        """Mark a post as one that the bot deletes itself, so that its deletion takes nothing out of the history."""
        self._discarded[post_id] = True
        try:
            yield
        except Exception:
            self._discarded.pop(post_id, None)
            raise

    async def delete_message(self, message_id: int, pages_of: Paginate = on_one_page) -> None:
        if message_id in self._discarded or not await self._db.read(messages.is_stored_or_quoted, message_id):
            return
        if await self._db.read(messages.has_copy, message_id):
            return
        shown_turn = await self._db.read(posts.turn_shown_in, message_id)
        for live in self._dispatcher.live:
            if live.id == shown_turn:
                live.deleted_posts.add(message_id)
                await self._dispatcher.stop(live)  # or its last save would bring the text back
        upset_turn = await self._db.write(deletions.delete_message, message_id, pages_of)
        self._has_deleted = True
        for live in self._dispatcher.live:
            if live.id == upset_turn:
                await self._dispatcher.withdraw(live)

    async def delete_place(self, guild_id: int, channel_id: int | None) -> None:
        """Erase the conversations of a thread or a channel, or with None, of a server that the bot has left."""
        ids = await self._db.read(deletions.conversations_in, guild_id, channel_id)
        self._dispatcher.abandon(set(ids))
        if channel_id is None:
            await self._db.write(deletions.leave_guild, guild_id)
        else:
            await self._db.write(reminders.remove_in, guild_id, channel_id)  # which outlive a pruned history
            is_quoted = await self._db.read(quotes.are_from, channel_id)
            if ids or is_quoted:
                await self._db.write(deletions.delete_conversations, [*ids, channel_id])
        if ids or channel_id is None:
            self._tasks.spawn(self._db.scrub(urgent=False))

    async def leave_if(self, has_left: Callable[[int], bool]) -> None:
        """Erase the servers that removed the bot while it was away."""
        for guild_id in list(filter(has_left, await self._db.read(deletions.guilds))):
            await self.delete_place(guild_id, None)

    async def note_return(self, guild_id: int) -> None:
        """Put a server's knowledge back in use, if the server had removed the bot and has invited it back."""
        if await self._db.read(guilds.has_departed, guild_id):
            await self._db.write(guilds.note_return, guild_id)
            self._tell_features()

    async def forget(self, member_id: int) -> None:
        """Erase a member's data in every server, at their own request."""
        await self._erase(member_id, None)

    async def erase_member(self, manager: Actor, member_id: int) -> None:
        """Erase a member's data in the manager's server."""
        await self._access.check(manager, Rank.MANAGER)
        what = Phrase("erased the data of {member}", {"member": Mention(member_id)})
        await self._db.write(changes.add, manager.guild_id, manager.member.id, what, about_id=member_id)
        await self._erase(member_id, manager.guild_id)

    async def _erase(self, member_id: int, guild_id: int | None) -> None:
        async def erase(sql: Sql) -> Collection[int]:
            led = {turn["id"] for turn in await member_erasure.turns_led_by(sql, member_id, guild_id)}
            await member_erasure.forget(sql, member_id, guild_id)
            return led

        for live in self._dispatcher.live:
            is_retry = live.turn.retried_by is not None and live.turn.payer.id == member_id
            if live.running and is_retry and guild_id in (None, live.conversation.guild_id):
                await self._dispatcher.stop(live)  # it is about to lose its payer
        was_indexed = await self._db.read(member_erasure.may_be_indexed, member_id)
        await self._stop_erased(await self._db.write_alone(erase))
        self._tell_features()
        if was_indexed:
            self._has_deleted = True  # an index may keep a word's first letters as a page's key, until it is merged
            await self._db.scrub()
        else:
            await self._db.empty_journal()

    def _tell_features(self) -> None:
        for feature in self._features:
            feature.note_data_changed()

    async def follow_other_processes(self) -> None:
        """Keep stopping the replies that a `/forget` in another shard's process has erased."""
        while True:
            await asyncio.sleep(_FOLLOW_SECONDS)
            if shown := [live.id for live in self._dispatcher.live if not live.muted]:
                try:
                    await self._stop_erased(await self._db.read(turns.erased_among, shown))
                except StorageError as error:
                    log_failure("Looking for erased replies", error)
                    await asyncio.sleep(30)

    async def _stop_erased(self, turn_ids: Collection[int]) -> None:
        for live in self._dispatcher.live:
            if live.id in turn_ids and live.running:
                await self._dispatcher.withdraw(live, mute=True)
            elif live.id in turn_ids:
                live.abandon()  # what an outage has held back must not come out now

    async def prune(self, shards: Shards, days: int | None) -> None:
        """Delete what is older than `days`, or with None, what has not been used for IDLE_DAYS.

        With 0 days, the history is kept for good, and only what has a life of its own goes.
        """
        pruned = await self._db.write(retention.expire, shards)
        before = id_at(clock.now() - (days or IDLE_DAYS) * DAY)
        while days != 0:
            if not await self._db.write(retention.prune, shards, before, spare_in_use=days is None):
                break
            pruned = True
            await asyncio.sleep(0.1)  # live turns go first
        if pruned or self._has_deleted:
            self._has_deleted = False
            await self._db.scrub(urgent=False)
