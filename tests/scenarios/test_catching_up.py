"""What was said while the bot could not hear."""

import re
import time

import pytest

from rig.config import configure
from rig.permissions import May
from rig.rest import LOST, Fault
from rig.script import Say

pytestmark = pytest.mark.embedded


def routes_called(stage, since):
    return [route for _, route, _ in stage.rest.calls[since:]]


@pytest.mark.slow
@pytest.mark.both_engines
async def test_catching_up_reads_only_where_something_was_said(bot):
    await bot.ready()  # what is said during the first sweep is read again at the next start
    _, busy = await bot.opened(), await bot.opened()
    await bot.settled()
    await bot.stop()
    since = len(bot.rest.calls)
    for text in ("first missed", "second missed"):
        bot.say(bot.bob, busy, text)
    mention = bot.say(bot.bob, bot.general, f"{bot.mention} missed too")
    await bot.start()
    await bot.sees(await bot.until(lambda: bot.world.channels.get(mention["id"]), "a thread"), "Fine.")
    await bot.settled()
    assert len(bot.backend.requests) == 4 and any(
        re.search(r"first missed\\n\\n\[.*?\] bob: second", r.text) for r in bot.backend.requests
    )
    assert routes_called(bot, since).count("history") == 4, "channel, thread, its check, and above the mention"
    assert "sync_commands" not in routes_called(bot, since)


@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("outage", ["restart", "resume", "new identify"])
async def test_what_was_said_during_an_outage_is_answered_once(bot, outage):
    thread = await bot.open_thread(bot.alice, "hi")
    await bot.sees(thread, "Fine.")
    await bot.settled()
    await (bot.stop() if outage == "restart" else bot.gateway.drop(resumable=outage == "resume"))
    bot.backend.will(Say("Caught up."))
    bot.say(bot.alice, thread, "anyone there?")
    if outage == "restart":
        await bot.start()
    await bot.sees(thread, "Caught up.", 30)
    await bot.settled()
    assert len(bot.backend.requests) == 2 and bot.backend.requests[-1].text.count("anyone there?") == 1


async def test_a_replayed_event_is_answered_once(bot):
    thread = await bot.open_thread(bot.alice, "hi")
    await bot.sees(thread, "Fine.")
    bot.world.dispatch("MESSAGE_CREATE", bot.world.message(bot.general["id"], thread["id"]))
    await bot.settled()
    assert len(bot.backend.requests) == 1 and bot.shown(thread).count("Fine.") == 1


@pytest.mark.slow
async def test_a_mention_is_found_where_the_bot_was_never_used_and_a_refusal_is_not_repeated(stage):
    configure(stage)
    other = stage.world.add_channel(stage.guild, "other")
    stage.permit(other, stage.world.bot, deny=May.CREATE_PUBLIC_THREADS)
    stage.world.nonce_seconds = 0
    await stage.start()
    await stage.ready()
    for missed in (True, False):
        await stage.settled()
        await stage.stop()
        asked = [stage.say(stage.alice, place, f"{stage.mention} hi") for place in (stage.general, other) if missed]
        await stage.start()
        await stage.ready()
        await stage.until(lambda asked=asked: not asked or asked[0]["id"] in stage.world.channels, "the thread")
    await stage.settled()
    assert len(stage.backend.requests) == 1 and len(stage.replies(other)) == 1


@pytest.mark.slow
async def test_a_direct_message_is_found_after_a_long_silence(stage, monkeypatch):
    configure(stage)
    stage.env = {"ALLOW_DMS": "true"}
    await stage.start()
    direct = stage.world.add_dm(stage.alice)
    await stage.exchange(stage.alice, direct, "hello")
    await stage.stop()
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + 7200)
    stage.say(stage.alice, direct, "still there?")
    await stage.start()
    await stage.sees(direct, "Fine.")
