"""Nothing that may change something runs twice, or runs unasked though it says that it destroys."""

import asyncio
from dataclasses import replace

import pytest
from mcp.types import ToolAnnotations

from bot.domain.calls import CallState
from bot.domain.errors import Refusal
from bot.domain.prompts import CallDelta
from bot.domain.records import Action
from bot.domain.rules import Rule
from bot.domain.turns import TurnState
from bot.tools.functions import function_tool
from bot.tools.mcp.listing import may_destroy
from harness.in_process import ALICE, MOD, until, viewing
from rig.ports import free_port
from rig.script import HangUp, Pause, Refuse

FULL = 2


@pytest.fixture
def ring():
    async def ring() -> None:
        ring.runs += 1

    ring.runs = 0
    return ring


@pytest.fixture
def synced(chat, monkeypatch):
    """What each commit that was synced to the disk has left of the calls, as (state, begun)."""
    writer = chat.db._writer
    transact = writer.transact
    found = []

    async def noting(query):
        result = await transact(query)
        ((level,),) = await writer.execute_fetchall("PRAGMA synchronous")
        if level == FULL:
            found.extend(map(tuple, await writer.execute_fetchall("SELECT state, begun FROM tool_calls")))
        return result

    monkeypatch.setattr(writer, "transact", noting)
    return found


async def waiting_call(chat):
    live = await until(lambda: chat.core.dispatcher.running_in(chat.place.id))
    return await until(lambda: next((call for call in live.saved.calls if call.state is CallState.WAITING), None))


@pytest.mark.parametrize(("reads_only", "expected"), [(False, [("running", 1)]), (True, [])])
async def test_the_start_of_a_tool_that_may_change_things_reaches_the_disk_first(chat, synced, reads_only, expected):
    async def look() -> str:
        return repr(synced)

    chat.start("", [replace(function_tool(look), reads_only=reads_only)], tools=("look",))
    chat.model.will(CallDelta("a", "look", "{}"))
    assert (await chat.ask()).calls[0].result == repr(expected)
    assert synced == expected


async def test_a_denial_reaches_the_disk(chat, synced, ring):
    chat.start("", [function_tool(ring)], tools=("ring",), approve=("ring",))
    chat.model.will(CallDelta("a", "ring", "{}"))
    await chat.send("ring")
    await chat.core.moderation.decide(viewing(MOD), (await waiting_call(chat)).id, Action.DENY)
    assert synced == [("denied", 0)]


@pytest.mark.both_engines
async def test_a_request_that_holoworld_has_accepted_is_not_sent_again_after_a_kill(chat):
    chat.start("holoworld")
    chat.backend.will(Pause(60))
    await chat.send("send bob 10 coins")
    await until(lambda: chat.backend.requests)
    await chat.restart()
    assert (await chat.answer()).state is TurnState.INTERRUPTED and len(chat.backend.requests) == 1
    await chat.core.controls.retry(ALICE, chat.place)
    assert (await chat.answer()).text == "Fine."


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dialect", "settings", "step", "requests"),
    [
        ("holoworld", {}, HangUp(), 1),
        ("holoworld", {}, Refuse(504), 1),
        ("holoworld", {}, Refuse(429), 2),
        ("holoworld", {}, Refuse(503), 2),
        ("responses", {"server_tools": ({"type": "mcp", "server_label": "shop"},)}, HangUp(), 1),
        ("responses", {}, HangUp(), 2),
    ],
)
async def test_an_agent_with_tools_of_its_own_is_asked_again_only_if_it_surely_did_not_begin(
    chat, dialect, settings, step, requests
):
    chat.start(dialect, **settings)
    chat.backend.will(step)
    turn = await chat.ask()
    assert len(chat.backend.requests) == requests
    assert turn.state is (TurnState.FAILED if requests == 1 else TurnState.DONE)


async def test_holoworld_is_asked_again_if_no_connection_was_made(chat, caplog):
    caplog.set_level("INFO")
    chat.url = "http://127.0.0.1:" + str(free_port())
    chat.start("holoworld")
    assert "not asked again" not in str((await chat.ask()).notice)
    assert caplog.text.count("Trying again") == 3


async def test_a_refusal_that_is_not_about_length_costs_a_holoworld_thread_no_history(chat):
    chat.start("holoworld")
    for number in range(4):
        await chat.ask(f"Fact {number}. " + "word " * 300)
    chat.backend.otherwise = lambda request: [Refuse(400, "no such agent")]
    assert (await chat.ask()).state is TurnState.FAILED
    assert (await chat.stored()).summary_until == 0


async def test_deleting_one_of_two_questions_does_not_run_the_others_tool_again(chat, ring):
    chat.start("", [function_tool(ring)], tools=("ring",))
    first = chat.model.hold()
    await chat.send("hello")
    await until(lambda: chat.model.prompts)
    await chat.send("ring the bell")
    aside = await chat.send("oops")
    chat.model.will(CallDelta("a", "ring", "{}"))
    chat.model.will(asyncio.Event())
    chat.model.will(CallDelta("b", "ring", "{}"))
    first.set()
    await until(lambda: len(chat.model.prompts) == 3)
    await chat.core.eraser.delete_message(aside.id)
    assert (await chat.answer()).state is TurnState.STOPPED and ring.runs == 1


@pytest.mark.parametrize(
    ("hints", "expected"),
    [
        (None, False),
        ({"title": "Wipe"}, False),
        ({"readOnlyHint": True, "destructiveHint": True}, False),
        ({"readOnlyHint": False, "destructiveHint": False}, False),
        ({"readOnlyHint": False}, True),
        ({"destructiveHint": True}, True),
        ({"idempotentHint": True}, True),
    ],
)
def test_an_mcp_tools_hints_are_read_with_the_protocols_defaults(hints, expected):
    assert may_destroy(hints and ToolAnnotations.model_validate(hints)) is expected


async def test_a_tool_that_may_destroy_waits_whatever_the_server_says(chat, ring):
    chat.start("", [replace(function_tool(ring), may_destroy=True)], tools=("ring",))
    await chat.core.servers.set_tool_rule(MOD, "ring", Rule.ALLOW)
    chat.model.will(CallDelta("a", "ring", "{}"))
    await chat.send("ring")
    call = await waiting_call(chat)
    with pytest.raises(Refusal, match="each call"):
        await chat.core.moderation.decide(viewing(MOD), call.id, Action.GRANT)
    assert ring.runs == 0


async def test_the_owner_can_let_it_run_unasked(chat, ring):
    chat.start("", [replace(function_tool(ring), may_destroy=True)], tools=("ring",), auto_approve=("r*",))
    chat.model.will(CallDelta("a", "ring", "{}"))
    await chat.ask()
    assert ring.runs == 1
