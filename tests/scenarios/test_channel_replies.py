"""Answers in the channel itself, and answers that show whose question they are for."""

import asyncio
import shutil
import signal

import pytest

from rig.config import configure
from rig.permissions import May
from rig.rest import LOST, Fault
from rig.script import Pause, Say, Tool
from rig.world import new_user, visible_text

pytestmark = pytest.mark.embedded
slow = pytest.mark.slow
SUM = Tool("calculator", '{"expression": "6007*7"}')


@pytest.fixture
async def bot(stage):
    configure(stage, agent='tools = ["calculator"]')
    await stage.start()
    await stage.slash(stage.mod, stage.general, "server channel", channel=stage.general, replies="channel")
    return stage


def reply_to(message):
    reference = {"message_id": message["id"], "channel_id": message["channel_id"]}
    return {"type": 19, "message_reference": reference, "referenced_message": dict(message)}


def replied_id(post):
    return post.get("message_reference", {}).get("message_id")


def post_with(bot, channel, words):
    return next(post for post in bot.replies(channel) if words in visible_text(post))


async def answered(bot, text="what do seven runs pay?"):
    """Returns a question in the channel, and its answer."""
    bot.backend.will(Say("A lot of gold."))
    question = bot.say(bot.alice, bot.general, f"{bot.mention} {text}")
    await bot.sees(bot.general, "A lot of gold.")
    await bot.settled()
    return question, post_with(bot, bot.general, "A lot of gold.")


async def restart(bot, how=signal.SIGTERM):
    await bot.stop(how)
    await bot.start()
    await bot.ready()


@pytest.mark.slow
@pytest.mark.both_engines
async def test_a_reply_to_the_answer_opens_the_thread_with_the_history_also_after_restarts(bot):
    bot.backend.will(SUM)
    question, answer = await answered(bot)
    assert question["id"] not in bot.world.channels
    assert [replied_id(post) for post in bot.replies(bot.general)] == [question["id"]] * 2

    await restart(bot)
    follow_up = bot.say(bot.bob, bot.general, "and split five ways?", **reply_to(answer))
    thread = await bot.until(lambda: bot.world.channels.get(question["id"]), "the thread")
    await bot.sees(thread, "Fine.")
    await bot.settled()
    assert thread["name"] == "what do seven runs pay?" and bot.bob["id"] in bot.world.joined[thread["id"]]
    assert f"<@{bot.bob['id']}>" in bot.shown(thread) and follow_up["id"] in bot.shown(thread)

    await restart(bot)
    _, request = await bot.exchange(bot.alice, thread, "and six?")
    assert all(words in request.text for words in ("seven runs", "42049", "A lot of gold.", "five ways"))
    bot.say(bot.mod, bot.general, "and seven?", mentions=[bot.world.bot], **reply_to(answer))
    await bot.settled()
    assert len(bot.replies(thread)) == 3 and len(bot.replies(bot.general)) == 2


@slow
async def test_stop_and_retry_work_as_buttons_and_each_for_its_own_answer(bot):
    bot.backend.will(Say("Counting"), Pause(60))
    first = bot.say(bot.alice, bot.general, f"{bot.mention} count")
    await bot.sees(bot.general, "Counting")
    running = await bot.button(bot.general, "Stop")
    await bot.exchange(bot.bob, bot.general, f"{bot.mention} meanwhile")
    assert "Only the member" in bot.answer(await bot.press(bot.bob, running, "Stop"))
    await bot.press(bot.alice, running, "Stop")
    await bot.press(bot.alice, await bot.button(bot.general, "Retry"), "Retry")
    await bot.sees(bot.general, "Fine.")
    await bot.settled()
    assert replied_id(post_with(bot, bot.general, "Fine.")) == first["id"]
    assert "Counting" not in bot.shown(bot.general) and first["id"] not in bot.world.channels


@slow
@pytest.mark.parametrize("obstacle", ["deleted", "no permission", "refused"])
async def test_without_a_thread_the_conversation_goes_on_in_the_channel(bot, obstacle):
    if obstacle == "no permission":
        bot.permit(bot.general, bot.world.bot, deny=May.CREATE_PUBLIC_THREADS)
    question, answer = await answered(bot, "what does a quokka cost?")
    if obstacle == "deleted":
        bot.world.delete(question)
        await bot.settled()
    elif obstacle == "refused":
        bot.rest.faults.append(Fault("create_thread", 400, 160006))
    follow_up, request = await bot.exchange(bot.bob, bot.general, "and two?", **reply_to(answer))
    assert replied_id(bot.replies(bot.general)[-1]) == follow_up["id"] and question["id"] not in bot.world.channels
    assert ("quokka" in request.text) == (obstacle != "deleted")


@slow
async def test_a_reply_in_the_channel_is_no_way_into_a_locked_thread(bot):
    question, answer = await answered(bot)
    bot.say(bot.bob, bot.general, "and two?", **reply_to(answer))
    await bot.settled()
    bot.set_thread(bot.world.channels[question["id"]], locked=True, archived=True)
    bot.say(bot.bob, bot.general, "and three?", **reply_to(answer))
    await bot.sees(bot.general, "thread is locked")
    assert len(bot.backend.requests) == 2


@slow
async def test_an_emoji_or_a_reply_to_another_post_of_the_bots_opens_nothing(bot):
    question, answer = await answered(bot)
    bot.say(bot.alice, bot.general, "👍", mentions=[bot.world.bot], **reply_to(answer))
    notice = bot.world.post(bot.general, {"content": "Slow down."})
    bot.say(bot.bob, bot.general, "why?", **reply_to(notice))
    await bot.settled()
    assert len(bot.backend.requests) == 1 and question["id"] not in bot.world.channels


@slow
async def test_in_a_thread_that_a_member_opens_on_the_question_only_mentions_are_answered(bot):
    question, _ = await answered(bot)
    thread = bot.world.add_thread(bot.general, bot.bob, "ours", start=question)
    bot.say(bot.bob, thread, "I doubt it")
    _, request = await bot.exchange(bot.bob, thread, f"{bot.mention} sure?")
    assert "A lot of gold." in request.text and "I doubt it" in request.text
    bot.say(bot.bob, thread, "fair enough")
    await bot.settled()
    assert len(bot.backend.requests) == 2


@slow
@pytest.mark.both_engines
async def test_moderators_can_find_and_hide_an_answer_and_its_card(bot):
    await bot.slash(bot.mod, bot.general, "server log", channel=bot.mod_channel)
    bot.backend.will(SUM)
    _, answer = await answered(bot)
    found = bot.answer(await bot.slash(bot.mod, bot.mod_channel, "audit messages", text="gold"))
    assert f"/{bot.general['id']}/{answer['id']}" in found
    await bot.press(bot.mod, await bot.button(bot.mod_channel, "Hide"), "Hide")
    await bot.until(lambda: "42049" not in bot.shown(bot.general), "the card to be hidden")
    entries = len(bot.replies(bot.mod_channel))
    bot.react(bot.bob, answer, "👎")
    (entry,) = await bot.until(lambda: bot.replies(bot.mod_channel)[entries:], "the reply's entry")
    await bot.press(bot.mod, entry, "Hide")
    await bot.until(lambda: "gold" not in bot.shown(bot.general), "the reply to be hidden")


@slow
async def test_what_changed_in_the_channel_while_the_bot_was_away_is_followed(bot):
    question, answer = await answered(bot)
    follow_up = bot.say(bot.bob, bot.general, "my code is quokka", **reply_to(answer))
    thread = await bot.until(lambda: bot.world.channels.get(question["id"]), "the thread")
    await bot.settled()
    await bot.stop()
    bot.amend(follow_up, "my code is secret")
    bot.world.delete(answer)
    await bot.start()
    _, request = await bot.exchange(bot.alice, thread, "and now?")
    assert "is secret" in request.text and "quokka" not in request.text and "gold" not in request.text


@slow
async def test_a_send_in_doubt_takes_over_no_post_of_another_answer(bot):
    bot.world.nonce_seconds = 0
    bot.backend.will(Pause(0.5), Say("For Alice."))
    question = bot.say(bot.alice, bot.general, f"{bot.mention} one")
    other = bot.world.post(bot.general, {"content": "Another page."})
    bot.rest.faults.append(Fault("create_message", LOST, applied=True))
    await bot.sees(bot.general, "For Alice.")
    await bot.settled()
    assert [replied_id(post) for post in bot.replies(bot.general)] == [None, question["id"]]
    assert other["content"] == "Another page."


@slow
async def test_a_restored_backup_answers_nothing_twice(bot, tmp_path_factory):
    await bot.ready()
    await bot.settled()
    await bot.stop()
    backup = shutil.copytree(bot.folder / "data", tmp_path_factory.mktemp("backup") / "data")
    await bot.start()
    question, answer = await answered(bot)
    bot.say(bot.bob, bot.general, "and split five ways?", **reply_to(answer))
    thread = await bot.until(lambda: bot.world.channels.get(question["id"]), "the thread")
    await bot.settled()
    await bot.stop()
    shutil.rmtree(bot.folder / "data")
    shutil.copytree(backup, bot.folder / "data")
    await bot.start()
    await bot.ready()
    await bot.settled()
    _, request = await bot.exchange(bot.alice, thread, "and six?")
    assert len(bot.backend.requests) == 3 and "A lot of gold." in request.text and "five ways" in request.text


@slow
async def test_a_proxied_question_is_answered_once(bot):
    bot.backend.will(Pause(1), Say("A lot of gold."))
    original = bot.say(bot.alice, bot.general, f"w: {bot.mention} what does it pay?")
    await bot.until(lambda: bot.backend.requests, "the request")
    copy = bot.say_by_webhook("Wren", bot.general, f"{bot.mention} what does it pay?")
    bot.world.delete(original)
    bot.world.dispatch("MESSAGE_DELETE", {key: original[key] for key in ("id", "channel_id", "guild_id")})  # twice
    await bot.sees(bot.general, "A lot of gold.")
    await bot.settled()
    assert [replied_id(post) for post in bot.replies(bot.general)] == [copy["id"]] and len(bot.backend.requests) == 1


@slow
async def test_an_answer_is_a_reply_only_if_something_lies_between_it_and_its_question(stage):
    configure(stage)
    await stage.start()
    thread = await stage.opened()
    await stage.exchange(stage.alice, thread, "directly")
    await stage.settled()
    stage.backend.will(Pause(1), Say("First."))
    first = stage.say(stage.alice, thread, "one")
    await asyncio.sleep(0.2)
    stage.say(stage.guild.add_member(new_user("other", bot=True)), thread, "beep")
    await stage.sees(thread, "First.")
    await stage.settled()
    stage.backend.will(Pause(1), Say("Second."))
    stage.backend.will(Say("Third."))
    second = stage.say(stage.alice, thread, "two")
    third = stage.say(stage.bob, thread, "three")
    await stage.sees(thread, "Third.")
    assert list(map(replied_id, stage.replies(thread))) == [None, None, first["id"], second["id"], third["id"]]
