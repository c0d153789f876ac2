"""Calls that wait for a moderator."""

import asyncio

import pytest

from bot import TurnContext
from bot.domain.calls import CallState
from bot.domain.errors import Refusal
from bot.domain.prompts import CallDelta
from bot.domain.records import Action
from bot.domain.rules import Limits, Rule
from bot.store.moderation import records
from bot.tools.functions import function_tool
from harness.in_process import ALICE, BOB, MANAGER, MOD, until, viewing


@pytest.fixture
def rung():
    return []


@pytest.fixture
def start(chat, rung):
    async def ring(context: TurnContext) -> None:
        rung.append(context.asker.name)

    return lambda **settings: chat.start("", [function_tool(ring)], tools=("ring",), approve=("ring",), **settings)


async def waiting_call(chat):
    def waiting():
        return [call for live in chat.core.dispatcher.live for call in live.saved.calls if call.state == "waiting"]

    return (await until(waiting))[0].id


async def request(chat, by=ALICE):
    chat.model.will(CallDelta("key", "ring"))
    await chat.send("ring it", by=by)
    return await waiting_call(chat)


@pytest.mark.both_engines
async def test_an_approval_outlives_a_restart_and_runs_once_for_its_asker(chat, start, rung):
    start()
    call_id = await request(chat)
    await chat.restart()
    await waiting_call(chat)
    decisions = [chat.core.moderation.decide(viewing(actor), call_id, Action.APPROVE) for actor in (MOD, MANAGER)]
    (late,) = filter(None, await asyncio.gather(*decisions, return_exceptions=True))
    assert (await chat.answer()).text == "Fine." and rung == ["alice"]
    assert "already approved" in str(late) and "Mention(" in repr(late.phrase)


async def test_only_a_moderator_decides_and_only_a_manager_on_their_own_request(chat, start, rung):
    start()
    call_id = await request(chat, MOD)
    for actor, words in ((BOB, "for moderators"), (MOD, "your own request")):
        with pytest.raises(Refusal, match=words):
            await chat.core.moderation.decide(viewing(actor), call_id, Action.APPROVE)
    await chat.core.moderation.decide(viewing(MANAGER), call_id, Action.DENY)
    assert (await chat.answer()).calls[0].state is CallState.DENIED and not rung
    await chat.core.moderation.decide(viewing(MANAGER), await request(chat, MANAGER), Action.APPROVE)
    await chat.answer()
    assert rung == ["max"]


async def test_a_moderator_cannot_approve_a_call_by_retrying_anothers_question(chat, start):
    start()
    await chat.ask()
    chat.model.will(CallDelta("key", "ring"))
    await chat.core.controls.retry(MOD, chat.place)
    with pytest.raises(Refusal, match="your own request"):
        await chat.core.moderation.decide(viewing(MOD), await waiting_call(chat), Action.APPROVE)


async def test_a_wait_expires_and_the_model_is_told(chat, start, rung):
    start(limits=Limits(approval_timeout=0.05))
    chat.model.will(CallDelta("key", "ring"))
    turn = await chat.ask()
    assert turn.text == "Fine." and "expired" in turn.calls[0].result and not rung
    with pytest.raises(Refusal, match="expired"):
        await chat.core.moderation.decide(viewing(MOD), turn.calls[0].id, Action.APPROVE)


async def test_a_stop_withdraws_the_request(chat, start):
    start()
    call_id = await request(chat)
    await chat.core.controls.stop(ALICE, chat.place)
    await chat.answer()
    assert (await chat.db.read(records.get, call_id)).call.state is CallState.INTERRUPTED


async def test_a_rule_that_is_tightened_during_the_wait_holds(chat, start, rung):
    start()
    call_id = await request(chat)
    await chat.core.servers.set_tool_rule(MOD, "r*", Rule.DENY)
    await chat.core.moderation.decide(viewing(MOD), call_id, Action.APPROVE)
    assert (await chat.answer()).calls[0].state is CallState.DENIED and not rung
    await chat.ask()
    assert chat.model.prompts[-1].tools == ()
