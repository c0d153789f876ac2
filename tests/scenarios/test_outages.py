"""Crashes, catching up, queues and a locked database."""

import asyncio
import signal
import sqlite3
from contextlib import closing

import pytest

from rig import chaos
from rig.clock import start_with_clock
from rig.config import configure
from rig.rest import LOST, Fault
from rig.script import HangUp, Pause, Say


def routes_called(stage, since):
    return [route for _, route, _ in stage.rest.calls[since:]]


async def test_a_short_chaos_run(tmp_path):
    verdict = await chaos.run(tmp_path, turns=48, threads=8, kills=3, seed=1)
    faults = ("not_answered_exactly_once", "tools_run_twice", "refused_by_provider", "tracebacks")
    assert not any(verdict[fault] for fault in faults), verdict
    assert (verdict["turns"], verdict["kills"], verdict["integrity"]) == (48, 3, "ok") and verdict["tool_runs"]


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


async def test_a_turn_that_keeps_crashing_the_bot_is_given_up(bot):
    bot.backend.otherwise = lambda request: [Pause(60)]
    thread = await bot.open_thread(bot.alice, "hi")
    for attempt in (1, 2, 3):
        await bot.until(lambda n=attempt: len(bot.backend.requests) == n, "the request")
        await bot.stop(signal.SIGKILL)
        await bot.start()
    await bot.sees(thread, "given up")
    assert len(bot.backend.requests) == 3 and bot.with_button(thread, "Retry")


async def test_ctrl_c_exits_cleanly_and_the_next_start_finishes_the_reply(stage):
    await start_with_clock(stage)
    stage.backend.will(Say("So far"), Pause(60))
    thread = await stage.open_thread(stage.alice, "hi")
    await stage.sees(thread, "So far")
    assert await stage.stop(signal.SIGINT) == 0
    assert not list(stage.folder.glob("data/*-wal")), "the database was closed"
    await stage.start()
    await stage.sees(thread, "That is all.")


@pytest.mark.both_engines
async def test_catching_up_reads_only_where_something_was_said(bot):
    _, busy = await bot.opened(), await bot.opened()
    await bot.quiet()
    await bot.stop()
    since = len(bot.rest.calls)
    for text in ("first missed", "second missed"):
        bot.say(bot.bob, busy, text)
    mention = bot.say(bot.bob, bot.general, f"{bot.mention} missed too")
    await bot.start()
    await bot.sees(await bot.until(lambda: bot.world.channels.get(mention["id"]), "a thread"), "Fine.")
    await bot.quiet()
    assert len(bot.backend.requests) == 4 and any(
        "first missed\\n\\nbob: second" in r.text for r in bot.backend.requests
    )
    assert routes_called(bot, since).count("history") == 2 and "sync_commands" not in routes_called(bot, since)


async def test_a_provider_is_asked_again_only_before_any_output(bot):
    bot.backend.will(HangUp())
    bot.backend.will(Say("Half"), HangUp())
    thread = await bot.opened()
    assert len(bot.backend.requests) == 2 and "Half" in bot.shown(thread) and "cut off" in bot.shown(thread)


async def test_a_small_server_queues_members_fairly_and_they_see_it(stage):
    provider = f'[providers.small]\nkind = "openai"\nbase_url = "{stage.world.base_url}/openai/v1"\n'
    provider += 'api_key_env = "RIG_KEY"\nmax_concurrent = 1\n[agents.small]\nprovider = "small"\nmodel = "m"'
    configure(stage, "small", extra=provider)
    await stage.start()
    stage.backend.will(Pause(3), Say("Fine."))
    threads = [await stage.open_thread(user, "hi") for user in (*[stage.alice] * 4, stage.bob)]
    await stage.sees(threads[-1], "Waiting in the queue")
    assert len(stage.backend.requests) == 1
    await asyncio.gather(*(stage.sees(thread, "Fine.") for thread in threads))
    assert ["bob:" in request.text for request in stage.backend.requests].index(True) == 2


async def test_a_locked_database_delays_a_message_but_not_a_command(bot):
    thread = await bot.opened()
    with closing(sqlite3.connect(bot.folder / "data/threadwise.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        bot.say(bot.alice, thread, "still there?")
        assert "tokens today" in bot.answer(await bot.slash(bot.alice, thread, "usage"))
        choice = asyncio.create_task(bot.slash(bot.bob, bot.general, "agent", name="anthropic"))
        await asyncio.sleep(4)
    assert "anthropic" in bot.answer(await choice)
    await bot.until(lambda: bot.shown(thread).count("Fine.") == 2, "the answer")


async def test_a_disk_that_fills_during_a_reply_is_named_and_the_thread_goes_on(bot):
    resource = pytest.importorskip("resource")
    if not hasattr(resource, "prlimit"):
        pytest.skip("only Linux can limit another process's files")
    bot.backend.will(Say("So far"), Pause(2), Say(" so good."))
    thread = await bot.open_thread(bot.alice, "hi")
    await bot.sees(thread, "So far")
    pid, journal = bot.processes[-1].pid, bot.folder / "data/threadwise.db-wal"
    limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (journal.stat().st_size, limits[1]))
    await bot.sees(thread, "disk is full")
    assert "So far so good." in bot.shown(thread) and not bot.with_button(thread, "Stop")
    bot.say(bot.alice, thread, "anyone?")
    await bot.sees(thread, "send it again")

    resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
    bot.say(bot.alice, thread, "and now?")
    await bot.until(lambda: bot.shown(thread).count("Fine.") == 2, "the unsaved answer again, and the new one")
    assert len(bot.replies(thread)) == 3 and "not saved" not in bot.shown(thread)


async def test_a_second_process_is_refused(bot):
    status, printed = await bot.cli("run")
    assert status == 1 and "already running" in printed
    await bot.opened()


async def test_catching_up_outlasts_a_late_server_and_lost_connections_and_finds_new_threads(bot):
    thread = await bot.opened()
    await bot.stop()
    bot.say(bot.alice, thread, "missed")
    new = bot.world.add_thread(bot.general, bot.bob, "made meanwhile")
    bot.say(bot.bob, new, f"{bot.mention} missed too")
    bot.gateway.guild_delay = 2.5
    bot.rest.faults.append(Fault("history", LOST, times=2))
    await bot.start()
    await bot.until(lambda: (bot.shown(thread) + bot.shown(new)).count("Fine.") == 3, "both answers")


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


async def test_a_server_that_removed_the_bot_meanwhile_is_erased(bot):
    await bot.opened("Zanzibarbara")
    await bot.until(lambda: "Ready as" in bot.log(), "the first start to finish")
    await bot.stop()
    del bot.world.guilds[bot.guild.id]
    await bot.start()
    await bot.until(lambda: not bot.files_holding("Zanzibarbara"), "the erasure")
