"""Whose turn it is, and whose a turn is."""

import pytest

from bot import TurnContext
from bot.domain.errors import Refusal
from bot.domain.places import Addressee, Pick
from bot.domain.prompts import CallDelta
from bot.domain.turns import TurnState
from bot.store.moderation import records
from bot.tools.functions import function_tool
from harness.in_process import ALICE, BOB, CHANNEL, GUILD, MANAGER, MOD, until


def start_with_whoami(chat):
    def whoami(context: TurnContext) -> str:
        contexts.append(context)
        return context.asker.name

    contexts = []
    chat.start("", [function_tool(whoami)], tools=("whoami",))
    return contexts


async def busy(chat):
    release = chat.model.hold()
    await chat.send("first", by=MOD)
    await until(lambda: chat.model.prompts)
    return release


@pytest.mark.both_engines
async def test_members_who_wrote_during_a_reply_get_a_turn_each_in_order(chat):
    chat.start()
    release = await busy(chat)
    await chat.send("bob 1", by=BOB)
    await chat.send("aside", by=MOD, to=Addressee.ANOTHER_MEMBER)
    await chat.send("alice")
    await chat.send("bob 2", by=BOB)
    await chat.send("later aside", by=MOD, to=Addressee.ANOTHER_MEMBER)
    release.set()
    assert [turn.asker.name for turn in await chat.turns()] == ["morgan", "bob", "alice"]
    assert chat.model.read(1) == ["first", "bob 1", "aside", "bob 2"]
    assert chat.model.read(2) == ["first", "bob 1", "aside", "bob 2", "alice", "later aside"]


@pytest.mark.both_engines
async def test_a_call_is_logged_under_and_billed_to_the_member_who_asked_for_it(chat):
    contexts = start_with_whoami(chat)
    release = await busy(chat)
    chat.model.will(CallDelta("key", "whoami"))
    await chat.send("who am I?", by=BOB)
    await chat.send("nice weather")
    release.set()
    (call,) = (await chat.turns())[1].calls
    assert call.result == "bob" and (await chat.db.read(records.get, call.id)).member_id == BOB.member.id
    assert contexts == [TurnContext(BOB.member, "agent", "small", GUILD, CHANNEL, chat.place.id)]
    assert (await chat.spent(BOB), await chat.spent(ALICE)) == (240, 120)


@pytest.mark.both_engines
async def test_a_retry_belongs_to_the_asker_and_is_paid_for_by_who_retried_even_after_a_restart(chat):
    start_with_whoami(chat)
    await chat.ask()
    chat.model.hold()
    await chat.core.controls.retry(MOD, chat.place)
    await until(lambda: len(chat.model.prompts) == 2)
    chat.model.will(CallDelta("key", "whoami"))
    await chat.restart()
    (turn,) = await chat.turns()
    assert (
        turn.calls[0].result == "alice" and (await chat.db.read(records.get, turn.calls[0].id)).member_name == "alice"
    )
    assert (await chat.spent(ALICE), await chat.spent(MOD)) == (120, 240)


async def test_forgetting_who_retried_keeps_the_askers_answer(chat):
    chat.start()
    await chat.ask()
    await chat.core.controls.retry(MOD, chat.place)
    await chat.answer()
    await chat.core.eraser.forget(MOD.member.id)
    (turn,) = await chat.turns()
    assert (turn.text, turn.retried_by) == ("Fine.", None)


async def test_a_retry_is_for_the_last_answer_and_its_model_for_that_one_only(chat):
    chat.start()
    controls = chat.core.controls
    await controls.choose(ALICE, chat.place, Pick("open"))
    first = await chat.ask()
    await chat.ask()
    with pytest.raises(Refusal, match="moved on"):
        await controls.retry(ALICE, chat.place, turn_id=first.id)
    await controls.retry(ALICE, chat.place, model="large")
    await chat.answer()
    await chat.ask()
    assert [turn.model for turn in await chat.turns()] == ["small", "large", "small"]
    await controls.reset(ALICE, chat.place)
    with pytest.raises(Refusal, match="no question"):
        await controls.retry(ALICE, chat.place)


async def test_a_stop_ends_one_turn_and_the_queue_goes_on(chat):
    chat.start()
    await busy(chat)
    await chat.send("next", by=BOB)
    await chat.core.controls.stop(MOD, chat.place)
    assert [turn.state for turn in await chat.turns()] == [TurnState.STOPPED, TurnState.DONE]


async def test_a_reset_drops_the_queue(chat):
    chat.start()
    await busy(chat)
    await chat.send("next", by=BOB)
    await chat.core.controls.reset(MOD, chat.place)
    await chat.ask("afresh")
    assert len(chat.model.prompts) == 2 and chat.model.read() == ["afresh"]


async def test_deleting_one_of_a_turns_questions_leaves_the_other_its_answer(chat):
    chat.start()
    release = await busy(chat)
    chat.model.hold()
    await chat.send("a real question")
    oops = await chat.send("oops")
    release.set()
    await until(lambda: len(chat.model.prompts) == 2)
    await chat.core.eraser.delete_message(oops.id)
    assert (await chat.answer()).text == "Fine." and chat.model.read() == ["first", "a real question"]


async def test_a_question_that_got_no_answer_is_closed_before_another_members(chat):
    chat.start("openai")
    chat.backend.will()
    await chat.ask("run it", by=BOB)
    await chat.ask("nice weather")
    sent = [message["content"].rpartition(" UTC] ")[2] for message in chat.backend.requests[-1].body["messages"][1:]]
    assert sent == ["bob: run it", "[no answer]", "alice: nice weather"]


async def test_the_asker_of_the_last_answer_may_retry_it_whoever_wrote_last(chat):
    chat.start()
    release = await busy(chat)
    for actor in (BOB, ALICE, BOB):
        await chat.send("hi", by=actor)
    release.set()
    assert (await chat.answer()).asker == ALICE.member
    await chat.core.controls.retry(ALICE, chat.place)
    assert (await chat.answer()).text == "Fine." and len(chat.model.prompts) == 4


@pytest.mark.parametrize("fate", ["suspended", "forgotten"])
async def test_a_retry_that_loses_its_payer_does_not_go_on_at_the_askers_cost(chat, fate):
    chat.start()
    await chat.ask()
    chat.model.hold()
    await chat.core.controls.retry(MOD, chat.place)
    await until(lambda: len(chat.model.prompts) == 2)
    if fate == "suspended":
        await chat.core.suspensions.suspend(MANAGER, MOD, hours=1)
    else:
        await chat.core.eraser.forget(MOD.member.id)
    assert (await chat.answer()).state is TurnState.STOPPED and await chat.spent(ALICE) == 120


async def test_a_suspended_members_question_is_not_retried(chat):
    chat.start()
    await chat.ask()
    await chat.core.suspensions.suspend(MOD, ALICE, hours=1)
    with pytest.raises(Refusal, match="suspended"):
        await chat.core.controls.retry(MOD, chat.place)
