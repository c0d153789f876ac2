"""A retry keeps the old answer until the new one has succeeded."""

import pytest

from bot.domain.errors import Refusal
from bot.domain.prompts import Cause, Ending, TextDelta
from bot.domain.turns import Turn, TurnState
from bot.store import turns
from harness.in_process import ALICE, until

BROKEN = (TextDelta("Half"), Ending(Cause.BROKEN_OFF, "error"))


async def answered(chat):
    chat.start()
    chat.model.will(TextDelta("Old answer."))
    return await chat.ask("why?")


def answers_in(prompt):
    return [entry.text for entry in prompt.history[:-1] if isinstance(entry, Turn)]


async def state_of(chat, turn):
    return (await chat.db.read(turns.get, turn.id)).state


@pytest.mark.both_engines
async def test_the_old_answer_goes_only_when_the_new_one_is_whole_and_the_model_never_sees_it(chat):
    old = await answered(chat)
    release = chat.model.hold()
    await chat.core.controls.retry(ALICE, chat.place)
    await until(lambda: chat.model.prompts[1:])
    assert await state_of(chat, old) is TurnState.DONE
    assert chat.model.read() == ["why?"] and answers_in(chat.model.prompts[-1]) == []
    release.set()
    assert [turn.text for turn in await chat.turns()] == ["Fine."]
    assert await state_of(chat, old) is TurnState.REPLACED


@pytest.mark.both_engines
async def test_after_a_retry_that_failed_the_thread_goes_on_from_the_old_answer(chat):
    await answered(chat)
    chat.model.will(*BROKEN)
    await chat.core.controls.retry(ALICE, chat.place)
    assert "earlier answer stays" in str((await chat.answer()).remarks[0])
    await chat.ask("and then?")
    assert chat.model.read() == ["why?", "and then?"] and answers_in(chat.model.prompts[-1]) == ["Old answer."]


async def test_a_failed_retry_can_be_retried_and_then_both_go(chat):
    old = await answered(chat)
    chat.model.will(*BROKEN)
    await chat.core.controls.retry(ALICE, chat.place)
    failed = await chat.answer()
    await chat.core.controls.retry(ALICE, chat.place, turn_id=failed.id)
    assert [turn.text for turn in await chat.turns()] == ["Fine."]
    assert {await state_of(chat, old), await state_of(chat, failed)} == {TurnState.REPLACED}


async def test_a_retry_that_a_restart_has_cut_short_still_replaces_the_old_answer(chat):
    await answered(chat)
    chat.model.hold()
    await chat.core.controls.retry(ALICE, chat.place)
    await until(lambda: chat.model.prompts[1:])
    await chat.restart()
    assert [turn.text for turn in await chat.turns()] == ["Fine."]


async def test_forgetting_during_a_retry_erases_both_answers(chat):
    await answered(chat)
    chat.model.hold()
    await chat.core.controls.retry(ALICE, chat.place)
    await until(lambda: chat.model.prompts[1:])
    await chat.core.eraser.forget(ALICE.member.id)
    assert await chat.turns() == []
    with pytest.raises(Refusal):
        await chat.core.controls.retry(ALICE, chat.place)
