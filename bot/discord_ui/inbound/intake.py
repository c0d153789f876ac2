"""Takes Discord's messages, edits and deletions to the core."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import discord
from cachetools import TTLCache

from bot.core.services.conversations import Admission
from bot.core.services.history import Edit
from bot.core.tasks import Locks, log_failure
from bot.core.wiring import Core
from bot.discord_ui.delivery.failures import DiscordError
from bot.discord_ui.delivery.notices import Notices
from bot.discord_ui.delivery.rest import Rest
from bot.discord_ui.inbound.addressing import addressee_of, replied_to
from bot.discord_ui.inbound.arrivals import InboundMessage, InboundMessages
from bot.discord_ui.inbound.attachments import file_ids_in, is_audio
from bot.discord_ui.inbound.context_messages import ContextMessages
from bot.discord_ui.inbound.fetching import Fetch, patiently
from bot.discord_ui.inbound.follow_ups import FollowUps
from bot.discord_ui.inbound.links import Links
from bot.discord_ui.inbound.proxies import is_from_a_webhook
from bot.discord_ui.inbound.reader import Reader, is_from_a_person
from bot.discord_ui.inbound.titles import is_renamed, title_for, title_of
from bot.discord_ui.inbound.wordless import is_wordless
from bot.discord_ui.languages import speak
from bot.discord_ui.people import actor_of, guild_id_of, member_of
from bot.discord_ui.places import opens_a_post, place_asked_in, place_of
from bot.discord_ui.render.replies import pages_of
from bot.domain.errors import Paused, Refusal, StorageError
from bot.domain.history import Attachment, Message, ProxyCopy
from bot.domain.ids import time_of
from bot.domain.members import Member
from bot.domain.phrases import Phrase, sentences
from bot.domain.places import Addressee, Intent, PlaceKind
from bot.domain.rules import Actor

_QUIET_SECONDS = 60  # for which a member is not given the same refusal again


class Intake:
    """Classifies, reads and stores Discord messages through the core, and applies their edits and deletions.

    Live messages and those found while catching up both go through `take`. A deletion never waits for that reading.
    """

    def __init__(
        self,
        client: discord.Client,
        core: Core,
        rest: Rest,
        notices: Notices,
        reader: Reader,
        context_messages: ContextMessages,
        follow_ups: FollowUps,
        arrivals: InboundMessages,
    ) -> None:
        self._client = client
        self._core = core
        self._rest = rest
        self._notices = notices
        self._reader = reader
        self._context_messages = context_messages
        self._follow_ups = follow_ups
        self._arrivals = arrivals
        self._storing = Locks()  # by channel, so that a change is either seen before a store or applied after it
        self._told: TTLCache[tuple[object, ...], bool] = TTLCache(10_000, _QUIET_SECONDS)

    def may_concern_us(self, message: discord.Message) -> bool:
        if not is_from_a_person(message):
            return False
        addressee = addressee_of(message, self._client.user)
        return self._core.channels.could_concern_us(guild_id_of(message), place_of(message.channel), addressee)

    def looks_like_a_question(self, message: discord.Message) -> bool:
        """Guesses whether a message asks for an answer, for use before the core has classified it."""
        addressee = addressee_of(message, self._client.user)
        place = place_of(message.channel)
        if place.kind is PlaceKind.CHANNEL:
            return addressee is Addressee.BOT
        return addressee in (Addressee.BOT, Addressee.BOTS_MESSAGE) or (place.is_ours and addressee is Addressee.NOBODY)

    def fetch_for(self, arrival: InboundMessage) -> Fetch:
        return patiently(self._rest, answer_in=arrival.message.channel.id if arrival.intent.expects_a_reply else 0)

    async def take(self, arrival: InboundMessage, *, answer: bool = True, with_files: bool = True) -> int | None:
        """Store the message if it belongs to a conversation. Returns that one's id if it now awaits an answer."""
        speak(self._rest.languages.of(guild_id_of(arrival.message)))  # for the name of a new thread
        try:
            return None if arrival.dropped else await self._take(arrival, answer, with_files)
        except Paused as pause:
            await self._tell_of_the_pause(arrival, pause.phrase)
        except Refusal as refusal:
            await self._refuse(arrival, refusal.phrase)
        except DiscordError as failure:
            told = Phrase("Discord would not show me this thread ({error}). Please ask again.")
            await self._refuse(arrival, told.with_values(error=failure.phrase))
        except Exception as error:
            log_failure("Taking a message in", error)
            told = Phrase("I could not take your message in, so please send it again.")
            if isinstance(error, StorageError):
                told = sentences(told, error.phrase)
            await self._refuse(arrival, told)
        return None

    async def edit(self, message: discord.Message) -> None:
        if message.author == self._client.user or self._is_outdated(message):
            return
        self._arrivals.note_edit(message)
        async with self._storing[message.channel.id]:
            if not await self._core.history.is_stored_or_quoted(message.id):
                return
        await self._reader.message_text.learn_names_in(message)
        async with self._storing[message.channel.id]:
            if self._is_outdated(message):
                return
            author = await self._core.history.author_of(message.id) or member_of(message.author)
            text = self._reader.words_in(message, is_copy=author.id != message.author.id)
            file_ids = file_ids_in(message)
            title = self._title_for(Message(message.id, author, text))
            by_author = message.edited_at is not None
            await self._core.history.edit(
                Edit(message.id, guild_id_of(message), author, text, file_ids, by_author, title)
            )

    async def retitle(self, thread: discord.Thread) -> None:
        async with self._storing[thread.id]:
            title = title_of(thread)
            stored = await self._core.history.text_of(title.id)
            if stored and is_renamed(thread, stored):
                edit = Edit(title.id, thread.guild.id, title.author, title.text, (), by_author=True)
                await self._core.history.edit(edit)

    async def delete(self, channel_id: int, message_id: int) -> None:
        self._arrivals.drop(message_id)
        async with self._storing[channel_id]:
            await self._core.eraser.delete_message(message_id, pages_of)

    async def replace_with_copy(
        self, message_id: int, copy: discord.Message, *extra_copies: discord.Message, lacks_thread: bool = False
    ) -> bool:
        """Replaces a deleted message with a proxy's copies of it.

        Returns False if the message had not been stored, or if its answer needs the thread that it lacks.
        """
        self._arrivals.drop(message_id)
        async with self._storing[copy.channel.id]:
            if lacks_thread and not await self._core.history.needs_no_thread(message_id):
                return False
            return await self._core.history.replace_with_copy(message_id, self._copy(copy), self._copies(extra_copies))

    async def replace_copy(self, old_id: int, new: discord.Message) -> bool:
        """Replaces a copy that a proxy has posted again under another name.

        Returns False unless the old copy has the same words.
        """
        self._arrivals.drop(old_id)
        async with self._storing[new.channel.id]:
            return await self._core.history.replace_copy(old_id, self._copy(new))

    async def delete_place(self, guild_id: int, channel_id: int | None) -> None:
        self._arrivals.drop_all_in(channel_id or guild_id)
        async with self._storing[channel_id]:
            await self._core.eraser.delete_place(guild_id, channel_id)

    def _copy(self, message: discord.Message) -> ProxyCopy:
        words = self._reader.words_in(message, is_copy=True)
        file_ids = tuple(file_ids_in(message))
        return ProxyCopy(message.id, words, file_ids, isinstance(message.channel, discord.abc.GuildChannel))

    def _copies(self, messages: Sequence[discord.Message]) -> list[ProxyCopy]:
        """Returns the current state of a proxy's copies, without those that have since been deleted."""
        return [self._copy(self._arrivals.latest(m.id) or m) for m in messages if self._arrivals.is_new(m.id)]

    def _is_outdated(self, message: discord.Message) -> bool:
        """Says whether a newer edit of the message is known. An event can be late, and a fetched message stale."""
        latest = self._arrivals.latest(message.id)
        if latest is None or latest.edited_at is None:
            return False
        return message.edited_at is None or message.edited_at < latest.edited_at

    def _as_it_is_now(self, read: Message) -> Message:
        """Applies the edits that a message, or the messages that it quotes, received while it was being read."""
        edits = {n: self._arrivals.latest(n) for n in (read.id, *(quote.message_id for quote in read.quotes))}

        def words(message_id: int, author: Member, text: str) -> str:
            edited = edits[message_id]
            if edited is None or edited.edited_at is None:
                return text
            return self._reader.words_in(edited, is_copy=author.id != edited.author.id)

        def is_still_there(item: Attachment) -> bool:
            edited = edits[item.quote_id or read.id]
            return edited is None or item.id in (0, *file_ids_in(edited))

        return replace(
            read,
            text=words(read.id, read.author, read.text),
            quotes=tuple(replace(q, text=words(q.message_id, q.author, q.text)) for q in read.quotes),
            attachments=tuple(filter(is_still_there, read.attachments)),
        )

    async def _take(self, arrival: InboundMessage, answer: bool, with_files: bool) -> int | None:
        message = arrival.message
        if opens_a_post(message):  # its thread's event may come second
            await self._complete(arrival)
        intent = await self._classify(arrival, answer)
        if intent is Intent.IGNORE or await self._core.history.is_known(message.id):
            return None
        if await self._complete(arrival):
            intent = await self._classify(arrival, answer)
        if intent is Intent.IGNORE:
            return None
        admission = await self._admit(arrival, intent)
        read = await arrival.unless_dropped(self._read(arrival, admission, with_files))
        if read is None:
            return None
        admission, said = read
        if arrival.continued and intent.asks and not (arrival.answer and arrival.answer.in_channel):
            await self._follow_ups.bring_to_thread(admission.conversation, message.author.id)
        async with self._storing[message.channel.id]:
            if arrival.dropped:
                return None
            said = list(map(self._as_it_is_now, self._arrivals.without_deleted(said)))
            if not admission.conversation.id:
                admission = self._begun_by(arrival, admission, said[-1])
            await self._core.conversations.submit(admission, said, wake=False, answer=arrival.answer)
            if arrival.extra_copies:
                await self._core.history.add_extra_copies(message.id, self._copies(arrival.extra_copies))
        return admission.conversation.id if intent.asks else None

    def _begun_by(self, arrival: InboundMessage, admission: Admission, question: Message) -> Admission:
        """Gives a new conversation the id of the channel's message that begins it, and says where it is answered."""
        if arrival.answer:
            return admission.in_channel(question.id) if arrival.answer.in_channel else admission.in_thread(question.id)
        if admission.from_channel:
            return admission.in_channel(question.id)
        invite = arrival.message.webhook_id is not None
        return admission.in_thread(question.id, pending_title=self._title_for(question), invite=invite)

    async def _classify(self, arrival: InboundMessage, answer: bool) -> Intent:
        message = arrival.message
        target = replied_to(message)
        if target and is_from_a_webhook(target):
            author = await self._core.history.author_of(target.id)
            if author and author.id == message.author.id:  # their own copy, and so no other member
                target.author = message.author
        arrival.continued = await self._follow_ups.place_continued_by(message)
        place = arrival.continued or place_asked_in(message)
        if place.kind is PlaceKind.THREAD:
            await self._core.helpdesk.note_message(_actor_of(message), place, message.id)
        await self._core.helpdesk.note_answer(_actor_of(message), place, message.id, target.id if target else 0)
        intent = await self._core.conversations.classify(
            place, addressee_of(message, self._client.user), guild_id=guild_id_of(message), at=time_of(message.id)
        )
        if is_wordless(message):
            intent = await self._core.conversations.classify_wordless(place, message.author.id, intent)
        if intent.asks and not (answer or arrival.answer):
            intent = Intent.CONTEXT
        arrival.intent = intent
        return intent

    async def _admit(self, arrival: InboundMessage, intent: Intent) -> Admission:
        message = arrival.message
        actor = _actor_of(message)
        place = arrival.continued or place_asked_in(message)
        at = time_of(message.id)
        written = arrival.as_written
        try:
            admission = await self._core.conversations.admit(actor, place, intent, at=at, counted=written.counted)
        except Refusal:
            await self._core.helpdesk.note_turned_away(actor, place)
            raise
        written.counted = True
        return admission

    def _title_for(self, question: Message) -> str:
        return title_for(question, self._core.masker.mask)

    async def _read(
        self, arrival: InboundMessage, admission: Admission, with_files: bool
    ) -> tuple[Admission, list[Message]]:
        message = arrival.message
        fetch = self.fetch_for(arrival)
        earlier = []
        if admission.needs_past and isinstance(message.channel, discord.Thread):
            past = await self._context_messages.past(fetch, message, admission)
            admission = admission.with_past(was_read=past is not None)
            earlier = [*await self._context_messages.title(message.channel), *(past or ())]
        read = await self._reader.read(message, asks=arrival.intent.asks, with_files=with_files, admission=admission)
        if arrival.intent.asks:
            _check_transcribed(message, read)
            links = Links(self._client, self._reader, fetch, message.author, message.channel, admission)
            read = await links.added_to(read, message.content)
            read = await self._context_messages.with_above(fetch, read, message, admission)
        return admission, [*earlier, read]

    async def _complete(self, arrival: InboundMessage) -> bool:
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

    async def _refuse(self, arrival: InboundMessage, refusal: Phrase) -> None:
        message = arrival.message
        key = (message.author.id, message.channel.id, refusal.text, str(refusal.values.get("why")))
        if arrival.expects_a_reply and key not in self._told:
            self._told[key] = True
            await self._tell(message, refusal)

    async def _tell_of_the_pause(self, arrival: InboundMessage, pause: Phrase) -> None:
        message = arrival.message
        is_new = partial(self._core.servers.is_new_to_the_pause, guild_id_of(message), message.author.id)
        if arrival.expects_a_reply and await is_new():
            await self._tell(message, pause)

    async def _tell(self, message: discord.Message, refusal: Phrase) -> None:
        await self._notices.tell(guild_id_of(message), message.channel.id, refusal, about=message.id)


def _check_transcribed(message: discord.Message, read: Message) -> None:
    """Refuses a message that has only recordings, none of them transcribed: a model would have nothing to answer."""
    is_only_audio = message.attachments and all(map(is_audio, message.attachments)) and not (read.text or read.quotes)
    problems = [item.problem for item in read.attachments if item.problem]
    if is_only_audio and problems and len(problems) == len(read.attachments):
        raise Refusal(Phrase("That recording was not read: {why}. Please write your message.", {"why": problems[0]}))


def _actor_of(message: discord.Message) -> Actor:
    return actor_of(message.author, guild_id_of(message), message.channel)
