"""Lets members control a conversation: stop or retry a reply, reset the history, pick the agent, or quiet it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from bot.core.policy.access import Access, Rank
from bot.core.services.choices import Choice, Choices, check_may_use
from bot.core.services.conversations import Admission, Conversations, is_starter
from bot.core.tasks import Locks
from bot.core.turn.dispatcher import Dispatcher
from bot.domain import clock
from bot.domain.errors import Refusal
from bot.domain.history import Conversation, Handover
from bot.domain.ids import new_id
from bot.domain.phrases import Phrase
from bot.domain.places import Intent, Pick, Place, PlaceKind
from bot.domain.rules import Actor, ServerRules
from bot.store import conversations, messages, turns
from bot.store.database import Database, Sql


@dataclass(frozen=True)
class Controls:
    """Backs `/stop`, `/retry`, `/reset`, `/quiet`, `/agent` and `/model`, and their buttons.

    Each method raises a Refusal if the member may not do that here.
    """

    _db: Database
    _access: Access
    _conversations: Conversations
    _choices: Choices
    _dispatcher: Dispatcher
    _continuing: Locks = field(default_factory=Locks)

    async def stop(self, actor: Actor, place: Place, *, turn_id: int = 0) -> None:
        """Stops the running reply. With `turn_id`, it refuses unless that is the turn that is running."""
        rules = await self._access.check(actor, Rank.MEMBER_OR_MODERATOR)
        if place.kind is PlaceKind.CHANNEL and not turn_id:
            raise Refusal(Phrase("Use this in a thread. In a channel, press Stop under the reply."))
        live = self._dispatcher.running_in((await self._place_of_turn(place, turn_id)).id)
        if turn_id and (live is None or live.id != turn_id):
            raise Refusal(Phrase("This reply has already ended."))
        if live is None or live.turn.draft:
            raise Refusal(Phrase("No reply is being written here."))
        may_stop = {live.turn.asker.id, live.turn.payer.id, *await self._db.read(turns.requesters, live.id)}
        if actor.member.id not in may_stop and not rules.moderates(actor):
            raise Refusal(Phrase("Only the member who asked, or a moderator, can stop this reply."))
        live.stop()

    async def retry(self, actor: Actor, place: Place, *, turn_id: int = 0, model: str = "") -> None:
        """Replace the last answer, at this member's cost. With `turn_id`, only if that is still the last."""
        rules = await self._access.check(actor)
        place = await self._place_of_turn(place, turn_id)
        conversation = await self._conversations.stored_at(place)
        await self._check_may_control(actor, place, rules, conversation)
        choice = await self._conversations.check(actor, place, Pick(model=model))  # first, or the old one is lost
        self._access.count_turn(actor, clock.now())
        usual = await self._choices.at(actor, place)
        await self._db.write(conversations.give_way, conversation, usual.agent.name, usual.model)
        await self._dispatcher.retry(conversation.id, actor.member, choice.model, turn_id=turn_id)

    @asynccontextmanager
    async def continuing(self, actor: Actor, place: Place, turn_id: int) -> AsyncIterator[Admission]:
        """Admit a request to go on with a reply that was cut off. The caller submits GO_ON inside the block."""
        async with self._continuing[place.id]:  # so that a double click finds the first one's question
            conversation = await self._conversations.stored_at(place)
            latest = await self._db.read(turns.latest, conversation.id)
            is_last = latest is not None and latest.id == turn_id and turn_id > conversation.reset_at
            if not is_last or await self._db.read(messages.has_unanswered_question, conversation.id):
                raise Refusal(Phrase("The conversation has gone on since this reply, so it cannot be continued."))
            yield await self._conversations.admit(actor, place, Intent.CALL, at=clock.now())

    async def reset(self, actor: Actor, place: Place) -> None:
        rules = await self._access.check(actor, Rank.MEMBER_OR_MODERATOR)
        await self._check_may_control(actor, place, rules, await self._conversations.stored_at(place))
        await self._db.write(conversations.reset, place.id)
        if live := self._dispatcher.running_in(place.id):
            await self._dispatcher.stop(live)

    async def quiet(self, actor: Actor, place: Place) -> None:
        """Has the agent answer only mentions in a thread. A reply that is being written goes on."""

        async def store(sql: Sql) -> None:
            current = await conversations.get(sql, place.id)
            if current and current.handover is not Handover.NONE:
                raise Refusal(Phrase("I already answer only mentions here, until `/resume`."))
            await conversations.change(sql, place.id, handover=Handover.QUIET)

        rules = await self._access.check(actor, Rank.MEMBER_OR_MODERATOR)
        await self._check_may_control(actor, place, rules, await self._conversations.stored_at(place))
        await self._db.write(store)

    async def end_quiet(self, actor: Actor, place: Place) -> bool:
        """Undoes `quiet`. Returns False if the thread is not quiet, though it may have been handed over."""

        async def store(sql: Sql) -> bool:
            current = await conversations.get(sql, place.id)
            if current is None or current.handover is not Handover.QUIET:
                return False
            await conversations.change(sql, place.id, handover=Handover.NONE, resumed_at=new_id())
            return True

        conversation = await self._db.read(conversations.get, place.id)
        if conversation is None or conversation.handover is not Handover.QUIET:
            return False
        rules = await self._access.check(actor, Rank.MEMBER_OR_MODERATOR)
        await self._check_may_control(actor, place, rules, conversation)
        return await self._db.write(store)

    async def choose(self, actor: Actor, place: Place, pick: Pick) -> Choice:
        """Set who answers in a conversation, or from a channel, in the member's new threads."""
        rules = await self._access.check(actor)
        choice = await self._choices.at(actor, place, pick)
        check_may_use(actor, choice.agent)
        if place.kind is PlaceKind.CHANNEL:
            channel_id = place.id if choice.here.agent or choice.here.locked else 0
            chosen = Pick(choice.agent.name, choice.model)
            await self._db.write(conversations.prefer, actor.guild_id, actor.member.id, channel_id, chosen)
            return choice
        if choice.is_stored:
            await self._check_may_control(actor, place, rules, choice.conversation)
        await self._db.write(conversations.choose, choice.conversation)
        return choice

    async def _place_of_turn(self, place: Place, turn_id: int) -> Place:
        """Returns the place of a button's conversation. Under an answer in a channel, that is not the button's own."""
        turn = await self._db.read(turns.get, turn_id) if turn_id and place.kind is PlaceKind.CHANNEL else None
        return replace(place, id=turn.conversation_id, kind=PlaceKind.THREAD) if turn else place

    async def _check_may_control(
        self, actor: Actor, place: Place, rules: ServerRules, conversation: Conversation
    ) -> None:
        if (
            is_starter(actor, place, conversation)
            or actor.member.id == conversation.last_asker_id
            or rules.moderates(actor)
        ):
            return
        # After a queue, the last answer need not be to the last question.
        latest = await self._db.read(turns.latest, conversation.id)
        if latest is None or latest.asker.id != actor.member.id:
            raise Refusal(
                Phrase("Only the member who started this thread, the last one to ask, or a moderator can do that.")
            )
