"""What the bot and its members may do where, and channels that Discord hides."""

import re

import pytest

from rig.config import configure
from rig.permissions import INVITED, May
from rig.script import Say, Tool
from rig.world import FORUM, MEDIA, new_user

pytestmark = pytest.mark.embedded


def threads_of(stage):
    return [channel for channel in stage.world.channels.values() if "thread_metadata" in channel]


async def test_the_invite_links_permissions_are_all_that_the_bot_needs(stage):
    everyone = stage.guild.roles["@everyone"]
    stage.guild.add_role("members", int(everyone["permissions"]))
    stage.guild.add_member(stage.alice, "members")
    everyone["permissions"] = "0"
    configure(stage, "holoworld")
    await stage.start()
    assert int(re.search(r"permissions=(\d+)", stage.log())[1]) == INVITED
    await stage.slash(stage.mod, stage.general, "server log", channel=stage.mod_channel)
    stage.backend.will(Tool("browsing", "tides", "at six"), Say("Done."))
    await stage.opened()
    for private in (False, True):
        await stage.slash(stage.alice, stage.general, "chat", prompt="hello", private=private)
    for thread in threads_of(stage)[1:]:
        await stage.sees(thread, "Fine.")
        assert stage.alice["id"] in stage.world.joined[thread["id"]]
    assert "Nothing stops me" in stage.answer(await stage.slash(stage.mod, stage.general, "server check"))
    assert len(threads_of(stage)) == 3
    await stage.until(lambda: stage.card(stage.mod_channel, "at six"), "the log's entry")
    assert {status for _, _, status in stage.rest.calls} == {200, 204}


async def test_chat_names_what_the_member_or_the_bot_really_lacks_and_does_nothing(bot):
    for who, denied, private, said in [
        (bot.alice, May.CREATE_PUBLIC_THREADS, False, "you lack the **Create Public Threads** permission"),
        (bot.alice, May.CREATE_PRIVATE_THREADS, True, "you lack the **Create Private Threads** permission"),
        (bot.alice, May.SEND_IN_THREADS, True, "you lack the **Send Messages in Threads** permission"),
        (bot.alice, May.SEND, False, "you lack the **Send Messages** permission"),
        (bot.world.bot, May.VIEW | May.SEND_IN_THREADS, False, "I lack the **View Channel** permission"),
        (bot.world.bot, May.CREATE_PRIVATE_THREADS, True, "I lack the **Create Private Threads** permission"),
    ]:
        bot.permit(bot.general, who, deny=denied)
        assert said in bot.answer(await bot.slash(bot.alice, bot.general, "chat", prompt="hello", private=private))
        bot.permit(bot.general, who)
    assert not (threads_of(bot) or bot.replies(bot.general) or bot.backend.requests)


async def test_a_refusal_is_no_reply_where_the_bot_may_not_read(bot):
    bot.permit(bot.general, bot.world.bot, deny=May.READ_HISTORY | May.CREATE_PUBLIC_THREADS)
    bot.say(bot.alice, bot.general, f"{bot.mention} hello")
    await bot.sees(bot.general, "I lack the **Create Public Threads** permission")


async def test_the_cap_on_active_threads_is_named(bot):
    bot.world.max_active_threads = 0
    bot.say(bot.alice, bot.general, f"{bot.mention} hello")
    await bot.sees(bot.general, "limit of active threads")


@pytest.mark.parametrize("kind", [FORUM, MEDIA])
async def test_server_check_asks_of_a_forum_what_answering_there_takes(stage, kind):
    forum = stage.world.add_channel(stage.guild, "help", kind)
    not_needed = May.SEND | May.CREATE_PUBLIC_THREADS | May.CREATE_PRIVATE_THREADS
    stage.permit(forum, stage.world.bot, deny=not_needed)
    configure(stage)
    await stage.start()
    post = stage.post(stage.alice, forum, "Printer", f"{stage.mention} help")
    await stage.sees(post, "Fine.")
    assert "Nothing stops me" in stage.answer(await stage.slash(stage.mod, post, "server check"))
    stage.permit(forum, stage.world.bot, deny=not_needed | May.EMBED)
    said = stage.answer(await stage.slash(stage.mod, stage.general, "server check", channel=forum))
    assert "I lack the **Embed Links** permission." in said


async def test_a_hidden_channel_is_neither_named_nor_passed_over_in_silence(stage):
    lab = stage.world.add_channel(stage.guild, "lab")
    configure(stage, "holoworld")
    await stage.start()
    stage.backend.will(Tool("browsing", "tides", "at six"), Say("Done."))
    await stage.sees(await stage.open_thread(stage.alice, "look", channel=lab), "Done.")
    stage.permit(lab, stage.world.bot, deny=May.VIEW)
    said = stage.answer(await stage.slash(stage.mod, stage.general, "server check", channel=lab))
    assert "I lack the **View Channel** permission." in said
    for command in ("audit search", "audit stats", "audit export"):
        said = stage.answer(await stage.slash(stage.mod, stage.general, command))
        assert "hidden from me" in said and "tides" not in said
    said = stage.answer(await stage.slash(stage.mod, lab, "audit search"))
    assert "tides" in said and "hidden from me" not in said
    thread = await stage.opened(f"what is <#{lab['id']}>?")
    assert thread["name"] == "what is #unknown-channel?"


async def test_help_links_the_privacy_policy(stage):
    stage.world.portal["privacy_policy_url"] = "https://example.org/privacy"
    configure(stage)
    await stage.start()
    assert "<https://example.org/privacy>" in stage.answer(await stage.slash(stage.alice, stage.general, "help"))


async def test_a_message_made_of_components_is_read_in_a_reply_and_in_a_forward(bot):
    link = {"type": 2, "style": 5, "label": "Logs", "url": "https://example.org/logs"}
    section = {"type": 9, "components": [{"type": 10, "content": "step Bravo"}], "accessory": link}
    made_of = {
        "flags": 1 << 15,
        "components": [{"type": 17, "components": [{"type": 10, "content": "Alpha"}, section]}],
    }
    words = ("Alpha", "step Bravo", "https://example.org/logs")
    thread = await bot.opened()
    notice = bot.say(bot.guild.add_member(new_user("builds", bot=True)), thread, "", **made_of)
    reference = {"message_id": notice["id"], "channel_id": thread["id"]}
    await bot.exchange(bot.alice, thread, bot.mention, type=19, message_reference=reference, referenced_message=notice)
    forward = {"message_reference": reference | {"type": 1}, "message_snapshots": [{"message": notice}]}
    _, request = await bot.exchange(bot.alice, thread, "", **forward)
    assert [request.text.count(word) for word in words] == [2, 2, 2]
