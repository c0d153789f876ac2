"""Calls that wait for a moderator, and tools that are denied."""

import asyncio

import pytest

from rig.clock import start_with_clock, strikes
from rig.config import configure
from rig.script import Tool
from rig.stage import button_of
from rig.world import EPHEMERAL, new_user, visible_text

pytestmark = pytest.mark.embedded


async def test_only_a_manager_approves_their_own_request_and_old_buttons_tell_the_truth(stage):
    junior = stage.guild.add_member(new_user("junior"), "junior mods")
    await start_with_clock(stage, 'approve = ["clock.*"]')
    await stage.slash(stage.mod, stage.general, "server log", channel=stage.mod_channel)
    loosened = await stage.slash(stage.mod, stage.general, "server tool", name="clock.strike", rule="allow")
    assert "cannot loosen" in stage.answer(loosened)
    thread = await stage.open_thread(junior, "time?")
    card, entry = dict(await stage.button(thread, "Approve")), await stage.button(stage.mod_channel, "Approve")
    assert all("moderator" in m["content"] and '"hour": 3' in visible_text(m) for m in (card, entry))
    assert "Another moderator" in stage.answer(await stage.press(junior, card, "Approve"))
    await stage.press(stage.mod, entry, "Approve")
    assert "already approved" in stage.answer(await stage.press(stage.mod, card, "Deny"))
    await stage.press(stage.mod, await stage.button(await stage.open_thread(stage.mod, "time?"), "Approve"), "Approve")
    await stage.until(lambda: strikes(stage) == 2, "both runs")


@pytest.mark.slow
async def test_a_wait_can_expire_or_be_stopped(stage):
    stage.env = {"APPROVAL_TIMEOUT": "4"}
    await start_with_clock(stage, 'approve = ["clock.*"]')
    stopped = await stage.open_thread(stage.alice, "time?")
    card = dict(await stage.button(stopped, "Approve"))
    await stage.press(stage.alice, card, "Stop")
    assert "withdrawn" in stage.answer(await stage.press(stage.mod, card, "Approve"))
    await stage.sees(await stage.open_thread(stage.alice, "time?"), "That is all.")
    assert "expired" in stage.backend.requests[-1].text and strikes(stage) == 0


async def test_a_denied_tool_is_withheld_and_a_providers_cannot_wait(stage):
    configure(stage, "assistive", agent='tools = ["calculator"]')
    await stage.start()
    held = await stage.slash(stage.mod, stage.general, "server tool", name="browsing", rule="ask")
    assert "cannot wait for approval" in stage.answer(held)
    blank = await stage.slash(stage.mod, stage.general, "server tool", name=" ", rule="deny")
    assert "Give a tool's name" in stage.answer(blank)
    await stage.slash(stage.mod, stage.general, "server tool", name="*", rule="deny")
    stage.backend.will(Tool("calculator", '{"expression":"6*7"}'))
    await stage.opened()
    assert not {"tools", "custom_tools"} & set(stage.backend.requests[0].body)
    assert "denied" in stage.backend.requests[1].body["messages"][-1]["content"]


@pytest.mark.slow
@pytest.mark.both_engines
async def test_approval_is_a_moderators_outlives_a_restart_and_runs_once(stage):
    await start_with_clock(stage, 'approve = ["clock.*"]')
    thread = await stage.open_thread(stage.alice, "what time is it?")
    pending = await stage.button(thread, "Approve")
    refused = await stage.press(stage.alice, pending, "Approve")
    assert refused.messages[0]["flags"] & EPHEMERAL
    await stage.stop()
    await stage.start()
    await stage.caught_up()
    assert strikes(stage) == 0
    pending = dict(await stage.button(thread, "Approve"))
    await asyncio.gather(stage.press(stage.mod, pending, "Approve"), stage.press(stage.mod, pending, "Approve"))
    await stage.sees(thread, "That is all.")
    await stage.settled()
    assert strikes(stage) == 1 and not any(button_of(m, "Approve") for m in stage.replies(thread))


async def test_a_denied_call_never_runs(stage):
    await start_with_clock(stage)
    await stage.slash(stage.mod, stage.general, "server tool", name="clock.strike", rule="ask")
    thread = await stage.open_thread(stage.alice, "what time is it?")
    await stage.press(stage.mod, await stage.button(thread, "Deny"), "Deny")
    await stage.sees(thread, "That is all.")
    assert strikes(stage) == 0


@pytest.mark.slow
async def test_a_reason_reaches_the_agent_and_leave_for_a_thread_is_one_members(stage):
    await start_with_clock(stage)
    await stage.slash(stage.mod, stage.general, "server tool", name="clock.strike", rule="ask")
    thread = await stage.open_thread(stage.alice, "what time is it?")

    async def answered(times):
        await stage.until(lambda: stage.shown(thread).count("That is all.") == times, f"answer {times}")

    form = await stage.press(stage.mod, await stage.button(thread, "Refuse with a reason"), "Refuse with a reason")
    await stage.submit(stage.mod, form, "not at night {x}")
    await answered(1)
    assert strikes(stage) == 0 and "not at night {x}" in stage.backend.requests[-1].text
    stage.say(stage.alice, thread, "and now?")
    await stage.press(stage.mod, await stage.button(thread, "Allow in this thread"), "Allow in this thread")
    await answered(2)
    stage.say(stage.alice, thread, "once more")
    await answered(3)
    stage.say(stage.bob, thread, "me too")
    await stage.button(thread, "Approve")
    await stage.button(await stage.open_thread(stage.alice, "and here?"), "Approve")
    assert strikes(stage) == 2


@pytest.mark.slow
async def test_a_private_threads_call_is_approved_from_the_log_with_its_arguments_behind_details(stage):
    await start_with_clock(stage, 'approve = ["clock.*"]')
    await stage.slash(stage.mod, stage.general, "server log", channel=stage.mod_channel)
    await stage.slash(stage.alice, stage.general, "chat", prompt="time?", private=True)
    entry = await stage.button(stage.mod_channel, "Approve")
    assert "clock.strike" in visible_text(entry) and "hour" not in visible_text(entry)
    assert '"hour": 3' in stage.answer(await stage.press(stage.mod, entry, "Details"))
    await stage.press(stage.mod, entry, "Approve")
    await stage.until(lambda: strikes(stage) == 1, "the run")
