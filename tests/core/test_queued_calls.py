"""A tool's calls take turns in its queue, where waiting is no timeout."""

import asyncio
from dataclasses import replace

import pytest

from bot.domain import fairness
from bot.domain.fairness import FairQueue, working_for
from bot.domain.prompts import CallDelta
from bot.domain.rules import Limits
from bot.domain.tools import Output, Tool
from harness.in_process import until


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
