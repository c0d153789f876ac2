"""Replies under load, under faults, and when their place goes away."""

import asyncio
import re

import pytest

from rig.config import configure
from rig.rest import LOST, Fault
from rig.script import Fail, Pause, Say
from rig.stage import button_of
from rig.world import EPHEMERAL, new_user

pytestmark = pytest.mark.embedded

WORDS = " ".join(f"w{n}" for n in range(300))


def words(count):
    return " ".join(f"w{n}" for n in range(count))


def read_back(stage, thread):
    return " ".join(re.findall(r"\bw\d+\b", stage.shown(thread)))


@pytest.mark.slow
async def test_many_threads_share_a_small_budget_without_a_429(stage):
    configure(stage)
    stage.env, stage.rest.limits.per_second = {"DISCORD_REQUESTS_PER_SECOND": "12"}, 12
    await stage.start()
    stage.backend.otherwise = lambda request: [Say(WORDS, rate=100)]
    people = [stage.guild.add_member(new_user(f"person{n}")) for n in range(15)]
    for thread in await asyncio.gather(*(stage.open_thread(person, "go") for person in people)):
        await stage.sees(thread, WORDS, 30)
    assert 429 not in [status for _, _, status in stage.rest.calls]


@pytest.mark.slow
async def test_a_global_429_and_a_stop_during_it_hang_nothing(bot):
    bot.backend.will(Say(WORDS, rate=10))
    thread = await bot.open_thread(bot.alice, "hi")
    await bot.sees(thread, "w0")
    window = bot.rest.limits.everything()
    window.used, window.ends = 99, window.ends + 2
    await bot.until(lambda: bot.rest.calls[-1][2] == 429, "a 429")
    await bot.slash(bot.alice, thread, "stop")
    await bot.sees(thread, "Stopped.")
    await bot.exchange(bot.alice, thread, "again")


async def test_the_model_is_asked_without_waiting_for_the_thread(bot):
    bot.rest.faults.append(Fault("create_thread", 503, times=2))
    await bot.opened()
    assert bot.backend.requests[0].at < next(
        at for at, route, ok in bot.rest.calls if (route, ok) == ("create_thread", 200)
    )


@pytest.mark.parametrize("route", ["create_thread", "create_message", "edit_message"])
async def test_a_lost_response_repeats_nothing(bot, route):
    bot.rest.faults.append(fault := Fault(route, LOST, applied=True))
    bot.backend.will(Say(WORDS, rate=200))
    thread = await bot.opened()
    assert fault.times == 0 and [m["content"] for m in bot.replies(thread)] == [f"{WORDS}\n-# openai · small"]


@pytest.mark.parametrize("fate", ["locked", "deleted", "reply deleted", "question deleted"])
async def test_a_reply_ends_when_its_place_or_its_question_goes(bot, fate):
    thread = await bot.opened()
    bot.backend.will(Say(WORDS, rate=10))
    question = bot.say(bot.alice, thread, "go on")
    await bot.sees(thread, "w0")
    if fate == "locked":
        thread["thread_metadata"] |= {"locked": True, "archived": True}  # and the event is lost
    elif fate == "deleted":
        bot.world.dispatch("THREAD_DELETE", bot.world.channels.pop(thread["id"]))
    else:
        bot.world.delete(question if fate == "question deleted" else bot.replies(thread)[-1])
    await bot.settled()
    await bot.until(lambda: bot.backend.requests[-1].is_over, "the model request to be closed")
    emitted = len(bot.backend.requests[-1].emitted)
    assert emitted < 100 and not bot.replies(bot.general)


@pytest.mark.slow
async def test_a_silent_model_can_be_stopped_and_retry_replaces_a_failure(bot):
    bot.backend.will(Pause(60))
    bot.backend.will(Say("Half"), Fail("it broke"))
    thread = await bot.open_thread(bot.alice, "hi")
    await bot.press(bot.mod, await bot.button(thread, "Stop"), "Stop")
    await bot.press(bot.alice, await bot.button(thread, "Retry"), "Retry")
    await bot.sees(thread, "it broke")
    await bot.press(bot.alice, await bot.button(thread, "Retry"), "Retry")
    await bot.sees(thread, "Fine.")
    await bot.settled()
    assert len(bot.replies(thread)) == 1 and "Half" not in bot.backend.requests[-1].text


async def test_deleting_an_earlier_post_ends_the_later_ones(bot):
    bot.backend.will(Say(WORDS * 2), Pause(60))
    thread = await bot.open_thread(bot.alice, "hi")
    await bot.until(lambda: len(bot.replies(thread)) == 2, "two messages")
    bot.world.delete(bot.replies(thread)[0])
    await bot.sees(thread, "Stopped.")
    assert len(bot.replies(thread)) == 1 and not bot.with_button(thread, "Stop")


async def test_locking_a_thread_drops_its_queued_question(bot):
    bot.backend.will(Say("So far"), Pause(60))
    thread = await bot.open_thread(bot.alice, "hi")
    await bot.sees(thread, "So far")
    bot.say(bot.bob, thread, "queued")
    await bot.caught_up()
    thread["thread_metadata"]["locked"] = True
    bot.world.dispatch("THREAD_UPDATE", thread)
    await bot.until(lambda: "Turn stopped" in bot.log(), "the turn's end")
    await bot.settled()
    bot.set_thread(thread, locked=False)
    await bot.sees(thread, "the questions that were waiting got no answer")
    assert len(bot.backend.requests) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault",
    [Fault("edit_message", 503, times=2), Fault("create_message", 503), Fault("create_message", 503, applied=True)],
)
async def test_a_discord_outage_loses_and_repeats_nothing(bot, fault):
    bot.backend.will(Say(words(900), rate=200))
    thread = await bot.open_thread(bot.alice, "hi")
    await bot.sees(thread, "w0")
    bot.rest.faults.append(fault)
    await bot.sees(thread, "w899", 30)
    await bot.settled()
    assert fault.times == 0 and read_back(bot, thread) == words(900)


@pytest.mark.slow
async def test_a_thread_archived_mid_reply_still_gets_the_rest(bot):
    bot.backend.will(Say(words(40), rate=10))
    thread = await bot.open_thread(bot.alice, "hi")
    await bot.sees(thread, "w0")
    thread["thread_metadata"]["archived"] = True
    bot.world.dispatch("THREAD_UPDATE", thread)
    await bot.sees(thread, "w39")


async def test_stop_ends_the_request_keeps_the_text_and_frees_the_thread(bot):
    bot.backend.will(Say(words(300), rate=10))
    thread = await bot.open_thread(bot.alice, "hi")
    await bot.sees(thread, "w0")
    live = await bot.until(
        lambda: next((m for m in bot.replies(thread) if button_of(m, "Stop")), None), "a Stop button"
    )
    refused = await bot.press(bot.bob, live, "Stop")
    assert refused.messages[0]["flags"] & EPHEMERAL
    await bot.press(bot.alice, live, "Stop")
    bot.say(bot.alice, thread, "shorter please")
    await bot.sees(thread, "Fine.", 6)
    await bot.settled()
    await bot.until(lambda: bot.backend.requests[0].is_over, "the model request to be closed")
    assert len(bot.backend.requests[0].emitted) < 300, "the model request was left open"
    assert "w0" in bot.backend.requests[-1].text
    assert not any(button_of(m, "Stop") for m in bot.replies(thread))
