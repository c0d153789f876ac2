"""Kills, signals, and what the next start does."""

import asyncio
import signal

import pytest

from rig import chaos
from rig.clock import start_with_clock, strikes
from rig.config import configure
from rig.rest import Fault
from rig.script import Pause, Say, Tool
from rig.stage import button_of


@pytest.mark.slow
@pytest.mark.timeout(400)
async def test_a_short_chaos_run(tmp_path):
    verdict = await chaos.run(tmp_path, turns=48, threads=8, kills=3, outages=1, seconds=(4, 6), seed=1)
    faults = ("not_answered_exactly_once", "tools_run_twice", "refused_by_provider", "tracebacks")
    faults += ("sent_after_being_taken_back", "not_pinged_exactly_once", "answered_after_a_handover")
    faults += ("pinged_without_cause", "not_reminded_exactly_once", "not_run_exactly_once")
    assert not any(verdict[fault] for fault in faults), verdict
    assert (verdict["turns"], verdict["kills"], verdict["integrity"]) == (48, 3, "ok") and verdict["tool_runs"]
    assert verdict["offline_edits"] and verdict["offline_deletions"] and verdict["forum_posts"]
    assert verdict["reminders"] and verdict["scheduled_runs"]


async def test_a_finished_reply_is_delivered_after_a_crash_without_asking_again(bot):
    bot.rest.faults.append(Fault("create_message", 503, times=999, applied=True))
    bot.backend.will(Say("word " * 500 + "END"))
    thread = await bot.open_thread(bot.alice, "hi")
    await bot.until(lambda: "Turn done" in bot.log() and bot.replies(thread), "the turn's end")
    await bot.stop(signal.SIGKILL)
    bot.rest.faults.clear()
    bot.world._nonces.clear()  # the bot was down for longer than Discord remembers them
    await bot.start()
    await bot.sees(thread, "END")
    assert bot.shown(thread).count("word") == 500 and len(bot.backend.requests) == 1


async def test_a_shorter_second_attempt_leaves_no_message_over(bot):
    bot.backend.will(Say("stale " * 900), Pause(60))
    thread = await bot.open_thread(bot.alice, "hi")
    await bot.until(lambda: len(bot.replies(thread)) == 3, "three messages")
    first = bot.replies(thread)[0]
    await bot.stop(signal.SIGKILL)
    await bot.start()
    await bot.until(lambda: bot.replies(thread) == [first] and "Fine." in first["content"], "one whole answer")


async def test_ctrl_c_exits_cleanly_and_the_next_start_finishes_the_reply(stage):
    await start_with_clock(stage)
    stage.backend.will(Say("So far"), Pause(60))
    thread = await stage.open_thread(stage.alice, "hi")
    await stage.sees(thread, "So far")
    assert await stage.stop(signal.SIGINT) == 0
    assert not list(stage.folder.glob("data/*-wal")), "the database was closed"
    await stage.start()
    await stage.sees(thread, "That is all.")


async def test_a_post_deleted_during_the_downtime_does_not_spoil_the_recovery(bot):
    bot.backend.will(Say("stale " * 500), Pause(60))
    bot.backend.will(Say("fresh " * 500))
    thread = await bot.open_thread(bot.alice, "hi")
    await bot.until(lambda: len(bot.replies(thread)) == 2, "two messages")
    await bot.stop(signal.SIGKILL)
    bot.world.delete(bot.replies(thread)[0])
    await bot.start()
    await bot.sees(thread, "openai · small")
    assert bot.shown(thread).count("fresh") == 500 and "stale" not in bot.shown(thread)


async def test_a_kill_during_a_retry_leaves_one_answer(bot):
    thread = await bot.opened()
    bot.rest.faults.append(Fault("delete_message", 503, times=999))
    bot.backend.will(Say("Better."))
    await bot.slash(bot.alice, thread, "retry")
    await bot.stop(signal.SIGKILL)
    bot.rest.faults.clear()
    await bot.start()
    await bot.sees(thread, "Better.")
    assert len(bot.replies(thread)) == 1


@pytest.mark.both_engines
async def test_a_kill_mid_reply_leaves_one_whole_answer(bot):
    bot.backend.will(Say("abandoned attempt"), Pause(60))
    bot.backend.will(Say("Second attempt, whole."))
    thread = await bot.open_thread(bot.alice, "hi")
    await bot.sees(thread, "abandoned")
    await bot.stop(signal.SIGKILL)
    await bot.start()
    await bot.sees(thread, "Second attempt, whole.")
    await bot.until(lambda: "-# " in bot.shown(thread) and not bot.with_button(thread, "Stop"), "the signature")
    await bot.quiet(0.5)  # and nothing follows it
    assert "abandoned" not in bot.shown(thread) and len(bot.backend.requests) == 2
    assert not any(button_of(m, "Stop") for m in bot.replies(thread))


async def test_a_kill_during_a_tool_call_repeats_nothing_and_offers_retry(stage):
    configure(stage, "holoworld")
    await stage.start()
    stage.backend.will(Tool("transfer", "10 coins", "sent", seconds=60))
    thread = await stage.open_thread(stage.alice, "pay")
    await stage.until(lambda: stage.card(thread, "transfer"), "the embed")
    await stage.stop(signal.SIGKILL)
    await stage.start()
    await stage.until(lambda: any(button_of(m, "Retry") for m in stage.replies(thread)), "a Retry button")
    assert len(stage.backend.requests) == 1


async def test_sigterm_lets_a_reply_finish(bot):
    bot.backend.will(Say("one two three four five six", rate=2))
    thread = await bot.open_thread(bot.alice, "count")
    await bot.sees(thread, "one")
    assert await bot.stop() == 0
    assert "five six" in bot.shown(thread)


@pytest.mark.embedded
@pytest.mark.slow
async def test_an_approved_call_waits_for_an_mcp_server_that_is_slow_to_start_again(stage, monkeypatch):
    await start_with_clock(stage, agent='approve = ["clock.*"]')
    await stage.until(lambda: "is connected" in stage.log(), "the MCP server", 60)
    thread = await stage.open_thread(stage.alice, "strike")
    approval = await stage.button(thread, "Approve")
    await stage.quiet()
    await stage.stop()
    monkeypatch.setattr("bot.tools.toolbox.FIRST_CONNECTION_WAIT", 0)
    may_connect = asyncio.Event()
    monkeypatch.setattr("bot.tools.mcp.server.preload", lambda *modules: may_connect.wait())
    await stage.start()
    await stage.ready()
    await stage.press(stage.mod, approval, "Approve")
    await stage.quiet(2)
    may_connect.set()
    await stage.sees(thread, "That is all.", 60)
    assert strikes(stage) == 1
