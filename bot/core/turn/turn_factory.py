"""This module makes a conversation's next turn from the database: for a question, after a restart, or for a retry."""

from dataclasses import dataclass, replace

from bot.core.live import LiveTurn
from bot.core.policy.agents import Agents
from bot.domain.channels import ChannelRules
from bot.domain.errors import Refusal
from bot.domain.history import Conversation, Handover
from bot.domain.members import Member
from bot.domain.phrases import Phrase, Remark
from bot.domain.places import Pick
from bot.domain.rules import Actor
from bot.domain.turns import Turn, TurnState
from bot.store import conversations, messages, servers, turns
from bot.store.database import Sql

_NO_QUESTION = Phrase("There is no question here to answer again.")


@dataclass(frozen=True)
class TurnFactory:
    """Creates turns and stores them. Each method runs inside a write transaction."""

    _agents: Agents

    async def next_turn(self, sql: Sql, conversation_id: int) -> LiveTurn | None:
        conversation = await conversations.get(sql, conversation_id)
        if conversation is None:
            return None
        if conversation.handover is not Handover.NONE:
            await turns.waive_all_but_calls(sql, conversation_id)
        here = await _rules_at(sql, conversation)
        turn = await turns.unfinished(sql, conversation_id)
        resumed = bool(turn and turn.attempts)
        if turn is None:
            question = await turns.next_question(sql, conversation_id)
            if question is None:
                return None
            turn = await self._new_turn(sql, conversation, here, *question)
            turn = replace(turn, draft=await turns.is_for_review(sql, conversation_id, turn.asker.id))
            await turns.add(sql, turn)
        elif not resumed:  # a retry has stored it
            await turns.count_attempt(sql, turn.id)
        return LiveTurn(conversation, turn, here, resumed=resumed)

    async def retry(self, sql: Sql, conversation_id: int, payer: Member, model: str, turn_id: int) -> LiveTurn | None:
        """Store a new turn for the last question. The old answer stays until the new one has succeeded.

        A last turn that is no answer, such as a bare notice, is discarded at once and returned.
        """
        conversation = await conversations.get(sql, conversation_id)
        last = await turns.latest(sql, conversation_id)
        if conversation is None or last is None:
            raise Refusal(_NO_QUESTION)
        if turn_id and turn_id not in (last.id, last.replaces):
            raise Refusal(Phrase("The conversation has moved on. Only the last answer can be tried again."))
        here = await _rules_at(sql, conversation)
        if last.draft or (here.review and await messages.is_for_review(sql, last.question_id)):
            raise Refusal(Phrase("Staff check the answers that nobody asked me for. Mention me to get one at once."))
        if last.running:
            raise Refusal(Phrase("A reply is still being written. Stop it first."))
        old = await turns.get(sql, last.replaces) if last.replaces else last
        if last.hidden or (old and old.hidden):
            raise Refusal(Phrase("A moderator has hidden this answer, so it cannot be tried again."))
        question = await turns.last_question(sql, conversation.id, old.id) if old else None
        if old is None or question is None or old.id <= conversation.reset_at:
            raise Refusal(_NO_QUESTION)
        question_id, asker = question
        if await servers.suspension(sql, conversation.guild_id, asker.id):
            raise Refusal(Phrase("The member who asked this is suspended, so it cannot be answered again."))
        if conversation.handover is not Handover.NONE and not await messages.calls_bot(sql, question_id):
            raise Refusal(Phrase("I have stepped back here. Mention me, or use `/resume`."))
        new = await self._new_turn(sql, conversation, here, question_id, asker)
        if payer.id == asker.id:
            new = replace(new, asker=payer)  # with the roles of today
        else:
            new = replace(new, retried_by=payer)
        is_an_answer = old.state is TurnState.DONE or bool(old.text)
        await turns.add_retry(sql, old, replace(new, model=model, attempts=0, replaces=old.id if is_an_answer else 0))
        if is_an_answer and last is old:
            return None
        await turns.discard(sql, conversation_id, last.id)
        return await stored_turn(sql, last.id)

    async def _new_turn(
        self, sql: Sql, conversation: Conversation, here: ChannelRules, question_id: int, asker: Member
    ) -> Turn:
        """Make a turn for a question, with the agent that is in force now.

        The choice was checked when the question was admitted, but the agent may have gone or a lock come since.
        """
        roster = await self._agents.read_roster(sql, conversation.guild_id)
        stored = Pick(conversation.agent, conversation.model)
        turn_id = await turns.next_id(sql, conversation)
        turn = Turn(turn_id, conversation.id, question_id, asker, stored.agent, stored.model, "", attempts=1)
        actor = Actor(asker, conversation.guild_id)
        try:
            agent, model = roster.going_on(actor, here, stored)
        except Refusal:
            return turn  # which ends by saying that its agent is gone
        if agent.name != stored.agent and not actor.may_use(agent):
            return replace(turn, agent="")  # likewise. Retry then judges by role names too, which are not stored
        turn = replace(turn, agent=agent.name, model=model, provider=agent.provider.name)
        former = conversation.former_agent if agent.name == stored.agent else stored.agent
        if not former:
            return turn
        await conversations.choose(sql, replace(conversation, agent=agent.name, model=model))
        told = Remark(
            Phrase(
                "{former} is no longer available here, so this thread goes on with {agent}.",
                {"former": former, "agent": agent.name},
            )
        )
        return replace(turn, remarks=(told,))


async def stored_turn(sql: Sql, turn_id: int) -> LiveTurn | None:
    turn = await turns.get(sql, turn_id)
    conversation = await conversations.get(sql, turn.conversation_id) if turn else None
    if turn is None or conversation is None:
        return None
    return LiveTurn(conversation, turn, await _rules_at(sql, conversation), resumed=True)


async def _rules_at(sql: Sql, conversation: Conversation) -> ChannelRules:
    return (await servers.rules(sql, conversation.guild_id)).at(conversation.channel_ids)
