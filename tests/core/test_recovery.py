"""What a new process does with what an earlier one left."""

import asyncio

import pytest

from bot.core.turn.resuming import MAX_ATTEMPTS
from bot.domain.history import TurnState
from bot.domain.prompts import CallDelta, TextDelta
from bot.tools.functions import function_tool
from rig.in_process import ALICE, BOB, MOD, until


@pytest.mark.both_engines
async def test_a_reply_is_written_again_and_the_queue_behind_it_keeps_its_order(chat):
    chat.start()
    chat.model.will(TextDelta("Half"), asyncio.Event())
    await chat.send("first", by=MOD)
    await until(lambda: chat.model.prompts)
    await chat.send("second", by=BOB)
    await chat.send("third")
    await chat.restart()
    assert [(turn.asker.name, turn.text) for turn in await chat.turns()] == [
        (actor.member.name, "Fine.") for actor in (MOD, BOB, ALICE)
    ]


async def test_a_turn_that_keeps_being_cut_off_is_given_up(chat):
    chat.start()
    for _ in range(MAX_ATTEMPTS):
        chat.model.hold()
    await chat.send("hi")
    for attempt in range(1, MAX_ATTEMPTS + 1):
        await until(lambda attempt=attempt: len(chat.model.prompts) == attempt)
        await chat.restart()
    turn = await chat.answer()
    assert turn.state is TurnState.INTERRUPTED and "given up" in str(turn.notice)


async def test_a_tool_that_had_started_is_not_run_again_and_its_round_is_billed_once(chat):
    async def ring() -> None:
        rung.append(1)
        await asyncio.Event().wait()

    rung = []
    chat.start("", [function_tool(ring)], tools=("ring",))
    chat.model.will(CallDelta("key", "ring"))
    await chat.send("ring it")
    await until(lambda: rung)
    await chat.restart()
    turn = await chat.answer()
    assert (turn.state, turn.calls[0].state, rung) == ("interrupted", "interrupted", [1])
    assert await chat.spent(ALICE) == 120


async def test_a_finished_turn_that_was_not_on_show_is_delivered_without_asking_again(chat):
    class Stuck:
        async def present(self, live):
            await live.ended.wait()
            ended.append(live.id)
            await asyncio.Event().wait()

    ended = []
    chat.start()
    chat.core.dispatcher.presenter = Stuck()
    await chat.send("hi")
    await until(lambda: ended)
    await chat.restart()
    assert [(live.id, live.resumed) for live in chat.core.dispatcher.live] == [(ended[0], True)]
    await chat.answer()
    await chat.restart()
    assert chat.core.dispatcher.live == [] and len(chat.model.prompts) == 1
