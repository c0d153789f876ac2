"""This module decides who may correct a reply, and stores what they write."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from zlib import crc32

from bot.core.masking import Masker
from bot.core.policy.access import Access, Rank
from bot.core.services.moderation import Gone, Moderation
from bot.core.tasks import Tasks
from bot.domain.audit import Viewer
from bot.domain.corrections import MAX_QUESTION, Correction
from bot.domain.errors import Refusal
from bot.domain.ids import new_id
from bot.domain.knowledge import KnowledgeSource, SourceKind
from bot.domain.phrases import ChannelMention, Phrase
from bot.domain.records import Action, ExchangeRecord, Record
from bot.domain.rules import Actor, Shards
from bot.features.knowledge.queries import query_for
from bot.features.knowledge.retriever import Retriever
from bot.features.knowledge.sync import KnowledgeSync
from bot.store import cases, conversations, messages, turns
from bot.store.database import Database, Sql
from bot.store.knowledge import corrections, wording
from bot.store.moderation import changes, drafts, exchanges, records, reviews

_NOT_STORED = Phrase("That reply is no longer stored, so I cannot correct it.")


@dataclass(frozen=True)
class Entries:
    """Holds the fields of the form for a correction."""

    answer: str
    question: str
    checksum: int  # of the asker's words when the form was opened


def can_be_corrected(record: Record) -> bool:
    """Tell whether a record is an exchange whose reply members have been shown."""
    if not isinstance(record, ExchangeRecord):
        return False
    return bool(record.reply_id or record.reply) and not record.draft.is_unsent


@dataclass(frozen=True)
class Corrections:
    """Backs Correct answer. It is for moderators, and for the helpers of the reply's channel."""

    _db: Database
    _access: Access
    _moderation: Moderation
    _masker: Masker
    _retriever: Retriever
    _sync: KnowledgeSync
    _tasks: Tasks

    async def turn_shown_in(self, post_id: int) -> int:
        """Return the turn that a post belongs to, be that one of the reply's or its correction."""
        for correction in await self._db.read(corrections.involving, post_id):
            if correction.post_id == post_id:
                return correction.turn_id
        try:
            return await self._moderation.reply_shown_in(post_id)
        except Refusal:
            raise Refusal(Phrase("That is none of my replies, or no longer a stored one.")) from None

    async def begin(self, viewer: Viewer, turn_id: int) -> Entries:
        """Return what the form opens with: the question, or all of an earlier correction."""
        record = await self._open(viewer, turn_id)
        if earlier := await self._db.read(corrections.of_turn, turn_id):
            return Entries(earlier.answer, earlier.question, _checksum(record))
        fits = len(record.question.encode("utf-16-le", "replace")) <= 2 * MAX_QUESTION
        return Entries("", record.question if fits else query_for(record.question).gist, _checksum(record))

    async def correct(self, viewer: Viewer, turn_id: int, entries: Entries, names: Mapping[int, str]) -> Correction:
        """Store a correction, in place of the reply's earlier one. The caller has it posted.

        `names` has the names of the server's channels.
        """

        async def store(sql: Sql) -> Correction:
            now, turn = await records.get(sql, turn_id), await turns.get(sql, turn_id)
            conversation = await conversations.get(sql, record.conversation_id)
            if not (now and turn and conversation):
                raise Gone(_NOT_STORED)
            asked, question = self._masker.mask(now.question), self._masker.mask(entries.question.strip())
            # If the asker has changed or erased their words since, those cannot be told from the staff's.
            is_current = entries.checksum == _checksum(replace(now, question=asked))
            of_the_staff = (wording.staff_wording(question, asked) if asked else question) if is_current else ""
            correction = Correction(
                id=await turns.next_id(sql, conversation),
                guild_id=record.guild_id,
                channel_id=record.channel_id,
                conversation_id=record.conversation_id,
                shown_in=record.shown_in,
                turn_id=turn_id,
                reply_id=record.reply_id,
                question_id=turn.question_id,
                asker_id=turn.asker.id,
                author_id=author_id,
                question=question if is_current else wording.remaining(question, "", asked),
                staff_wording=of_the_staff,
                answer=self._masker.mask(entries.answer.strip()),
            )
            await cases.note_reply(sql, record.conversation_id, correction.id)  # the agent has not solved it alone
            await drafts.lapse_answered(sql, record.conversation_id, author_id, correction.id)
            if now.reviews or now.queued_as:
                await reviews.note(sql, record.guild_id, turn_id, author_id, Action.CORRECT, "")
            what = Phrase("corrected an answer in {channel}", {"channel": ChannelMention(record.channel_id)})
            await changes.add(sql, record.guild_id, author_id, what)
            return await corrections.add(sql, correction, None if record.private else _source(record, names))

        record = await self._open(viewer, turn_id)
        if not entries.answer.strip():
            raise Refusal(Phrase("A correction needs the right answer."))
        author_id = viewer.actor.member.id
        correction = await self._db.write_durably(store)
        await self._retriever.note_sources(record.guild_id)
        self._sync.look_now()  # which gives its passage a vector
        return correction

    async def withdraw(self, actor: Actor, correction_id: int) -> None:
        """Undo a correction for someone who acts in its channel."""

        async def store(sql: Sql) -> None:
            correction = await corrections.get(sql, correction_id)
            if correction is None or correction.guild_id != actor.guild_id:
                raise Gone(Phrase("That correction is no longer stored."))
            await corrections.withdraw(sql, "id = ?", correction_id)
            what = Phrase("withdrew a correction in {channel}", {"channel": ChannelMention(correction.channel_id)})
            await changes.add(sql, actor.guild_id, actor.member.id, what)

        await self._check(actor)
        await self._db.write_durably(store)
        self._scrub()

    async def note_deletion(self, message_id: int) -> None:
        """Follow the deletion of a correction's post, or of its question, which the history may no longer have."""

        async def store(sql: Sql) -> None:
            await corrections.withdraw(sql, "post_id = ?", message_id)
            await corrections.follow_question(sql, "", "question_id = ?", message_id)

        if await self._db.read(corrections.involving, message_id):
            await self._db.write(store)
            self._scrub()

    async def note_edit(self, message_id: int, text: str) -> None:
        """Follow an edit of a correction's question that the history no longer has, and so does not follow itself."""
        is_involved = await self._db.read(corrections.involving, message_id)
        if is_involved and not await self._db.read(messages.known, message_id):
            await self._db.write(corrections.follow_question, text, "question_id = ?", message_id)
            self._scrub()

    async def unposted(self, shards: Shards) -> list[Correction]:
        return await self._db.read(corrections.unposted, shards)

    async def note_post(self, correction: Correction, post_id: int) -> None:
        await self._db.write(corrections.note_post, correction, post_id)

    async def _open(self, viewer: Viewer, turn_id: int) -> Record:
        await self._check(viewer.actor)
        await self._db.write(exchanges.add, turn_id)  # its words may have been erased, but it is still on show
        record = await self._moderation.visible(viewer.visibility, turn_id)
        if record.channel_id not in viewer.actor.channel_ids:  # where a helper has no say
            await self._access.check(viewer.actor, Rank.MODERATOR)
        if not can_be_corrected(record):
            raise Refusal(Phrase("There is no reply to correct there."))
        return record

    async def _check(self, actor: Actor) -> None:
        rules = await self._access.check(actor, Rank.MEMBER_OR_HELPER)
        if not rules.is_staff(actor):
            raise Refusal(Phrase("Only moderators and this channel's helpers can correct an answer."))

    def _scrub(self) -> None:
        self._tasks.spawn(self._db.scrub(urgent=False))


def _checksum(record: Record) -> int:
    return crc32(record.question.encode(errors="replace"))


def _source(record: Record, names: Mapping[int, str]) -> KnowledgeSource:
    return KnowledgeSource(
        SourceKind.CORRECTIONS,
        f"Corrections in #{names.get(record.channel_id, record.channel_id)}",
        f"corrections in {record.channel_id}",
        guild_id=record.guild_id,
        channel_id=record.channel_id,
        synced_at=new_id(),
    )
