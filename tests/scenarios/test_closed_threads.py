"""Hide, and the end of a reply, in threads that are locked, archived or barred."""

import signal

import pytest

from rig.config import configure
from rig.limits import Window
from rig.permissions import INVITED, May
from rig.rest import Fault
from rig.script import Pause, Say, Tool
from rig.world import time_of

pytestmark = pytest.mark.embedded


async def start(stage, default="holoworld", *, manages_threads=False, **options):
    stage.guild.roles["Bot"]["permissions"] = str(INVITED | (May.MANAGE_THREADS if manages_threads else 0))
    configure(stage, default, **options)
    await stage.start()
    await stage.slash(stage.mod, stage.general, "server log", channel=stage.mod_channel)


async def browse(stage, query):
    stage.backend.will(Tool("browsing", query, f"about {query}"), Say("Done."))
    thread = await stage.opened()
    await stage.until(lambda: stage.card(stage.mod_channel, query), "the log entry")
    return thread


async def hide(stage, query):
    return stage.answer(await stage.press(stage.mod, stage.card(stage.mod_channel, query), "Hide"))


async def await_approval(stage):
    await start(stage, "openai", agent='tools = ["calculator"]\napprove = ["calculator"]')
    stage.backend.will(Tool("calculator", '{"expression": "1+1"}'))
    thread = await stage.open_thread(stage.alice, "add")
    await stage.button(stage.mod_channel, "Approve")
    return thread


async def forget(stage):
    asked = await stage.slash(stage.alice, stage.general, "forget")
    await stage.press(stage.alice, asked.messages[0], "Erase")


def state_of(thread):
    return {key: thread["thread_metadata"][key] for key in ("locked", "archived")}


@pytest.mark.parametrize("locked", [False, True])
async def test_a_card_is_hidden_in_an_archived_thread_which_is_left_as_it_was(stage, locked):
    await start(stage, manages_threads=locked)
    thread = await browse(stage, "nasty")
    stage.set_thread(thread, archived=True, locked=locked)
    assert await hide(stage, "nasty") == ""
    await stage.settled()
    assert "nasty" not in stage.shown(thread) and stage.card(thread, "browsing")
    assert state_of(thread) == {"locked": locked, "archived": True}


async def test_a_card_that_cannot_be_edited_is_deleted_and_the_answer_stays(stage):
    await start(stage)
    thread = await browse(stage, "nasty")
    stage.set_thread(thread, locked=True)
    await hide(stage, "nasty")
    assert "nasty" not in stage.shown(thread) and "Done." in stage.shown(thread)


@pytest.mark.slow
@pytest.mark.parametrize("then", ["unlocked", "restart", "forgotten"])
async def test_after_a_refusal_hide_waits_for_a_change_or_the_next_start(stage, then):
    await start(stage)
    thread = await browse(stage, "nasty")
    stage.set_thread(thread, archived=True, locked=True)
    assert "when that thread changes" in await hide(stage, "nasty")
    if then == "forgotten":
        await forget(stage)
    since = len(stage.rest.calls)
    await stage.quiet(2.2)
    assert "edit_channel" not in [route for _, route, _ in stage.rest.calls[since:]]
    if then == "restart":
        await stage.stop()
    stage.set_thread(thread, locked=False)
    if then == "restart":
        await stage.start()
    await stage.until(lambda: "nasty" not in stage.shown(thread), "the card to go")
    await stage.until(lambda: state_of(thread) == {"locked": False, "archived": True}, "the thread as it was")


@pytest.mark.slow
async def test_the_limit_on_old_messages_holds_up_no_other_post(stage, monkeypatch):
    await start(stage)
    first, second = await browse(stage, "nasty"), await browse(stage, "worse")
    old = {stage.card(first, "nasty")["id"], stage.card(stage.mod_channel, "nasty")["id"]}
    monkeypatch.setattr("rig.api.messages.time_of", lambda made: 0 if made in old else time_of(made))
    for channel in (first, stage.mod_channel):
        stage.rest.limits.windows["edit_old_message", channel["id"]] = Window(0, 120)
    assert "keep trying" in await hide(stage, "nasty")
    await hide(stage, "worse")
    await stage.button(stage.mod_channel, "Unhide")
    stage.backend.will(Say("one two three", rate=4))
    stage.say(stage.alice, first, "count")
    await stage.sees(first, "one two three")
    assert "worse" not in stage.shown(second) and "nasty" in stage.shown(first)


@pytest.mark.parametrize("bar", ["lock", "lock and restart", "permission"])
async def test_a_reply_that_was_barred_gets_its_ending_once_it_can(bot, bar):
    bot.backend.will(Say("So far " * 99, rate=10))
    thread = await bot.open_thread(bot.alice, "hi")
    await bot.button(thread, "Stop")
    if bar == "permission":
        bot.permit(bot.general, bot.world.bot, deny=May.VIEW)
    else:
        bot.set_thread(thread, locked=True)
    await bot.until(lambda: "Turn stopped" in bot.log(), "the turn's end")
    await bot.settled()
    assert bot.with_button(thread, "Stop")
    if bar == "lock and restart":
        await bot.stop(signal.SIGKILL)
    bot.set_thread(thread, locked=False)
    bot.permit(bot.general, bot.world.bot)
    if bar == "lock and restart":
        await bot.start()
    await bot.button(thread, "Retry")
    assert not bot.with_button(thread, "Stop") and len(bot.backend.requests) == 1


async def test_with_manage_threads_a_reply_ends_at_once_in_a_closed_thread(stage):
    await start(stage, manages_threads=True)
    stage.backend.will(Say("So far"), Pause(60))
    thread = await stage.open_thread(stage.alice, "hi")
    await stage.button(thread, "Stop")
    stage.set_thread(thread, locked=True, archived=True)
    await stage.sees(thread, "Stopped.")
    await stage.until(lambda: state_of(thread) == {"locked": True, "archived": True}, "the thread as it was")


@pytest.mark.both_engines
async def test_forgetting_leaves_no_live_button_even_through_an_outage_and_a_restart(stage):
    thread = await await_approval(stage)
    stage.rest.faults += [Fault(route, 503, times=999) for route in ("edit_message", "create_message")]
    await forget(stage)
    await stage.stop(signal.SIGKILL)
    stage.rest.faults.clear()
    await stage.start()
    places = (thread, stage.mod_channel)
    await stage.until(
        lambda: not any(stage.with_button(p, b) for p in places for b in ("Approve", "Stop")), "no button"
    )
    assert "waiting for a moderator's approval" not in stage.shown(stage.mod_channel)


@pytest.mark.parametrize("event", ["log switched off", "thread deleted", "thread locked"])
async def test_the_log_stops_asking_for_what_it_cannot_follow_or_has_ended(stage, event):
    thread = await await_approval(stage)
    if event == "log switched off":
        await stage.slash(stage.mod, stage.general, "server log")
    elif event == "thread deleted":
        stage.world.dispatch("THREAD_DELETE", stage.world.channels.pop(thread["id"]))
    else:
        stage.set_thread(thread, locked=True)
    await stage.until(lambda: not stage.with_button(stage.mod_channel, "Approve"), "the button to go")
