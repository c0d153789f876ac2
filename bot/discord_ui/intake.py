"""Decides what each message is to the bot: a question, context, or nothing."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace

import discord
from cachetools import TTLCache

from bot.core.tasks import Locks, Tasks, log_failure
from bot.core.wiring import Core
from bot.discord_ui import permissions, places
from bot.discord_ui.delivery.rest import Rest
from bot.discord_ui.delivery.threads import NO_THREADS_HERE, title_for
from bot.discord_ui.delivery.wire import REQUEST_ERRORS
from bot.discord_ui.people import actor_of
from bot.discord_ui.reader import Reader, is_from_a_person, plain_text
from bot.domain.errors import Refusal, StorageError
from bot.domain.history import DIRECT, Conversation
from bot.domain.ids import time_of
from bot.domain.rules import Actor
from bot.store import conversations, messages, servers
from bot.store.database import Sql

_QUIET_SECONDS = 60  # for which a member is not given the same refusal again


class Intake:
    def __init__(self, client: discord.Client, core: Core, rest: Rest, reader: Reader, tasks: Tasks) -> None:
        self._client = client
        self._core = core
        self._rest = rest
        self._reader = reader
        self._tasks = tasks
        self._locks = Locks()
        self._seen: TTLCache[int, bool] = TTLCache(20_000, 3600)  # covers what is refused or erased, so not stored
        self._told: TTLCache[tuple[int, str], bool] = TTLCache(10_000, _QUIET_SECONDS)

    @asynccontextmanager
    async def in_order(self, *ids: int) -> AsyncIterator[None]:
        """Each event has its own task. This keeps those of one thread, or of one message, in their order."""
        async with AsyncExitStack() as stack:
            for key in sorted(set(ids)):
                await stack.enter_async_context(self._locks[key])
            yield

    def may_concern_us(self, message: discord.Message) -> bool:
        in_channel = isinstance(message.channel, discord.abc.GuildChannel)
        return is_from_a_person(message) and (not in_channel or self._reader.mentions_bot(message))

    async def take(self, message: discord.Message) -> int | None:
        """Store the message if it belongs to a conversation. Returns that one's id if it now awaits an answer."""
        if message.id in self._seen or not self.may_concern_us(message):
            return None
        self._seen[message.id] = True
        try:
            return await self._take(message)
        except Refusal as refusal:
            self._refuse(message, str(refusal))
        except Exception as error:
            log_failure("Taking a message in", error)
            cause = f" {error}" if isinstance(error, StorageError) else ""
            if self._reader.addresses_bot(message) or places.is_own_thread(message.channel):
                self._refuse(message, f"I could not take your message in, so please send it again.{cause}")
        return None

    async def edit(self, message: discord.Message) -> None:
        if not is_from_a_person(message):
            return
        db = self._core.db
        guild_id = message.guild.id if message.guild else DIRECT
        async with self.in_order(message.channel.id, message.id):
            if not await db.read(messages.is_stored_or_quoted, message.id):
                return
            if await db.read(servers.suspension, guild_id, message.author.id):
                if message.edited_at:  # neither the new words nor those that were taken back may stay
                    await self._core.eraser.delete_message(message.id)
                return
            kept = [upload.id for upload in message.attachments]
            await db.write(messages.edit, message.id, self._reader.said(message), kept)
            if message.edited_at and (quote := await self._reader.quote(message)):
                await db.write(messages.requote, quote)

    async def delete(self, channel_id: int, message_id: int) -> None:
        self._seen[message_id] = True
        async with self.in_order(channel_id, message_id):
            await self._core.eraser.delete_message(message_id)

    async def _take(self, message: discord.Message) -> int | None:
        async def look_up(sql: Sql) -> tuple[bool, Conversation | None]:
            return await messages.known(sql, message.id), await conversations.get(sql, message.channel.id)

        core = self._core
        known, conversation = await core.db.read(look_up)
        owned = conversation.owned if conversation else places.is_own_thread(message.channel) or not message.guild
        if known or not (conversation or owned or self._reader.addresses_bot(message)):
            return None
        await self._complete(message)
        asks = self._reader.addresses_bot(message) or (owned and not self._reader.addresses_another(message))
        actor = actor_of(message.author, message.guild.id if message.guild else None, message.channel)
        try:
            await core.gate.check(actor)
        except Refusal:
            if asks:
                raise
            return None
        conversation = conversation or await self._new_conversation(message, actor)
        said = []
        if asks:
            places.check_may_ask(core, actor, conversation)
            if core.dispatcher.running_in(conversation.id):  # it may share a turn, which must not fail for the others
                (await core.budgets.standing(actor.guild_id, actor.member)).check()
            if not core.dispatcher.has_waiting_question(conversation.id):  # otherwise it joins that question's turn
                core.gate.count_turn(actor.member.id, time_of(message.id))
        if not (conversation.owned or conversation.last_asker_id) and isinstance(message.channel, discord.Thread):
            if not asks:
                return None
            said = await self._reader.past(message.channel, message)
        said.append(await self._reader.read(message, asks=asks))
        await core.db.write(messages.add, conversation, said)
        return conversation.id if asks else None

    async def _complete(self, message: discord.Message) -> None:
        """Fetch what the event lacks: a thread that is not in the cache, and the message that it replies to."""
        if isinstance(message.channel, discord.PartialMessageable):
            channel = await self._client.fetch_channel(message.channel.id)
            if isinstance(channel, discord.Thread | discord.DMChannel):
                message.channel = channel
        reference = message.reference
        if reference and reference.message_id and not reference.resolved and not message.message_snapshots:
            with suppress(*REQUEST_ERRORS):
                reference.resolved = await message.channel.fetch_message(reference.message_id)

    async def _new_conversation(self, message: discord.Message, actor: Actor) -> Conversation:
        channel = message.channel
        if isinstance(channel, discord.Thread | discord.DMChannel):
            return await places.conversation_for(self._core, actor, channel)
        if not isinstance(channel, discord.TextChannel):
            raise Refusal(NO_THREADS_HERE)
        permissions.check_can_converse(self._client, channel.id, "create_public_threads")
        words = plain_text(message.content, message.guild, message.mentions)
        title = title_for(self._core.masker.mask(words or " ".join(file.filename for file in message.attachments)))
        return replace(await places.new_conversation(self._core, actor, message.id, channel.id), pending_title=title)

    def _refuse(self, message: discord.Message, text: str) -> None:
        key = (message.author.id, text.partition("<t:")[0])
        if key not in self._told:
            self._told[key] = True
            self._tasks.spawn(self._rest.tell(message.channel.id, text, about=message.id))
