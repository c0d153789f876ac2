"""Manages the threads of help channels: hands them over to human helpers and back, and records their outcomes."""

from dataclasses import dataclass

from bot.core.outbox import Outbox
from bot.core.policy.access import Access, Rank
from bot.core.policy.handovers import NO_HELPERS, call_helpers
from bot.core.services.choices import new_conversation
from bot.core.services.conversations import is_starter
from bot.domain.audit import Visibility
from bot.domain.channels import Outcomes
from bot.domain.errors import Refusal
from bot.domain.history import Conversation, Handover
from bot.domain.ids import new_id
from bot.domain.phrases import Phrase
from bot.domain.places import Place, PlaceKind
from bot.domain.rules import Actor, ServerRules
from bot.store import cases, conversations, servers
from bot.store.database import Database, Sql
from bot.store.moderation import drafts


@dataclass(frozen=True)
class Helpdesk:
    """Backs `/handover`, `/resume` and `/solved`, and tracks what becomes of each question in a help channel.

    The commands are for a thread's starter, the channel's helpers and moderators.
    """

    _db: Database
    _access: Access
    _outbox: Outbox

    async def hand_over(self, actor: Actor, place: Place) -> None:
        async def store(sql: Sql) -> None:
            await self._open(sql, actor, place)
            await call_helpers(sql, place.id, actor.member.id, by_agent=False)

        await self._outbox.write(store)

    async def resume(self, actor: Actor, place: Place) -> None:
        """Lets the agent answer in a thread again. This works even if the channel no longer has helpers."""

        async def store(sql: Sql) -> None:
            _, conversation = await self._open(sql, actor, place)
            if conversation.handover is Handover.NONE:
                raise Refusal(Phrase("I have not stepped back here."))
            await conversations.change(sql, place.id, handover=Handover.NONE, resumed_at=new_id())

        await self._db.write(store)

    async def solve(self, actor: Actor, place: Place) -> bool:
        """Marks a thread as solved. Returns False if it was solved already."""

        async def store(sql: Sql) -> bool:
            rules, conversation = await self._open(sql, actor, place)
            if not rules.at(place.channel_ids).is_for_help:
                raise Refusal(NO_HELPERS)
            await cases.add(sql, conversation)
            return await cases.solve(sql, place.id)

        return await self._db.write(store)

    async def note_message(self, actor: Actor, place: Place, message_id: int) -> None:
        """Records a helper's or a moderator's reply in a help thread.

        Call it before the message is classified. A helper's reply takes the thread over, even if that helper may not
        use the bot.
        """

        async def store(sql: Sql) -> None:
            conversation = await conversations.get(sql, place.id)
            if conversation is None or is_starter(actor, place, conversation):
                return
            await cases.note_reply(sql, place.id, message_id)
            if rules.helps(actor) and conversation.handover is Handover.NONE and message_id > conversation.resumed_at:
                await conversations.change(sql, place.id, handover=Handover.JOINED)

        if place.kind is PlaceKind.THREAD:
            rules = await self._db.read(servers.rules, actor.guild_id)
            if rules.at(place.channel_ids).is_for_help and rules.is_staff(actor):
                await self._db.write(store)

    async def note_answer(self, actor: Actor, place: Place, message_id: int, reply_to: int) -> None:
        """Lets the drafts lapse that a helper's or a moderator's message has got ahead of.

        In a channel, that takes a reply to the question, whose id is that of its conversation.
        """
        conversation_id = place.id if place.kind is PlaceKind.THREAD else reply_to
        if conversation_id and await self._db.read(drafts.any_open, conversation_id):
            rules = await self._db.read(servers.rules, actor.guild_id)
            if rules.is_staff(actor):
                await self._db.write(drafts.lapse_answered, conversation_id, actor.member.id, message_id)

    async def note_turned_away(self, actor: Actor, place: Place) -> None:
        """Opens a case for a new forum post that the agent may not answer: it is still a question for the helpers."""

        async def store(sql: Sql) -> None:
            if (await servers.rules(sql, actor.guild_id)).at(place.channel_ids).is_for_help:
                conversation = new_conversation(actor, place)
                await conversations.add(sql, conversation)
                await cases.add(sql, conversation)

        if place.just_opened:
            await self._db.write(store)

    async def note_tag(self, thread_id: int, *, tagged: bool) -> None:
        """Records whether a forum post has the solved tag, whoever has set it."""
        if await self._db.read(cases.differs_in_tag, thread_id, tagged=tagged):
            await self._db.write(cases.follow_tag, thread_id, tagged=tagged)

    async def outcomes(self, visibility: Visibility, since: int) -> list[Outcomes]:
        found = await self._db.read(cases.outcomes, visibility.guild_id, since)
        return [own for own in found if visibility.channels is None or own.channel_id in visibility.channels]

    async def _open(self, sql: Sql, actor: Actor, place: Place) -> tuple[ServerRules, Conversation]:
        """Checks that the member may act on a help thread, and returns the rules and its conversation.

        The conversation is created if the agent has never answered there.
        """
        rules = await self._access.check_in(sql, actor, Rank.MEMBER_OR_HELPER)
        if place.kind is not PlaceKind.THREAD:
            raise Refusal(Phrase("Use this in a thread of a help channel."))
        conversation = await conversations.get(sql, place.id) or new_conversation(actor, place)
        if not (is_starter(actor, place, conversation) or rules.is_staff(actor)):
            raise Refusal(Phrase("Only the member who started this thread, a helper or a moderator can do that."))
        await conversations.add(sql, conversation)
        await conversations.change(sql, place.id, category_id=place.category_id)
        return rules, conversation
