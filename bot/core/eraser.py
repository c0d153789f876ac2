"""Keeps the history in step with deletions, and with what members and owners ask to have erased."""

import asyncio
import time
from collections.abc import Collection

from bot.core.dispatcher import Dispatcher
from bot.domain.ids import id_at
from bot.domain.rules import Shards
from bot.store import conversations, erasure, messages, servers
from bot.store.database import Database, Sql


class Eraser:
    def __init__(self, db: Database, dispatcher: Dispatcher) -> None:
        self._db, self._dispatcher = db, dispatcher

    async def delete_message(self, message_id: int) -> None:
        if not await self._db.read(messages.is_stored_or_quoted, message_id):
            return
        shown_turn = await self._db.read(erasure.turn_shown_in, message_id)
        for live in self._dispatcher.live:
            if live.id == shown_turn:
                live.abandon(message_id)
                await self._dispatcher.stop(live)  # or its last save would bring the text back
        upset_turn = await self._db.write(erasure.delete_message, message_id)
        for live in self._dispatcher.live:
            if live.id == upset_turn:
                live.stop()

    async def delete_place(self, guild_id: int, channel_id: int | None) -> None:
        """Erase the conversations of a thread or a channel, or with None, of a server that the bot has left."""
        ids = await self._db.read(erasure.conversations_in, guild_id, channel_id)
        self._dispatcher.abandon(set(ids))
        if channel_id is None:
            await self._db.write(erasure.leave_guild, guild_id)
        elif ids:
            await self._db.write(erasure.delete_conversations, [*ids, channel_id])
        if ids:
            await self._db.scrub(search_index=False)

    async def reset(self, conversation_id: int) -> None:
        await self._db.write(conversations.reset, conversation_id)
        if live := self._dispatcher.running_in(conversation_id):
            await self._dispatcher.stop(live)

    async def forget(self, member_id: int) -> None:
        async def erase(sql: Sql) -> tuple[Collection[int], int]:
            return await erasure.turns_led_by(sql, member_id), await erasure.forget(sql, member_id)

        turn_ids, erased_calls = await self._db.write(erase)
        for live in self._dispatcher.live:
            if live.id in turn_ids:
                live.stop()
        await self._db.scrub(search_index=erased_calls > 0)

    async def prune(self, shards: Shards, days: int) -> None:
        before, pruned = id_at(time.time() - days * servers.DAY), False
        while await self._db.write(erasure.prune, shards, before):
            pruned = True
            await asyncio.sleep(0.1)  # live turns go first
        if pruned:
            await self._db.scrub(search_index=False)
