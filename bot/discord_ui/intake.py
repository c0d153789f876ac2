"""Takes Discord's messages, edits and deletions to the core, in their order."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import discord
from cachetools import TTLCache

from bot.core.services.conversations import Admission, could_concern_us
from bot.core.services.history import Edit
from bot.core.tasks import Locks, Tasks, log_failure
from bot.core.wiring import Core
from bot.discord_ui.delivery.rest import Rest
from bot.discord_ui.delivery.threads import title_for
from bot.discord_ui.delivery.wire import REQUEST_ERRORS
from bot.discord_ui.people import actor_of, guild_id_of
from bot.discord_ui.places import place_of, place_to_answer_in
from bot.discord_ui.reader import Reader, is_from_a_person, plain_text
from bot.discord_ui.render.phrases import marked_up
from bot.domain.errors import Refusal, StorageError
from bot.domain.ids import time_of
from bot.domain.phrases import Phrase
from bot.domain.places import Addressee, Intent, PlaceKind

_QUIET_SECONDS = 60  # for which a member is not given the same refusal again


class Intake:
    """Live messages and those found while catching up both come through `take`."""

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
        if not is_from_a_person(message):
            return False
        return could_concern_us(place_of(message.channel), self._reader.addressee(message))

    async def take(self, message: discord.Message) -> int | None:
        """Store the message if it belongs to a conversation. Returns that one's id if it now awaits an answer."""
        if message.id in self._seen or not self.may_concern_us(message):
            return None
        self._seen[message.id] = True
        try:
            return await self._take(message)
        except Exception as error:
            log_failure("Taking a message in", error)
            cause = f" {error}" if isinstance(error, StorageError) else ""
            if self._looks_like_a_question(message):
                self._refuse(message, Phrase(f"I could not take your message in, so please send it again.{cause}"))
        return None

    async def edit(self, message: discord.Message) -> None:
        if not is_from_a_person(message):
            return
        edit = Edit(
            message_id=message.id,
            guild_id=guild_id_of(message),
            author_id=message.author.id,
            text=self._reader.said(message),
            attachment_ids=[upload.id for upload in message.attachments],
            by_author=message.edited_at is not None,
        )
        async with self.in_order(message.channel.id, message.id):
            if await self._core.history.edit(edit) and (quote := await self._reader.quote(message)):
                await self._core.history.requote(quote)

    async def delete(self, channel_id: int, message_id: int) -> None:
        self._seen[message_id] = True
        async with self.in_order(channel_id, message_id):
            await self._core.eraser.delete_message(message_id)

    async def _take(self, message: discord.Message) -> int | None:
        intent = await self._classify(message)
        if intent is Intent.IGNORE or await self._core.history.is_known(message.id):
            return None
        if await self._complete(message):
            intent = await self._classify(message)
        asks = intent is Intent.QUESTION
        try:
            admission = await self._admit(message, intent)
        except Refusal as refusal:
            if asks:
                self._refuse(message, refusal.phrase)
            return None
        said = []
        if admission.needs_past and isinstance(message.channel, discord.Thread):
            said = await self._reader.past(message.channel, message)
        said.append(await self._reader.read(message, asks=asks))
        await self._core.conversations.submit(admission, said, wake=False)
        return admission.conversation.id if asks else None

    async def _classify(self, message: discord.Message) -> Intent:
        return await self._core.conversations.classify(place_of(message.channel), self._reader.addressee(message))

    async def _admit(self, message: discord.Message, intent: Intent) -> Admission:
        actor = actor_of(message.author, guild_id_of(message), message.channel)
        place = place_to_answer_in(self._client, message.channel, "create_public_threads")
        admission = await self._core.conversations.admit(actor, place, intent, at=time_of(message.id))
        if place.kind is not PlaceKind.CHANNEL:
            return admission
        words = plain_text(message.content, message.guild, message.mentions)
        words = words or " ".join(file.filename for file in message.attachments)
        return admission.in_thread(message.id, pending_title=title_for(self._core.masker.mask(words)))

    async def _complete(self, message: discord.Message) -> bool:
        """Fetch what the event lacks: a thread that is not in the cache, and the message that it replies to."""
        lacks_channel = isinstance(message.channel, discord.PartialMessageable)
        if lacks_channel:
            channel = await self._client.fetch_channel(message.channel.id)
            if isinstance(channel, discord.Thread | discord.DMChannel):
                message.channel = channel
        reference = message.reference
        if reference and reference.message_id and not reference.resolved and not message.message_snapshots:
            with suppress(*REQUEST_ERRORS):
                reference.resolved = await message.channel.fetch_message(reference.message_id)
                return True
        return lacks_channel

    def _looks_like_a_question(self, message: discord.Message) -> bool:
        """For when the core cannot be asked."""
        addressed = self._reader.addressee(message) in (Addressee.BOT, Addressee.BOTS_MESSAGE)
        return addressed or place_of(message.channel).opened_by_bot

    def _refuse(self, message: discord.Message, refusal: Phrase) -> None:
        key = (message.author.id, refusal.text)
        if key not in self._told:
            self._told[key] = True
            self._tasks.spawn(self._rest.tell(message.channel.id, marked_up(refusal), about=message.id))
