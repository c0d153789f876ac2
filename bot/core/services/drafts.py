"""Lets staff send, edit or discard the answers that wait for them in channels with `review`."""

from dataclasses import dataclass, replace

from bot.core.masking import Masker
from bot.core.policy.access import Access, Rank
from bot.core.ports import FrontEnd
from bot.core.services.moderation import Gone, Moderation
from bot.core.tasks import Tasks
from bot.core.turn.dispatcher import Dispatcher
from bot.domain import clock
from bot.domain.audit import Viewer, Visibility
from bot.domain.drafts import DraftCounts, DraftState
from bot.domain.errors import Refusal
from bot.domain.history import Conversation
from bot.domain.phrases import Phrase
from bot.domain.records import Action, ExchangeRecord
from bot.store import conversations, servers
from bot.store.database import Database, Sql
from bot.store.moderation import drafts, records, reviews

_ACTIONS = {DraftState.SENT: Action.SEND, DraftState.EDITED: Action.EDIT, DraftState.DISCARDED: Action.DISCARD}
_ALREADY_SENT = Phrase("This draft has already been sent.")
_TOO_LATE = {
    DraftState.SENT: _ALREADY_SENT,
    DraftState.EDITED: _ALREADY_SENT,
    DraftState.DISCARDED: Phrase("This draft has been discarded."),
    DraftState.OUTDATED: Phrase("This draft has lapsed, because its question has changed or gone."),
    DraftState.ANSWERED: Phrase("This draft has lapsed, because a person has answered."),
    DraftState.EXPIRED: Phrase("This draft has lapsed, because it has waited for a day."),
}
_NO_DRAFT = Phrase("This draft is no longer stored.")


@dataclass(frozen=True)
class Drafts:
    """Backs the buttons of a draft. They are for moderators, and for its channel's helpers if those can see the log."""

    _db: Database
    _access: Access
    _moderation: Moderation
    _dispatcher: Dispatcher
    _front_end: FrontEnd
    _masker: Masker
    _tasks: Tasks

    async def open(self, viewer: Viewer, turn_id: int) -> ExchangeRecord:
        """Returns a draft's exchange, whatever has become of it. Helpers get it without the moderators' notes."""
        record = await self._db.read(records.get, turn_id)
        if not (isinstance(record, ExchangeRecord) and record.draft):
            raise Gone(_NO_DRAFT)
        conversation = await self._db.read(conversations.get, record.conversation_id)
        # The button is in the log, and the member's rank is the one that they have where the question was asked.
        actor = replace(viewer.actor, channel_ids=conversation.channel_ids if conversation else (record.channel_id,))
        rules = await self._access.check(actor, Rank.MEMBER_OR_HELPER)
        readable = viewer.visibility.channels
        if not (rules.moderates(actor) or (rules.helps(actor) and rules.log_channel_id in (readable or ()))):
            raise Refusal(Phrase("Drafts are for moderators, and for that channel's helpers if they can see the log."))
        await self._db.write(drafts.lapse_expired, "id = ?", turn_id)
        shown = await self._moderation.visible(viewer.visibility, turn_id)
        if not isinstance(shown, ExchangeRecord):
            raise Gone(_NO_DRAFT)
        if rules.moderates(actor):
            return shown
        return replace(shown, reviews=tuple(replace(review, note="") for review in shown.reviews))

    async def waiting(self, viewer: Viewer, turn_id: int) -> ExchangeRecord:
        """Returns a draft that can still be sent, or raises Gone with the reason why it cannot."""
        record = await self.open(viewer, turn_id)
        if record.draft is not DraftState.WAITING:
            raise Gone(_TOO_LATE.get(record.draft, _NO_DRAFT))
        return record

    async def send(self, viewer: Viewer, turn_id: int, text: str | None = None) -> None:
        """Posts a draft as the agent's answer, or posts `text` in its place."""
        record = await self.waiting(viewer, turn_id)
        if text is not None and not text.strip():
            raise Refusal(Phrase("An answer cannot be empty. To send nothing, press Discard."))
        conversation = await self._db.read(conversations.get, record.conversation_id)
        if conversation is None:
            raise Gone(_NO_DRAFT)
        await self._check_may_post(conversation, record)
        await self._front_end.ensure_synced(conversation)  # the question may have changed while the bot was away
        if text is None or text.strip() == record.reply.strip():
            await self._decide(viewer, record, DraftState.SENT)
        else:
            await self._decide(viewer, record, DraftState.EDITED, self._masker.mask(text.strip()))
        self._tasks.spawn(self._dispatcher.redeliver(conversation.id))

    async def discard(self, viewer: Viewer, turn_id: int) -> None:
        await self._decide(viewer, await self.waiting(viewer, turn_id), DraftState.DISCARDED)

    async def counts(self, visibility: Visibility, since: int) -> DraftCounts:
        return await self._db.read(drafts.counts, visibility, since)

    async def _check_may_post(self, conversation: Conversation, record: ExchangeRecord) -> None:
        rules = await self._db.read(servers.rules, conversation.guild_id)
        if rules.is_paused(clock.now()):
            raise Refusal(Phrase("I am paused, so I send no draft until `/server resume`."))
        if not rules.admits_channel((conversation.id, *conversation.channel_ids)):
            raise Refusal(Phrase("`/server access` no longer lets me answer in that channel."))
        if record.hidden:
            raise Refusal(Phrase("A moderator has hidden this draft, so it can only be discarded."))

    async def _decide(self, viewer: Viewer, record: ExchangeRecord, state: DraftState, text: str = "") -> None:
        async def store(sql: Sql) -> bool:
            if not await drafts.decide(sql, record.id, state):
                return False
            await reviews.note(sql, record.guild_id, record.id, viewer.actor.member.id, _ACTIONS[state], "")
            if text:
                await drafts.rewrite(sql, record.id, text)
            if state is DraftState.DISCARDED:
                await drafts.empty(sql, record.id)
            else:
                await drafts.release(sql, record.conversation_id, record.id)
            return True

        if not await self._db.write_durably(store):
            raise Gone(_TOO_LATE.get((await self.open(viewer, record.id)).draft, _NO_DRAFT))
