"""Discord fails, blocks the bot, or will have no more connections."""

import asyncio
import signal
import time

import pytest

from bot.domain.errors import SetupError
from rig.config import configure
from rig.rest import LOST, Fault
from rig.script import Pause, Say, Tool

pytestmark = pytest.mark.embedded


def fail(stage, *routes, **how):
    stage.rest.faults += [Fault(route, 503, times=10**6, **how) for route in routes]


def tries(stage, route):
    return [status for _, name, status in stage.rest.calls if name == route]


async def test_a_mention_during_an_outage_is_answered_after_it_and_after_a_restart(bot):
    fail(bot, "create_thread", "create_message", "typing")
    asked = bot.say(bot.alice, bot.general, f"{bot.mention} hello")
    await bot.until(lambda: len(tries(bot, "create_thread")) >= 3, "several tries")
    await bot.stop(signal.SIGKILL)
    await bot.start()
    bot.rest.faults.clear()
    await bot.sees(await bot.until(lambda: bot.world.channels.get(asked["id"]), "the thread"), "Fine.")
    assert len(bot.backend.requests) == 1 and not bot.replies(bot.general)


@pytest.mark.both_engines
@pytest.mark.parametrize("applied", [False, True])
async def test_a_refusal_is_said_once_across_an_outage_and_a_restart(bot, applied):
    await bot.slash(bot.mod, bot.general, "server suspend", member=bot.alice)
    bot.world.nonce_seconds = 0
    fail(bot, "create_message", applied=applied)
    fail(bot, "history")
    bot.say(bot.alice, bot.general, f"{bot.mention} hello")
    await bot.until(lambda: tries(bot, "history"), "a look for the notice")
    await bot.stop(signal.SIGKILL)
    bot.rest.faults.clear()
    await bot.start()
    await bot.sees(bot.general, "suspended")
    await bot.settled()
    assert len(bot.replies(bot.general)) == 1


@pytest.mark.slow
async def test_a_question_that_waits_for_its_threads_past_is_found_by_the_next_start(bot):
    await bot.ready()
    thread = bot.world.add_thread(bot.general, bot.bob, "printer")
    bot.say(bot.bob, thread, "it shows E42")
    fail(bot, "history", "typing", "create_message")
    bot.say(bot.alice, thread, f"{bot.mention} why?")
    await bot.until(lambda: len(tries(bot, "history")) >= 4, "several tries")
    await bot.stop(signal.SIGKILL)
    bot.rest.faults.clear()
    await bot.start()
    await bot.sees(thread, "Fine.")
    assert "E42" in bot.backend.requests[0].text


@pytest.mark.slow
async def test_a_past_that_cannot_be_read_is_tried_again_now_and_with_the_next_question(bot):
    thread = bot.world.add_thread(bot.general, bot.bob, "printer")
    bot.say(bot.bob, thread, "it shows E42")
    await bot.ready()
    fail(bot, "history")
    _, first = await bot.exchange(bot.alice, thread, f"{bot.mention} why?")
    assert len(tries(bot, "history")) > 1 and "printer" in first.text and "E42" not in first.text
    bot.rest.faults.clear()
    await bot.exchange(bot.alice, thread, f"{bot.mention} and now?")
    reads = len(tries(bot, "history"))
    _, last = await bot.exchange(bot.alice, thread, f"{bot.mention} thanks")
    assert last.text.count("E42") == last.text.count("why?") == 1 and len(tries(bot, "history")) == reads


@pytest.mark.slow
async def test_a_block_is_waited_out_on_every_route(bot):
    thread = await bot.opened()
    bot.rest.block(3)
    since = len(bot.rest.calls)
    bot.say(bot.alice, thread, "and then?")
    await bot.until(lambda: bot.rest.calls[since:], "the first 429")
    await asyncio.sleep(0.3)
    since = len(bot.rest.calls)
    other = await bot.open_thread(bot.bob, "me too")
    await bot.until(lambda: (bot.shown(thread) + bot.shown(other)).count("Fine.") == 3, "both answers")
    assert 429 not in [status for _, _, status in bot.rest.calls[since:]]


async def test_a_429_that_names_no_wait_is_not_hammered(bot):
    bot.rest.faults.append(Fault("create_thread", 429))
    await bot.opened()
    first, second = (at for at, route, _ in bot.rest.calls if route == "create_thread")
    assert second - first >= 1


@pytest.mark.parametrize("what", ["reply", "log entry"])
async def test_a_send_in_doubt_is_looked_for_since_its_nonce_is_forgotten(stage, what):
    configure(stage, "holoworld")
    await stage.start()
    await stage.slash(stage.mod, stage.general, "server log", channel=stage.mod_channel)
    await stage.sees(stage.mod_channel, "set the log channel")
    stage.world.nonce_seconds = 0
    stage.rest.faults.append(Fault("create_message", LOST, applied=True, times=1 if what == "reply" else 9))
    stage.backend.will(Tool("browsing", "tides", "at six"), Say("Done."))
    thread = await stage.opened()
    await stage.until(lambda: stage.card(stage.mod_channel, "at six"), "the entry")
    await stage.settled()
    assert len(stage.replies(thread)) == 2 and len(stage.replies(stage.mod_channel)) == 2


@pytest.mark.slow
async def test_a_reply_is_finished_however_long_the_outage(bot, monkeypatch):
    bot.backend.will(Say("So far"), Pause(0.5), Say(" so good."))
    thread = await bot.open_thread(bot.alice, "hi")
    await bot.sees(thread, "So far")
    fail(bot, "edit_message")
    await bot.until(lambda: "Turn done" in bot.log() and 503 in tries(bot, "edit_message"), "a failed edit")
    failures, real = len(tries(bot, "edit_message")), time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: real() + 86_400)
    await bot.until(lambda: len(tries(bot, "edit_message")) > failures + 1, "tries on the next day")
    bot.rest.faults.clear()
    await bot.sees(thread, "so good.")


async def test_the_start_waits_for_discord_and_for_a_session_start(stage):
    configure(stage)
    stage.rest.faults.append(Fault("me", 503, times=2))
    stage.rest.faults.append(Fault("gateway", LOST, times=2))
    stage.world.session_starts = 0
    serving = stage.launch_here()
    await stage.until(lambda: "used up today's connections" in stage.log(), "the warning")
    await stage.quiet(0.5)
    assert not serving.done() and not stage.gateway.sockets


@pytest.mark.slow
async def test_a_lost_session_is_not_replaced_once_no_start_is_left(stage):
    configure(stage)
    serving = stage.launch_here()
    await stage.ready()
    stage.world.session_starts = 0
    await stage.gateway.drop(resumable=False)
    with pytest.raises(SetupError, match="reset its token"):
        await asyncio.wait_for(serving, 30)
    assert stage.gateway.identifies == 1


async def test_what_an_outage_held_back_stays_back_once_it_is_edited_out_or_forgotten(bot):
    thread = await bot.opened(user=bot.bob)
    fail(bot, "create_thread", "create_message")
    bot.backend.will(Say("Your salary is Alpha."))
    bot.say(bot.bob, thread, "my salary?")
    await bot.until(lambda: len(bot.backend.requests) == 2, "his request")
    asked = bot.say(bot.alice, bot.general, f"{bot.mention} password Bravo")
    await bot.until(lambda: bot.log().count("Turn done") == 3, "both answers")
    bot.amend(asked, f"{bot.mention} password help")
    await bot.press(bot.bob, (await bot.slash(bot.bob, thread, "forget")).messages[0], "Erase")
    bot.rest.faults.clear()
    hers = await bot.until(lambda: bot.world.channels.get(asked["id"]), "her thread")
    await bot.settled()
    assert hers["name"] == "password help" and "Alpha" not in bot.shown(thread)


async def test_chat_goes_on_when_the_answer_to_its_first_response_is_lost(bot):
    bot.rest.faults.append(Fault("callback", LOST, applied=True))
    await bot.slash(bot.alice, bot.general, "chat", prompt="hello")
    (echo,) = bot.replies(bot.general)
    await bot.sees(await bot.until(lambda: bot.world.channels.get(echo["id"]), "the thread"), "Fine.")
