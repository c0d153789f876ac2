"""What a new process does with what an earlier one left."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest

from bot.core.turn.resuming import MAX_ATTEMPTS
from bot.domain.prompts import CallDelta, CallResult, TextDelta
from bot.domain.rules import Shards
from bot.domain.turns import TurnState
from bot.tools.functions import function_tool
from harness.in_process import ALICE, BOB, MOD, until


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
    async def present(live):
        await live.ended.wait()
        shown.append((live.id, live.resumed))
        if len(shown) == 1:
            await asyncio.Event().wait()

    shown = []
    chat.start()
    chat.use_ports(presenter=SimpleNamespace(present=present))
    await chat.send("hi")
    await until(lambda: shown)
    for _ in range(2):  # the second start finds nothing left to show
        await chat.restart()
        turn = await chat.answer()
        assert shown == [(turn.id, False), (turn.id, True)]
    assert len(chat.model.prompts) == 1


def counting(runs, *, hangs=False, **traits):
    async def stamp() -> str:
        runs.append(1)
        if hangs and len(runs) == 1:
            await asyncio.Event().wait()
        return "stamped"

    return [replace(function_tool(stamp), **traits)]


@pytest.mark.both_engines
async def test_a_turn_goes_on_from_its_stored_results_without_the_half_written_response(chat):
    runs = []
    chat.start("", counting(runs), tools=("stamp",))
    chat.model.will(TextDelta("One moment."), CallDelta("first", "stamp"))
    chat.model.will(TextDelta("Half"), CallDelta("second", "stamp", "{"), asyncio.Event())
    await chat.send("stamp it")
    await until(lambda: [live for live in chat.core.dispatcher.live if len(live.saved.calls) == 2])
    await chat.restart()
    turn = await chat.answer()
    assert (turn.state, runs, [call.result for call in turn.calls]) == ("done", [1], ["stamped"])
    assert "One moment." in turn.text and "Half" not in turn.text and turn.text.endswith("Fine.")
    assert chat.model.prompts[-1].history[-1].calls == turn.calls


async def test_a_call_in_flight_runs_again_if_it_only_reads(chat):
    runs = []
    chat.start("", counting(runs, hangs=True, reads_only=True), tools=("stamp",))
    chat.model.will(CallDelta("key", "stamp"))
    await chat.send("look")
    await until(lambda: runs)
    await chat.restart()
    turn = await chat.answer()
    assert (turn.state, runs, turn.calls[0].result, len(chat.model.prompts)) == ("done", [1, 1], "stamped", 2)


@pytest.mark.parametrize("result", [(), (CallResult("key", "sent"),)])
async def test_a_response_in_which_the_provider_ran_a_tool_is_not_asked_for_again(chat, result):
    chat.start()
    chat.model.will(CallDelta("key", "mail", by_provider=True), *result, asyncio.Event())
    await chat.send("mail it")
    await until(lambda: [live for live in chat.core.dispatcher.live if live.saved.calls])
    await chat.restart()
    turn = await chat.answer()
    assert turn.state == "interrupted" and "provider" in str(turn.notice) and len(chat.model.prompts) == 1


async def test_restarts_before_a_turn_could_ask_use_up_none_of_its_attempts(chat):
    async def never(conversation):
        waited.append(1)
        await asyncio.Event().wait()

    waited = []
    chat.start()
    chat.model.hold()
    await chat.send("hi")
    await until(lambda: chat.model.prompts)
    for count in range(1, 2 * MAX_ATTEMPTS):
        await chat.close()
        chat.start()
        chat.core.front_end.attach(replace(chat.ports, history_sync=SimpleNamespace(ensure_synced=never)))
        await chat.core.dispatcher.recover(Shards())
        await until(lambda count=count: len(waited) == count)
    await chat.restart()
    assert (await chat.answer()).text == "Fine."
