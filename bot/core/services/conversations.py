"""Takes in every question: decides what a message is and whether its member may ask, and stores it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.core.policy.access import Access, check_not_paused
from bot.core.policy.budgets import Budgets
from bot.core.ports import FrontEnd
from bot.core.services.choices import NO_PICK, Choice, Choices, check_may_use
from bot.core.turn.dispatcher import Dispatcher
from bot.domain import clock
from bot.domain.channels import ChannelRules
from bot.domain.errors import Refusal
from bot.domain.history import Conversation, Handover, Message, PostedAnswer
from bot.domain.ids import LAST_ID, time_of
from bot.domain.phrases import Phrase
from bot.domain.places import Addressee, Intent, Pick, Place, PlaceKind
from bot.domain.rules import Actor, Limits, ServerRules
from bot.store import cases, channel_replies, conversations, messages, posted_answers, servers, turns
from bot.store.database import Database, Sql


@dataclass(frozen=True)
class Admission:
    """Proves that a member's message has passed the checks, and says where it goes.

    No message is stored without one.
    """

    actor: Actor
    conversation: Conversation  # its id is 0 while it has no thread
    intent: Intent
    stored: Conversation | None = None  # the stored state, whose agent may since have been replaced
    needs_past: bool = False  # the bot is joining someone else's thread
    messages_above: int = 0  # how many a mention may bring along
    closed_channels: frozenset[int] = frozenset()  # to which no link is followed
    from_channel: bool = False  # the message stands in the conversation's channel, and opens no thread on itself
    is_scheduled: bool = False  # nobody is waiting for help with it

    def in_channel(self, question_id: int) -> "Admission":
        """Returns the admission of a new conversation that is answered in its channel, until a thread is opened."""
        conversation = replace(self.conversation, id=question_id, owned=False, in_channel_until=LAST_ID)
        return replace(self, conversation=conversation, from_channel=True)

    def in_thread(
        self, thread_id: int, *, pending_title: str = "", private: bool = False, invite: bool = False
    ) -> "Admission":
        """Returns the admission with its thread's id.

        With `pending_title`, the thread has yet to be opened, and with `invite`, the member is then added to it.
        """
        conversation = replace(
            self.conversation, id=thread_id, pending_title=pending_title, private=private, invites_starter=invite
        )
        return replace(self, conversation=conversation, from_channel=False)

    def with_past(self, *, was_read: bool) -> "Admission":
        """Records whether the thread's earlier messages could be read. If not, the next question tries again."""
        return replace(self, conversation=replace(self.conversation, lacks_past=not was_read))


@dataclass(frozen=True)
class Conversations:
    """Decides whether and how a message is answered, and stores it.

    A front end calls `classify`, then `admit`, then reads the message's files, and finally calls `submit`.
    """

    _db: Database
    _access: Access
    _choices: Choices
    _budgets: Budgets
    _dispatcher: Dispatcher
    _front_end: FrontEnd
    _limits: Limits

    async def classify(self, place: Place, addressee: Addressee, *, guild_id: int = 0, at: float = math.inf) -> Intent:
        """Decides whether a message is a question, context, or to be ignored. `at` is when it was written."""
        if addressee is Addressee.BOT:
            return Intent.CALL
        if place.kind is PlaceKind.CHANNEL or place.just_opened:
            rules = await self._db.read(servers.rules, guild_id)
            is_the_log = place.id == rules.log_channel_id  # where staff talk, so it inherits no wider setting
            here = rules.by_channel.get(place.id, ChannelRules()) if is_the_log else rules.at(place.channel_ids)
            is_for_anyone = place.just_opened or addressee is not Addressee.ANOTHER_MEMBER
            is_wanted = is_for_anyone and here.answers_unasked and at >= (here.answers_since or 0)
            return Intent.OPEN_QUESTION if is_wanted else Intent.IGNORE
        stored = await self._db.read(conversations.get, place.id)
        if stored and stored.handover is not Handover.NONE:
            return Intent.CONTEXT if stored.owned or stored.last_asker_id else Intent.IGNORE
        if addressee is Addressee.BOTS_MESSAGE:
            return Intent.QUESTION
        is_ours = stored.owned if stored else place.is_ours
        if is_ours and addressee is Addressee.NOBODY:
            rules = await self._db.read(servers.rules, guild_id)
            if rules.at(place.channel_ids).review:
                return Intent.OPEN_QUESTION if self._takes_drafts(rules) else Intent.CONTEXT
            return Intent.OPEN_QUESTION if stored and stored.unasked else Intent.QUESTION
        if is_ours or (stored and stored.last_asker_id):
            return Intent.CONTEXT
        return Intent.IGNORE

    async def classify_wordless(self, place: Place, member_id: int, intent: Intent) -> Intent:
        """Corrects the intent of a message that is only emoji, a sticker or a GIF, which asks nothing in company."""
        if not intent.asks or place.just_opened:
            return intent
        if place.kind is PlaceKind.CHANNEL:
            return Intent.IGNORE
        has_company = place.from_its_channel or await self._db.read(messages.others_take_part, place.id, member_id)
        return Intent.CONTEXT if has_company else intent

    async def check(self, actor: Actor, place: Place, pick: Pick = NO_PICK) -> Choice:
        """Raise the Refusal that would keep a question from being answered. It changes and counts nothing."""
        check_not_paused(await self._access.check(actor), clock.now())
        choice = await self._check_place_and_agent(actor, place, Intent.QUESTION, pick)
        await self._check_budget(actor, choice)
        return choice

    async def admit(
        self, actor: Actor, place: Place, intent: Intent, *, at: float, pick: Pick = NO_PICK, counted: bool = False
    ) -> Admission:
        """Returns the Admission that lets a message be stored, or raises a Refusal.

        Unless it has been `counted`, a question counts against the member's rate limit as of `at`.
        """
        rules = await self._access.check(actor)
        if intent.asks:
            check_not_paused(rules, at)
        choice = await self._check_place_and_agent(actor, place, intent, pick)
        conversation = choice.conversation
        if intent is Intent.OPEN_QUESTION and choice.here.review and not self._takes_drafts(rules):
            raise Refusal(Phrase("There is no log channel for drafts, so I answer only mentions here."))
        if intent.asks:
            # Otherwise its turn starts at once and reports a spent budget itself, in the new thread if it has one.
            if not intent.expects_a_reply or self._dispatcher.running_in(conversation.id):
                await self._check_budget(actor, choice)
            joins_own_question = choice.is_stored and await self._db.read(turns.is_waiting, place.id, actor.member.id)
            if not (joins_own_question or counted):
                self._access.count_turn(actor, at)
        is_joining = not (conversation.owned or conversation.last_asker_id)
        if intent.asks and place.just_opened and choice.here.answers_unasked:
            conversation = replace(conversation, owned=True)
        reads_above = rules.reads_above and place.kind is PlaceKind.CHANNEL and intent.expects_a_reply
        return Admission(
            actor,
            replace(conversation, unasked=intent is Intent.OPEN_QUESTION),
            intent,
            choice.stored,
            needs_past=intent.asks and (is_joining or conversation.lacks_past),
            messages_above=self._limits.context_messages if reads_above else 0,
            closed_channels=rules.blocked_channels,
            from_channel=place.from_its_channel or _is_answered_in(place, choice.here),
        )

    async def submit(
        self, admission: Admission, said: Sequence[Message], *, wake: bool = True, answer: PostedAnswer | None = None
    ) -> None:
        """Store the messages. With `answer`, the question among them has been answered already.

        Without `wake`, the caller has more to submit, and calls `wake` after the last.
        """

        async def store(sql: Sql) -> None:
            rules = await self._access.check_in(sql, admission.actor)  # reading its files took time
            if asks:
                check_not_paused(rules, time_of(said[-1].id))
            if not await messages.add(sql, admission.conversation, said):
                return
            if admission.from_channel:
                await channel_replies.mark_message(sql, said[-1].id)
            if asks:
                await _note_question(sql, admission, said[-1], rules.at(admission.conversation.channel_ids))
            if asks and answer:
                await posted_answers.add(sql, admission.conversation, said[-1], answer)

        asks = any(message.asks for message in said)
        await self._db.write(store)
        live = self._dispatcher.running_in(admission.conversation.id)
        if live and live.turn.draft and live.turn.asker.id == said[-1].author.id and admission.intent.expects_a_reply:
            await self._dispatcher.withdraw(live)  # so that the member gets one answer to it all, at once
        if wake and asks:
            self.wake(admission.conversation.id)

    async def note_thread_opened(self, conversation_id: int) -> None:
        """Records that the bot has opened the thread of a conversation that began in a channel."""
        await self._db.write(channel_replies.move_to_thread, conversation_id, owned=True)

    def wake(self, conversation_id: int) -> None:
        self._dispatcher.wake(conversation_id)

    async def stored_at(self, place: Place) -> Conversation:
        conversation = await self._db.read(conversations.get, place.id)
        if conversation is None:
            raise Refusal(Phrase("There is no conversation here. Use this in a thread where I have answered."))
        return conversation

    async def last_in_terminal(self) -> Conversation | None:
        """Returns the terminal's last conversation, or None if that has a running turn.

        Such a turn belongs to another terminal or was cut short, so it must not be continued here.
        """

        async def read(sql: Sql) -> Conversation | None:
            last = await conversations.latest_in_terminal(sql)
            turn = await turns.latest(sql, last.id) if last else None
            return None if turn and turn.running else last

        return await self._db.read(read)

    async def _check_place_and_agent(self, actor: Actor, place: Place, intent: Intent, pick: Pick) -> Choice:
        choice = await self._choices.at(actor, place, pick)
        if place.obstacle and not _is_answered_in(place, choice.here):
            raise Refusal(place.obstacle)
        if intent.asks:
            check_may_use(actor, choice.agent)
        return choice

    def _takes_drafts(self, rules: ServerRules) -> bool:
        return self._front_end.ports.places.can_log_in(rules.log_channel_id)

    async def _check_budget(self, actor: Actor, choice: Choice) -> None:
        await self._budgets.check(actor.guild_id, actor.member, choice.agent, choice.model)


async def _note_question(sql: Sql, admission: Admission, question: Message, here: ChannelRules) -> None:
    conversation = admission.conversation
    if stored := admission.stored:
        await conversations.give_way(sql, stored, conversation.agent, conversation.model)
        if not (stored.has_thread or admission.from_channel):  # a member has opened the thread, and asks there
            await channel_replies.move_to_thread(sql, stored.id, owned=False)
        if stored.category_id != conversation.category_id:
            await conversations.change(sql, stored.id, category_id=conversation.category_id)
        if stored.unasked and admission.intent.expects_a_reply:
            await conversations.change(sql, stored.id, unasked=False)
        elif stored.unasked:
            await conversations.try_again_unasked(sql, stored.id)
    if admission.intent is Intent.CALL:
        await messages.mark_as_a_call(sql, question.id)
    if admission.intent is Intent.OPEN_QUESTION and here.review:
        await messages.mark_for_review(sql, question.id)
    if here.is_for_help and conversation.has_thread and not admission.is_scheduled:  # only those can be solved
        await cases.add(sql, conversation)


def _is_answered_in(place: Place, here: ChannelRules) -> bool:
    """Says whether a channel's message is answered right there, and needs no thread."""
    return place.takes_replies and here.replies_in_channel


def is_starter(actor: Actor, place: Place, conversation: Conversation) -> bool:
    """Tell whether the member started the conversation. An erasure removes the stored id, so the place counts too."""
    is_one_to_one = place.kind is PlaceKind.ONE_TO_ONE
    return is_one_to_one or actor.member.id in (conversation.starter_id, place.owner_id)
