"""Stores answers that were found already posted in Discord, so that their questions are not answered a second time."""

from dataclasses import replace

from bot.domain.history import Conversation, Message, PostedAnswer
from bot.domain.ids import id_before
from bot.domain.turns import Part, Text, Turn, TurnState
from bot.store import calls, posts, turns
from bot.store.database import Sql


async def add(sql: Sql, conversation: Conversation, question: Message, answer: PostedAnswer) -> None:
    """Store the posted answer to a question that has just been stored.

    With no posts, the question becomes context for a later one.
    """
    if not answer.texts:
        await turns.waive_questions_of(sql, conversation.id, question.author.id)
    elif await turns.is_waiting(sql, conversation.id, question.author.id):
        turn_id = id_before(min(answer.texts))
        turn = Turn(turn_id, conversation.id, question.id, question.author, conversation.agent, conversation.model, "")
        await turns.add(sql, turn)
        await finish(sql, conversation, turn, answer)


async def finish(sql: Sql, conversation: Conversation, turn: Turn, answer: PostedAnswer) -> None:
    """End a turn with what its posts show, so that nothing is asked, run or posted again."""
    await calls.end_waits(sql, "turn_id = ?", turn.id)
    parts: list[Part] = [call for call in turn.calls if call.settled]
    shown_in = {}
    for post_id, text in answer.texts.items():
        shown_in[post_id] = [len(parts)] if text else []
        parts += [Text(text)] if text else []
    ended = replace(turn, state=TurnState.DONE, parts=tuple(parts), at_provider=False)
    await turns.save(sql, conversation, ended, ())
    for post_id, positions in shown_in.items():
        await posts.save(sql, post_id, turn.id, positions, ())
    await turns.mark_delivered(sql, ended)
