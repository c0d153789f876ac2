"""Members who speak through PluralKit or Tupperbox."""

import asyncio
import signal

import pytest

from rig.config import configure
from rig.script import Pause, Say

pytestmark = pytest.mark.embedded
PLURALKIT = {"application_id": "466378653216014359"}
TUPPERBOX = {"application_id": "431544605209788416"}


def repost(stage, channel, original, text, files=()):
    """A webhook repeats the message, and the member's own is deleted."""
    copy = stage.say_by_webhook("Wren", channel, text, files)
    stage.world.delete(original)
    stage.world.dispatch("MESSAGE_DELETE", {key: original[key] for key in ("id", "channel_id", "guild_id")})
    return copy


async def proxied(stage, channel, text, files=(), *, after=0.3, header=""):
    """Alice writes with her tag, and a proxy reposts it."""
    original = stage.say(stage.alice, channel, f"w: {text}", files)
    await asyncio.sleep(after)
    return original, repost(stage, channel, original, header + text, files)


@pytest.mark.slow
@pytest.mark.both_engines
async def test_the_copy_stands_for_the_message_from_then_on(bot):
    thread = await bot.opened()
    bot.backend.will(Say("one two three finis", rate=4))
    _, copy = await proxied(bot, thread, "my cat is Alpha", header="> [Reply to](<https://a.b>): @bob\n> hello\n")
    await bot.sees(thread, "finis")
    assert "Stopped" not in bot.shown(thread) and len(bot.backend.requests) == 2
    await bot.stop()
    await bot.start()
    assert (await bot.exchange(bot.bob, thread, "name?"))[1].text.count("Alpha") == 1
    bot.amend(copy, "my cat is Bravo")
    await bot.settled()
    _, request = await bot.exchange(bot.bob, thread, "name?")
    assert "alice: my cat is Bravo" in request.text and "Alpha" not in request.text
    bot.world.delete(copy)
    await bot.settled()
    assert "Bravo" not in (await bot.exchange(bot.bob, thread, "name?"))[1].text


@pytest.mark.parametrize("thread_is", ["open", "not open yet", "waiting for a file"])
async def test_a_proxied_mention_in_a_channel_gets_one_answer_and_counts_once(stage, thread_is):
    configure(stage)
    stage.env = {"TURNS_PER_MINUTE": "1"}
    await stage.start()
    stage.backend.otherwise = lambda request: [Pause(0.6), Say("Fine.")]
    opening = stage.rest.hold("create_thread")
    files = [("a.txt", b"file Alpha", None)] * (thread_is == "waiting for a file")
    original = stage.say(stage.alice, stage.general, f"w: {stage.mention} hi", files)
    if thread_is == "open":
        opening.set()
        await stage.until(lambda: original["id"] in stage.world.channels, "the thread")
    else:
        await asyncio.sleep(0.02 if files else 0.3)
    copy = repost(stage, stage.general, original, f"{stage.mention} hi", files)
    opening.set()
    anchor = original if thread_is == "open" else copy
    thread = await stage.until(lambda: stage.world.channels.get(anchor["id"]), "the thread")
    await stage.sees(thread, "Fine.")
    await stage.settled()
    assert [c for c in stage.world.channels.values() if "thread_metadata" in c] == [thread]
    assert len(stage.replies(thread)) == 1 and not stage.replies(stage.general)
    assert stage.alice["id"] in stage.world.joined[thread["id"]]
    assert ("Alpha" in stage.backend.requests[-1].text) == bool(files)
    assert "used **0**" not in stage.answer(await stage.slash(stage.alice, thread, "usage"))


@pytest.mark.parametrize("where", ["channel", "thread"])
@pytest.mark.parametrize("has_a_turn_left", [True, False])
async def test_a_message_that_is_proxied_before_it_is_admitted_is_judged_once(stage, where, has_a_turn_left):
    configure(stage)
    stage.env = {"TURNS_PER_MINUTE": "2" if has_a_turn_left else "1"}
    await stage.start()
    thread = await stage.opened()
    place = thread if where == "thread" else stage.general
    stage.backend.will(Say("Whole."))
    earlier = stage.say_by_webhook("news", place, "The ferry is late.")
    fetching = stage.rest.hold("get_message")
    reference = {"message_id": earlier["id"], "channel_id": place["id"]}
    original = stage.say(stage.alice, place, f"w: {stage.mention} why?", type=19, message_reference=reference)
    await stage.caught_up()
    copy = repost(stage, place, original, f"{stage.mention} why?")
    await stage.caught_up()
    fetching.set()
    if has_a_turn_left:
        await stage.until(lambda: "Whole." in stage.shown(stage.world.channels.get(copy["id"], thread)), "the answer")
    else:
        await stage.sees(place, "minute")
    await stage.settled()
    refused = [post["message_reference"]["message_id"] for post in stage.replies(place) if "minute" in post["content"]]
    assert refused == ([] if has_a_turn_left else [copy["id"]])


async def test_a_deletion_that_overtakes_the_copy_still_leads_to_an_answer(bot):
    thread = await bot.opened()
    bot.backend.otherwise = lambda request: [Pause(0.5), Say("Whole.")]
    original = bot.say(bot.alice, thread, "[Alpha]")
    await asyncio.sleep(0.2)
    bot.world.delete(original)
    bot.say_by_webhook("Wren", thread, "Alpha")
    await bot.sees(thread, "Whole.")
    await bot.settled()
    assert bot.shown(thread).count("Whole.") == 1 and bot.backend.requests[-1].text.count("Alpha") == 1


async def test_a_proxy_at_work_as_the_bot_dies_loses_nothing(bot):
    thread = await bot.opened()
    bot.backend.will(Pause(60))
    original = bot.say(bot.alice, thread, "w: Alpha")
    await bot.until(lambda: len(bot.backend.requests) == 2, "the request")
    await bot.stop(signal.SIGKILL)
    bot.say_by_webhook("Wren", thread, "Alpha")
    bot.world.delete(original)
    await bot.start()
    await bot.until(lambda: bot.shown(thread).count("Fine.") == 2, "the answer")


async def test_a_webhook_gets_round_no_rule_and_revives_no_deleted_message(bot):
    thread = await bot.opened(user=bot.bob)
    regretted, _ = await bot.exchange(bot.bob, thread, "Alpha")
    bot.say_by_webhook("Log", thread, "bob wrote: Alpha")
    bot.world.delete(regretted)
    await bot.slash(bot.mod, bot.general, "server suspend", member=bot.alice)
    await proxied(bot, thread, "Bravo")
    bot.say_by_webhook("Anyone", thread, f"{bot.mention} Charlie")
    await bot.settled()
    _, request = await bot.exchange(bot.bob, thread, "well?")
    assert len(bot.backend.requests) == 3 and not any(word in request.text for word in ("Alpha", "Bravo", "Charlie"))


async def test_a_reply_to_ones_own_copy_is_a_question_and_a_chance_likeness_keeps_nothing(bot):
    thread = await bot.opened()
    _, copy = await proxied(bot, thread, "first")
    await bot.settled()
    reference = {"message_id": copy["id"], "channel_id": thread["id"]}
    said, _ = await bot.exchange(
        bot.alice, thread, "no, Alpha", type=19, message_reference=reference, referenced_message=copy
    )
    bot.say_by_webhook("Bridge", thread, "no")
    bot.world.delete(said)
    await bot.settled()
    assert "Alpha" not in (await bot.exchange(bot.bob, thread, "well?"))[1].text


async def test_a_short_question_with_a_long_tag_gets_its_answer(bot):
    thread = await bot.opened()
    bot.backend.will(Pause(0.5), Say("Whole."))
    original = bot.say(bot.alice, thread, "Wren Silverleaf: why?")
    await bot.until(lambda: bot.backend.requests[1:], "the request")
    bot.say_by_webhook("Wren", thread, "why?", **PLURALKIT)
    bot.world.delete(original)
    await bot.sees(thread, "Whole.")
    assert "Stopped" not in bot.shown(thread)


@pytest.mark.parametrize("deleted", ["a longer message", "an older copy"])
async def test_a_real_deletion_does_not_take_the_copy_of_someone_elses_message(bot, deleted):
    thread = await bot.opened()
    regretted, _ = await bot.exchange(bot.bob, thread, "Alpha is my door code" if "longer" in deleted else "f: Alpha")
    if "copy" in deleted:
        original, regretted = regretted, bot.say_by_webhook("Finch", thread, "Alpha", **PLURALKIT)
        bot.world.delete(original)
    original, _ = await bot.exchange(bot.alice, thread, "w: Alpha")
    bot.say_by_webhook("Wren", thread, "Alpha", **PLURALKIT)
    bot.world.delete(regretted)
    await bot.settled()
    bot.world.delete(original)
    await bot.settled()
    _, request = await bot.exchange(bot.bob, thread, "well?")
    assert "alice: Alpha" in request.text and request.text.count("Alpha") == 1


@pytest.mark.slow
@pytest.mark.both_engines
@pytest.mark.parametrize("where", ["thread", "channel"])
@pytest.mark.parametrize("is_stored", [True, False])
async def test_a_split_message_gets_one_answer_and_each_copy_counts_by_itself(bot, where, is_stored):
    place = await bot.opened() if where == "thread" else bot.general
    await bot.ready()
    before = len(bot.backend.requests)
    bot.backend.otherwise = lambda request: [Pause(0.6), Say("Whole.")]
    files = [] if is_stored else [("a.txt", b"a file", None)]
    original = bot.say(bot.alice, place, f"w: I see Alpha\nand more\n\nf: {bot.mention} Bravo?\nw: Charlie", files)
    if is_stored:
        await bot.until(
            lambda: bot.backend.requests[before:] and (before or original["id"] in bot.world.channels), "it"
        )
        await asyncio.sleep(0.1)
    first = bot.say_by_webhook("Wren", place, "I see Alpha\nand more", files, **TUPPERBOX)
    second = bot.say_by_webhook("Finch", place, f"{bot.mention} Bravo?", **TUPPERBOX)
    third = bot.say_by_webhook("Wren", place, "Charlie", **TUPPERBOX)
    bot.world.delete(original)
    thread_id = place["id"] if where == "thread" else (original if is_stored else first)["id"]
    thread = await bot.until(lambda: bot.world.channels.get(thread_id), "the thread")
    await bot.sees(thread, "Whole.")
    await bot.settled()
    assert all(word in bot.backend.requests[-1].text for word in ("Alpha", "Bravo", "Charlie"))
    assert len(bot.backend.requests) == before + 1 and "Stopped" not in bot.shown(thread)
    await bot.stop()
    bot.amend(second, "Lima")
    await bot.start()
    _, request = await bot.exchange(bot.bob, thread, "well?")
    assert [request.text.count(word) for word in ("Alpha", "Bravo", "Lima", "Charlie")] == [1, 0, 1, 1]
    bot.world.delete(third)
    await bot.settled()
    _, request = await bot.exchange(bot.bob, thread, "well?")
    assert "Alpha" in request.text and "Charlie" not in request.text


@pytest.mark.slow
@pytest.mark.both_engines
async def test_after_a_reproxy_the_new_copy_stands_for_the_message(bot):
    thread = await bot.opened()
    _, copy = await proxied(bot, thread, "my cat is Alpha")
    await bot.settled()
    await bot.stop()
    await bot.start()
    await bot.ready()
    for name in ("Finch", "Robin"):
        old, copy = copy, bot.say_by_webhook(name, thread, "my cat is Alpha", **PLURALKIT)
        bot.world.delete(old)
        await bot.settled()
    assert (await bot.exchange(bot.bob, thread, "well?"))[1].text.count("alice: my cat is Alpha") == 1
    bot.say_by_webhook("Other", thread, "Alpha", **PLURALKIT)
    bot.world.delete(copy)
    await bot.settled()
    assert "Alpha" not in (await bot.exchange(bot.bob, thread, "well?"))[1].text
