"""A tool's calls take turns in its queue, where waiting is no timeout."""

import asyncio
from dataclasses import replace

import pytest

from bot.domain import fairness
from bot.domain.fairness import FairQueue, Ticket, working_for
from bot.domain.prompts import CallDelta
from bot.domain.rules import Limits, Rule
from bot.domain.tools import Output, Tool
from harness.in_process import ALICE, BOB, GUILD, MANAGER, until


@pytest.fixture(params=["before the call", "within the call"])
def queue(chat, request):
    """Starts the chat with a tool `heavy`, and gives the queue with one slot in which its calls wait."""
    queue = FairQueue("heavy", at_once=1, per_server=1, per_member=1)

    async def at_once(arguments, context):
        return Output("done")

    async def in_turn(arguments, context):
        async with queue.slot():
            return Output("done")

    tool = Tool("heavy", "", {}, in_turn)
    if request.param == "before the call":
        tool = replace(tool, run=at_once, queue=queue)
    chat.start(offered=[tool], tools=("heavy",), limits=Limits(tool_timeout=0.2))
    return queue


async def test_a_call_that_only_waits_does_not_time_out(chat, queue):
    chat.model.will(CallDelta("1", "heavy", "{}"))
    with working_for(9, 9):
        async with queue.slot():
            await chat.send("go")
            await until(lambda: queue.waiting)
            await asyncio.sleep(0.3)
    assert [call.result for call in (await chat.answer()).calls] == ["done"]


async def test_a_call_past_the_bound_fails_at_once_and_says_why(chat, queue, monkeypatch):
    monkeypatch.setattr(fairness, "WAITING_PER_MEMBER", 0)
    chat.model.will(CallDelta("1", "heavy", "{}"))
    (call,) = (await chat.ask()).calls
    assert call.result.startswith("Error: too many others are already waiting")


@pytest.mark.parametrize("queue", ["before the call"], indirect=True)
async def test_a_tool_that_is_denied_while_its_call_waits_does_not_run(chat, queue):
    chat.model.will(CallDelta("1", "heavy", "{}"))
    with working_for(9, 9):
        async with queue.slot():
            await chat.send("go")
            await until(lambda: queue.waiting)
            await chat.core.servers.set_tool_rule(MANAGER, "heavy", Rule.DENY)
    assert [(call.state, call.begun) for call in (await chat.answer()).calls] == [("denied", False)]


async def test_all_of_a_turns_work_counts_as_its_payers(chat, monkeypatch):
    """Such as converting a picture that the provider has made, which happens while the stream is read."""
    queue = FairQueue("heavy", at_once=2, per_server=2, per_member=1)
    stream = chat.model.stream

    async def stream_with_heavy_work(*arguments):
        async with queue.slot():
            async for event in stream(*arguments):
                yield event

    monkeypatch.setattr(chat.model, "stream", stream_with_heavy_work)
    chat.start()
    with working_for(GUILD, ALICE.member.id):
        ticket = Ticket(queue)
        await ticket.wait()
    assert (await chat.ask(by=BOB)).text
    await chat.send("me too", by=ALICE)
    await until(lambda: queue.waiting)
    ticket.give_back()
    assert (await chat.answer()).text
