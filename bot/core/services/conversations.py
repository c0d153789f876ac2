"""The one way in for a question. It decides what a message is, whether the member may ask, and who answers."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.core.policy.access import Access, check_not_paused
from bot.core.policy.agents import Agents, Roster
from bot.core.policy.budgets import Budgets
from bot.core.turn.dispatcher import Dispatcher
from bot.domain.agents import Agent
from bot.domain.errors import Refusal
from bot.domain.history import Conversation, Message
from bot.domain.ids import new_id, time_of
from bot.domain.phrases import Name, Phrase
from bot.domain.places import Addressee, Intent, Pick, Place, PlaceKind
from bot.domain.rules import Actor, Limits
from bot.store import conversations, messages, turns
from bot.store.database import Database, Sql

NO_PICK = Pick()


@dataclass(frozen=True)
class Admission:
    """Leave to store one member's message. Nothing is stored without it."""

    actor: Actor
    conversation: Conversation  # its id is 0 while it has no thread
    needs_past: bool = False  # the bot is joining someone else's thread
    messages_above: int = 0  # how many a mention may bring along
    closed_channels: frozenset[int] = frozenset()  # to which no link is followed

    def in_thread(
        self, thread_id: int, *, pending_title: str = "", private: bool = False, invite: bool = False
    ) -> "Admission":
        """With a title, the thread has yet to be opened, and with `invite`, the member is then added to it."""
        conversation = replace(
            self.conversation, id=thread_id, pending_title=pending_title, private=private, invites_starter=invite
        )
        return replace(self, conversation=conversation)

    def with_past(self, *, was_read: bool) -> "Admission":
        """A past that could not be read is asked for again with the next question."""
        return replace(self, conversation=replace(self.conversation, lacks_past=not was_read))


@dataclass(frozen=True)
class Choice:
    """A place's conversation, which may not be stored yet, with the agent and model that would answer there."""

    conversation: Conversation
    agent: Agent
    model: str
    is_stored: bool


def could_concern_us(place: Place, addressee: Addressee) -> bool:
    """As much of `classify` as needs no database, which is enough for most of a server's messages."""
    return place.kind is not PlaceKind.CHANNEL or addressee is Addressee.BOT


@dataclass(frozen=True)
class Conversations:
    """A front end classifies a message, has it admitted, reads its files, and submits it."""

    _db: Database
    _access: Access
    _agents: Agents
    _budgets: Budgets
    _dispatcher: Dispatcher
    _limits: Limits

    async def classify(self, place: Place, addressee: Addressee) -> Intent:
        if not could_concern_us(place, addressee):
            return Intent.IGNORE
        if addressee in (Addressee.BOT, Addressee.BOTS_MESSAGE):
            return Intent.QUESTION
        stored = await self._db.read(conversations.get, place.id)
        is_ours = stored.owned if stored else _is_ours(place)
        if is_ours and addressee is Addressee.NOBODY:
            return Intent.QUESTION
        if is_ours or (stored and stored.last_asker_id):
            return Intent.CONTEXT
        return Intent.IGNORE

    async def check(self, actor: Actor, place: Place, pick: Pick = NO_PICK) -> Choice:
        """Raise the Refusal that would keep a question from being answered. It changes and counts nothing."""
        check_not_paused(await self._access.check(actor), time.time())
        choice = await self._check_place_and_agent(actor, place, Intent.QUESTION, pick)
        await self._check_budget(actor)
        return choice

    async def admit(
        self, actor: Actor, place: Place, intent: Intent, *, at: float, pick: Pick = NO_PICK, counted: bool = False
    ) -> Admission:
        """Raises a Refusal. Unless it has been `counted`, a question counts against the member's rate as of `at`."""
        rules = await self._access.check(actor)
        if intent is Intent.QUESTION:
            check_not_paused(rules, at)
        choice = await self._check_place_and_agent(actor, place, intent, pick)
        conversation = choice.conversation
        if intent is Intent.QUESTION:
            # Otherwise its turn starts at once and reports a spent budget itself, in the new thread if it has one.
            if self._dispatcher.running_in(conversation.id):
                await self._check_budget(actor)
            joins_own_question = choice.is_stored and await self._db.read(turns.is_waiting, place.id, actor.member.id)
            if not (joins_own_question or counted):
                self._access.count_turn(actor, at)
        is_joining = not (conversation.owned or conversation.last_asker_id)
        return Admission(
            actor,
            conversation,
            needs_past=intent is Intent.QUESTION and (is_joining or conversation.lacks_past),
            messages_above=self._limits.context_messages
            if rules.reads_above and place.kind is PlaceKind.CHANNEL
            else 0,
            closed_channels=frozenset(channel for channel, is_allowed in rules.channels.items() if not is_allowed),
        )

    async def submit(self, admission: Admission, said: Sequence[Message], *, wake: bool = True) -> None:
        """Without `wake`, the caller has more to submit, and calls `wake` after the last."""

        async def store(sql: Sql) -> None:
            rules = await self._access.check_in(sql, admission.actor)  # reading its files took time
            if asks:
                check_not_paused(rules, time_of(said[-1].id))
            await messages.add(sql, admission.conversation, said)

        asks = any(message.asks for message in said)
        await self._db.write(store)
        if wake and asks:
            self.wake(admission.conversation.id)

    def wake(self, conversation_id: int) -> None:
        self._dispatcher.wake(conversation_id)

    async def choice_at(self, actor: Actor, place: Place, pick: Pick = NO_PICK) -> Choice:
        """Who would answer the member here. In a channel, that is in a new thread."""

        async def read(sql: Sql) -> tuple[Roster, Conversation, bool]:
            roster = await self._agents.read_roster(sql, actor.guild_id)
            if place.kind is not PlaceKind.CHANNEL and (stored := await conversations.get(sql, place.id)):
                return roster, stored, True
            preference = await conversations.preference(sql, actor.guild_id, actor.member.id)
            return roster, _new_conversation(actor, place, *roster.default_for(actor, *preference)), False

        roster, conversation, is_stored = await self._db.read(read)
        agent, model = roster.resolve(conversation.agent, conversation.model)
        if pick.agent and pick.agent != agent.name:
            agent = _picked_agent(roster, actor, pick.agent)
            model = agent.model
        if pick.model and pick.model != model:
            check_may_use(actor, agent)
            model = await self._picked_model(agent, pick.model)
        return Choice(replace(conversation, agent=agent.name, model=model), agent, model, is_stored)

    async def stored_at(self, place: Place) -> Conversation:
        conversation = await self._db.read(conversations.get, place.id)
        if conversation is None:
            raise Refusal("There is no conversation here. Use this in a thread where I have answered.")
        return conversation

    async def last_in_terminal(self) -> Conversation | None:
        """Unless it has an open turn. That is another terminal's, or was cut short, and not ours to go on with."""

        async def read(sql: Sql) -> Conversation | None:
            last = await conversations.latest_in_terminal(sql)
            turn = await turns.latest(sql, last.id) if last else None
            return None if turn and turn.running else last

        return await self._db.read(read)

    async def _check_place_and_agent(self, actor: Actor, place: Place, intent: Intent, pick: Pick) -> Choice:
        if place.obstacle:
            raise Refusal(place.obstacle)
        choice = await self.choice_at(actor, place, pick)
        if intent is Intent.QUESTION:
            check_may_use(actor, choice.agent)
        return choice

    async def _check_budget(self, actor: Actor) -> None:
        status = await self._budgets.status(actor.guild_id, actor.member)
        status.check()

    async def _picked_model(self, agent: Agent, model: str) -> str:
        models = await self._agents.models(agent)
        names = {"agent": Name(agent.name), "model": Name(model)}
        if not models:
            raise Refusal(Phrase("The agent {agent} has no choice of model.", names))
        if model not in models:
            raise Refusal(Phrase("{model} is not a model of {agent}. Pick one from the list.", names))
        return model


def check_may_use(actor: Actor, agent: Agent) -> None:
    if not actor.may_use(agent):
        text = "This thread's agent, {agent}, is limited to roles that you do not have."
        raise Refusal(Phrase(text, {"agent": agent.name}))


def _picked_agent(roster: Roster, actor: Actor, name: str) -> Agent:
    for agent in roster.open_to(actor):
        if agent.name == name:
            return agent
    raise Refusal(Phrase("{agent} is not an agent that you can use. Pick one from the list.", {"agent": Name(name)}))


def _is_ours(place: Place) -> bool:
    """Whether the bot answers there without being addressed."""
    return place.kind is not PlaceKind.THREAD or place.opened_by_bot


def _new_conversation(actor: Actor, place: Place, agent: Agent, model: str) -> Conversation:
    owned = _is_ours(place)
    return Conversation(
        id=0 if place.kind is PlaceKind.CHANNEL else place.id,
        guild_id=actor.guild_id,
        channel_id=place.channel_id,
        starter_id=actor.member.id if owned else place.owner_id,
        agent=agent.name,
        model=model,
        private=place.private,
        owned=owned,
        stored_at=new_id(),
    )
