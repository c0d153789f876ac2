"""Takes Discord's messages, edits and deletions to the core."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import discord
from cachetools import TTLCache

from bot.core.services.conversations import Admission, could_concern_us
from bot.core.services.history import Edit
from bot.core.tasks import Locks, log_failure
from bot.core.wiring import Core
from bot.discord_ui import permissions
from bot.discord_ui.delivery.failures import DiscordError
from bot.discord_ui.delivery.notices import Notices
from bot.discord_ui.delivery.rest import Rest
from bot.discord_ui.delivery.threads import title_for
from bot.discord_ui.hearing.arrivals import Arrival, Arrivals
from bot.discord_ui.hearing.fetching import Fetch, patiently
from bot.discord_ui.hearing.proxies import is_from_a_webhook, words_of
from bot.discord_ui.hearing.reader import Reader, is_from_a_person, plain_text, replied_to
from bot.discord_ui.people import actor_of, guild_id_of
from bot.discord_ui.places import place_of, place_to_answer_in
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.replies import pages_of
from bot.domain.errors import Refusal, StorageError
from bot.domain.history import Message
from bot.domain.ids import time_of
from bot.domain.phrases import Phrase
from bot.domain.places import Addressee, Intent, PlaceKind

_QUIET_SECONDS = 60  # for which a member is not given the same refusal again


class Intake:
    """Live messages and those found while catching up both come through `take`. A deletion never waits for it."""

    def __init__(
        self, client: discord.Client, core: Core, rest: Rest, notices: Notices, reader: Reader, arrivals: Arrivals
    ) -> None:
        self._client = client
        self._core = core
        self._rest = rest
        self._notices = notices
        self._reader = reader
        self._arrivals = arrivals
        self._storing = Locks()  # by channel, so that a change is either seen before a store or applied after it
        self._told: TTLCache[tuple[int, int, str], bool] = TTLCache(10_000, _QUIET_SECONDS)

    def may_concern_us(self, message: discord.Message) -> bool:
        if not is_from_a_person(message):
            return False
        return could_concern_us(place_of(message.channel), self._reader.addressee(message))

    def looks_like_a_question(self, message: discord.Message) -> bool:
        """For before the core has been asked."""
        addressee = self._reader.addressee(message)
        place = place_of(message.channel)
        is_ours = place.opened_by_bot or place.kind is PlaceKind.ONE_TO_ONE
        return addressee in (Addressee.BOT, Addressee.BOTS_MESSAGE) or (is_ours and addressee is Addressee.NOBODY)

    def fetch_for(self, arrival: Arrival) -> Fetch:
        return patiently(self._rest, answer_in=arrival.message.channel.id if arrival.asks else 0)

    async def take(self, arrival: Arrival, *, answer: bool = True, with_files: bool = True) -> int | None:
        """Store the message if it belongs to a conversation. Returns that one's id if it now awaits an answer."""
        try:
            return None if arrival.dropped else await self._take(arrival, answer, with_files)
        except Refusal as refusal:
            await self._refuse(arrival, refusal.phrase)
        except DiscordError as failure:
            await self._refuse(arrival, Phrase(f"Discord would not show me this thread ({failure}). Please ask again."))
        except Exception as error:
            log_failure("Taking a message in", error)
            cause = f" {error}" if isinstance(error, StorageError) else ""
            await self._refuse(arrival, Phrase(f"I could not take your message in, so please send it again.{cause}"))
        return None

    async def edit(self, message: discord.Message) -> None:
        if not (is_from_a_person(message) or is_from_a_webhook(message)) or self._is_outdated(message):
            return
        self._arrivals.note_edit(message)
        async with self._storing[message.channel.id]:
            author_id = message.author.id
            if is_from_a_webhook(message):  # it counts only as a member's copy
                if not (author := await self._core.history.author_of(message.id)):
                    return
                author_id = author.id
            edit = Edit(
                message_id=message.id,
                guild_id=guild_id_of(message),
                author_id=author_id,
                text=self.words_in(message),
                attachment_ids=[upload.id for upload in message.attachments],
                by_author=message.edited_at is not None,
                title=self._title_for(message) if isinstance(message.channel, discord.TextChannel) else "",
            )
            has_new_words = await self._core.history.edit(edit)
        if has_new_words and (quote := await self._reader.quote(message)) and not self._is_outdated(message):
            await self._core.history.requote(quote)

    async def delete(self, channel_id: int, message_id: int) -> None:
        self._arrivals.drop(message_id)
        async with self._storing[channel_id]:
            await self._core.eraser.delete_message(message_id, pages_of)

    async def hand_over(self, message_id: int, copy: discord.Message) -> bool:
        """The message has been deleted in favour of this copy. False if it had not been stored."""
        self._arrivals.drop(message_id)
        async with self._storing[copy.channel.id]:
            return await self._core.history.hand_over(message_id, copy.id, self.words_in(copy))

    def words_in(self, message: discord.Message) -> str:
        """Of a member's message, or of its copy."""
        text = self._reader.said(message, by_a_person=True)
        return words_of(text) if is_from_a_webhook(message) else text

    async def delete_place(self, guild_id: int, channel_id: int | None) -> None:
        self._arrivals.drop_all_in(channel_id or guild_id)
        async with self._storing[channel_id]:
            await self._core.eraser.delete_place(guild_id, channel_id)

    def _is_outdated(self, message: discord.Message) -> bool:
        """An event can be late, and a fetched message older than an event."""
        latest = self._arrivals.latest(message.id)
        if latest is None or latest.edited_at is None:
            return False
        return message.edited_at is None or message.edited_at < latest.edited_at

    async def _as_it_is_now(self, read: Message) -> Message:
        """It, or what it replies to, may have been edited since it was fetched."""
        if edited := self._arrivals.latest(read.id):
            kept = {0, *(upload.id for upload in edited.attachments)}
            attachments = tuple(item for item in read.attachments if item.id in kept)
            read = replace(read, text=self.words_in(edited), attachments=attachments)
        if read.quote and (edited := self._arrivals.latest(read.quote.message_id)) and edited.edited_at:
            read = replace(read, quote=await self._reader.quote(edited))
        return read

    async def _take(self, arrival: Arrival, answer: bool, with_files: bool) -> int | None:
        message = arrival.message
        intent = await self._classify(arrival, answer)
        if intent is Intent.IGNORE or await self._core.history.is_known(message.id):
            return None
        if await self._complete(arrival):
            intent = await self._classify(arrival, answer)
        admission = await self._admit(arrival, intent)
        read = await arrival.unless_dropped(self._read(arrival, admission, with_files))
        if read is None:
            return None
        admission, said = read
        async with self._storing[message.channel.id]:
            if arrival.dropped:
                return None
            said = [await self._as_it_is_now(item) for item in self._arrivals.without_deleted(said)]
            if admission.conversation.pending_title and (edited := self._arrivals.latest(message.id)):
                admission = self._with_thread_on(admission, edited)
            await self._core.conversations.submit(admission, said, wake=False)
        return admission.conversation.id if arrival.asks else None

    async def _classify(self, arrival: Arrival, answer: bool) -> Intent:
        message = arrival.message
        target = replied_to(message)
        if target and is_from_a_webhook(target):
            author = await self._core.history.author_of(target.id)
            if author and author.id == message.author.id:  # their own copy, and so no other member
                target.author = message.author
        intent = await self._core.conversations.classify(place_of(message.channel), self._reader.addressee(message))
        if intent is Intent.QUESTION and not answer:
            intent = Intent.CONTEXT
        arrival.asks = intent is Intent.QUESTION
        return intent

    async def _admit(self, arrival: Arrival, intent: Intent) -> Admission:
        message = arrival.message
        actor = actor_of(message.author, guild_id_of(message), message.channel)
        place = place_to_answer_in(message.channel, "create_public_threads")
        at = time_of(message.id)
        admission = await self._core.conversations.admit(actor, place, intent, at=at, counted=arrival.counted)
        arrival.counted = True
        return self._with_thread_on(admission, message) if place.kind is PlaceKind.CHANNEL else admission

    def _with_thread_on(self, admission: Admission, message: discord.Message) -> Admission:
        invite = message.webhook_id is not None
        return admission.in_thread(message.id, pending_title=self._title_for(message), invite=invite)

    def _title_for(self, message: discord.Message) -> str:
        words = plain_text(message.content, message.guild, message.mentions)
        words = words or " ".join(file.filename for file in message.attachments)
        return title_for(self._core.masker.mask(words))

    async def _read(self, arrival: Arrival, admission: Admission, with_files: bool) -> tuple[Admission, list[Message]]:
        message = arrival.message
        past = None
        if admission.needs_past and isinstance(message.channel, discord.Thread):
            with suppress(DiscordError):
                if not permissions.lacking(self._client, message.channel.parent_id, "read_message_history"):
                    past = await self._reader.past(self.fetch_for(arrival), message.channel, message)
            admission = admission.with_past(was_read=past is not None)
            past = past or await self._reader.title(message.channel)
        return admission, [*(past or ()), await self._reader.read(message, asks=arrival.asks, with_files=with_files)]

    async def _complete(self, arrival: Arrival) -> bool:
        """Fetch what the event lacks: a thread that is not in the cache, and the message that it replies to."""
        message = arrival.message
        fetch = self.fetch_for(arrival)
        lacks_channel = isinstance(message.channel, discord.PartialMessageable)
        if lacks_channel:
            channel = await fetch(partial(self._client.fetch_channel, message.channel.id))
            if isinstance(channel, discord.Thread | discord.DMChannel):
                message.channel = channel
        reference = message.reference
        if reference and reference.message_id and not reference.resolved and not message.message_snapshots:
            with suppress(DiscordError):
                reference.resolved = await fetch(partial(message.channel.fetch_message, reference.message_id))
                return True
        return lacks_channel

    async def _refuse(self, arrival: Arrival, refusal: Phrase) -> None:
        message = arrival.message
        key = (message.author.id, message.channel.id, refusal.text)
        if arrival.asks and key not in self._told:
            self._told[key] = True
            await self._notices.tell(guild_id_of(message), message.channel.id, marked_up(refusal), about=message.id)
