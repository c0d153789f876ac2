"""A database that is locked, full or already in use."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from rig.script import Pause, Say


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
    assert "threadwise.db" not in bot.shown(thread)
    await bot.until(lambda: "threadwise.db" in bot.log(), "the details for the owner")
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
