"""Which messages get an answer."""

import pytest

from rig.config import configure
from rig.script import Say
from rig.world import FORUM, new_user, visible_text

pytestmark = pytest.mark.embedded


def reply_to(message):
    reference = {"message_id": message["id"], "channel_id": message["channel_id"]}
    return {"type": 19, "message_reference": reference, "referenced_message": dict(message)}


async def test_members_who_write_during_a_reply_are_answered_in_turn(bot):
    bot.backend.will(Say("one two three four five six", rate=3))
    thread = await bot.open_thread(bot.alice, "count")
    await bot.sees(thread, "one")
    bot.say(bot.alice, thread, "I like figs")
    bot.say(bot.bob, thread, "I like plums")
    await bot.sees(thread, "Fine.")
    await bot.settled()
    _, second, third = bot.backend.requests
    assert second.text.index("five six") < second.text.index("alice: I like figs") and "plums" not in second.text
    assert third.text.index("figs") < third.text.index("Fine.") < third.text.index("bob: I like plums")


async def test_mentioned_in_a_forum_post_it_reads_the_post_and_then_waits_to_be_asked(stage):
    configure(stage)
    forum = stage.world.add_channel(stage.guild, "help", FORUM)
    await stage.start()
    post = stage.world.add_thread(forum, stage.bob, "printer trouble")
    stage.say(stage.bob, post, "it prints only blank pages", id=post["id"])
    _, request = await stage.exchange(stage.alice, post, f"{stage.mention} any idea?")
    assert "blank pages" in request.text
    stage.say(stage.bob, post, "thanks all")
    await stage.settled()
    assert len(stage.backend.requests) == 1


async def test_a_name_is_either_an_address_or_a_topic(bot):
    thread, bob = await bot.opened(), f"<@{bot.bob['id']}>"
    for aside in ("good point {}", "lol {} look", "ok {}, see you", "Hey there {}! All well?", "are you in, {}?"):
        bot.say(bot.alice, thread, aside.format(bob))
    await bot.settled()
    assert len(bot.backend.requests) == 1
    for question in ("what did {} mean?", "ok, write a poem for {}", "{}'s idea: is it sound?"):
        await bot.exchange(bot.alice, thread, question.format(bob))


async def test_in_anothers_thread_it_reads_the_past_and_answers_a_reply(bot):
    start = bot.say(bot.bob, bot.general, "the opening words")
    thread = bot.world.add_thread(bot.general, bot.bob, "the title", start=start)
    bot.say(bot.bob, thread, "a recent remark")
    _, request = await bot.exchange(bot.alice, thread, f"{bot.mention} well?")
    assert request.text.index("the title") < request.text.index("opening words") < request.text.index("recent remark")
    await bot.exchange(bot.bob, thread, "and then?", **reply_to(bot.replies(thread)[0]))


async def test_only_people_who_address_the_bot_are_answered(stage):
    configure(stage)
    await stage.start()
    stage.backend.will(Say("Hello @everyone and <@&1> and <@2>"))
    role = f"<@&{stage.guild.roles['Bot']['id']}>"
    asked = stage.say(stage.alice, stage.general, f"{role} hi")
    thread = await stage.until(lambda: stage.world.channels.get(asked["id"]), "a thread for the role mention")
    await stage.sees(thread, "Hello")
    other_bot = stage.guild.add_member(new_user("other", bot=True))
    stage.say(other_bot, thread, f"{stage.mention} beep")
    stage.say(stage.alice, thread, "new name", type=4)
    stage.say(stage.alice, stage.general, "@everyone lunch?", mention_everyone=True)
    stage.say(stage.bob, stage.world.add_thread(stage.general, stage.bob, "ours"), "just us")
    await stage.settled()
    assert len(stage.backend.requests) == 1
    assert not any("beep" in visible_text(m) for m in stage.replies(thread))
