"""What a model gets of a message, and of the messages around it."""

import time

import pytest
from discord import Permissions

from bot.domain.ids import id_at
from rig.bodies import noise
from rig.config import configure
from rig.script import Say
from rig.world import new_user

pytestmark = pytest.mark.embedded
HISTORY = Permissions(read_message_history=True).value


def reply_to(message):
    reference = {"message_id": message["id"], "channel_id": message["channel_id"]}
    return {"type": 19, "message_reference": reference, "referenced_message": dict(message)}


def link_to(message):
    return f"https://discord.com/channels/{message['guild_id']}/{message['channel_id']}/{message['id']}"


async def ask(stage, text, user=None, channel=None, **fields):
    """Mention the bot in a channel. Returns its thread, and what the model was sent."""
    stage.backend.will(Say("Well."))
    message = stage.say(user or stage.alice, channel or stage.general, f"{stage.mention} {text}", **fields)
    thread = await stage.until(lambda: stage.world.channels.get(message["id"]), "a thread")
    await stage.sees(thread, "Well.")
    return thread, stage.backend.requests[-1].text


@pytest.mark.slow
async def test_a_reply_brings_all_that_a_person_sees(stage):
    configure(stage, agent="vision = true")
    await stage.start()
    embed = {"title": "Notes", "url": "https://example.org/7", "author": {"name": "Ops"}, "footer": {"text": "v2"}}
    poll = {"question": {"text": "Lunch?"}, "answers": [{"answer_id": 1, "poll_media": {"text": "Soup"}}]}
    extras = {
        "embeds": [embed],
        "poll": poll | {"expiry": "2099-01-01T00:00:00+00:00", "allow_multiselect": False, "layout_type": 1},
        "sticker_items": [{"id": "1", "name": "Otter", "format_type": 1}],
        "components": [{"type": 1, "components": [{"type": 2, "style": 1, "label": "Claim", "custom_id": "c"}]}],
    }
    text = f"{'word ' * 350}at <t:1800000000:R> with <@{stage.bob['id']}>, not `<t:5>`"
    other_bot = stage.guild.add_member(new_user("feeds", bot=True))
    source = stage.say(other_bot, stage.general, text, [("p.png", noise(), None)], **extras)
    thread, sent = await ask(stage, "", **reply_to(source))
    wanted = ("Notes (https://example.org/7)", "Ops", "v2", "Lunch?", "Soup", "Otter", "Claim", "data:image/")
    assert all(words in sent for words in wanted)
    assert sent.count("2027-01-15 08:00 UTC with @bob, not `<t:5>`") == 1, "and not again as a message above"
    assert thread["name"].startswith("word word")


@pytest.mark.slow
@pytest.mark.both_engines
async def test_messages_above_a_mention_follow_their_authors_and_are_in_no_export(bot):
    carol, dave = (bot.guild.add_member(new_user(name)) for name in ("carol", "dave"))
    bot.say(bot.bob, bot.general, "stale Alpha", id=str(id_at(time.time() - 1900)))
    await ask(bot, "question Bravo", bot.bob)
    edited, deleted = (bot.say(bot.bob, bot.general, text) for text in ("edited Charlie", "deleted Delta"))
    bot.say(carol, bot.general, "forgotten Echo")
    bot.say(dave, bot.general, "suspended Foxtrot")
    await bot.slash(bot.mod, bot.general, "server suspend", member=dave)
    thread, sent = await ask(bot, "is that true?")
    words = ("Alpha", "Bravo", "Charlie", "Delta", "Echo", "Foxtrot", "Lima")
    assert [word for word in words if word in sent] == ["Charlie", "Delta", "Echo"]
    for kind in ("markdown", "json"):
        assert "Charlie" not in bot.answer(await bot.slash(bot.alice, thread, "export", format=kind))

    bot.amend(edited, "edited Lima")
    bot.world.delete(deleted)
    await bot.press(carol, (await bot.slash(carol, bot.general, "forget")).messages[0], "Erase")
    await bot.settled()
    _, request = await bot.exchange(bot.alice, thread, "sure?")
    assert [word for word in words if word in request.text] == ["Lima"]


@pytest.mark.slow
async def test_a_change_above_a_mention_while_the_bot_is_away_counts(bot):
    said = [bot.say(bot.bob, bot.general, text) for text in ("Alpha", "Bravo", "Charlie")]
    thread, _ = await ask(bot, "true?")
    await bot.stop()
    bot.amend(said[0], "Lima")
    bot.world.delete(said[1])
    await bot.start()
    _, request = await bot.exchange(bot.alice, thread, "sure?")
    assert [word for word in ("Alpha", "Bravo", "Charlie", "Lima") if word in request.text] == ["Charlie", "Lima"]


@pytest.mark.slow
async def test_the_owner_a_manager_and_the_askers_permissions_limit_the_messages_above(stage):
    stage.env["CONTEXT_MESSAGES"] = "1"
    configure(stage)
    stage.say(stage.mod, stage.general, "Alpha")
    stage.say(stage.mod, stage.general, "Bravo")
    await stage.start()
    await stage.ready()
    _, sent = await ask(stage, "true?")
    assert "Bravo" in sent and "Alpha" not in sent
    stage.permit(stage.general, stage.bob, deny=HISTORY)
    assert "Bravo" not in (await ask(stage, "true?", stage.bob))[1]
    await stage.slash(stage.mod, stage.general, "server context", enabled=False)
    assert "Bravo" not in (await ask(stage, "true?"))[1]


async def test_a_link_is_read_only_where_all_who_see_the_thread_may_read_it(bot):
    secret = bot.say(bot.mod, bot.mod_channel, "key Alpha")
    notice = bot.say(bot.bob, bot.general, "room Bravo", id=str(id_at(time.time() - 9000)))
    private = bot.say(bot.mod, bot.world.add_thread(bot.general, bot.mod, "us", kind=12), "plan Charlie")
    links = " ".join(map(link_to, (secret, notice, private)))
    thread, sent = await ask(bot, links, bot.mod)
    assert [word for word in ("Alpha", "Bravo", "Charlie") if word in sent] == ["Bravo"]
    await bot.sees(thread, "Linked message 1 was not read")
    _, sent = await ask(bot, links, bot.mod, bot.mod_channel)
    assert [word for word in ("Alpha", "Bravo", "Charlie") if word in sent] == ["Alpha", "Bravo"]

    bot.permit(bot.general, bot.alice, deny=HISTORY)  # who can still see the thread
    elsewhere = bot.world.add_channel(bot.guild, "elsewhere")
    bot.world.dispatch("CHANNEL_CREATE", elsewhere)
    assert "Bravo" not in (await ask(bot, link_to(notice), bot.bob, elsewhere))[1]


@pytest.mark.parametrize("private", [False, True])
async def test_a_chat_command_is_read_like_a_message(bot, private):
    notice = bot.say(bot.mod, bot.general, "room Bravo")
    prompt = f"tell <@{bot.bob['id']}> of ||{link_to(notice)}||"
    await bot.slash(bot.alice, bot.general, "chat", prompt=prompt, private=private)
    (request,) = await bot.until(lambda: bot.backend.requests, "the request")
    assert "tell @bob of" in request.text and "morgan: room Bravo" in request.text


async def test_an_agent_is_told_which_answers_were_anothers(bot):
    thread = await bot.opened()
    await bot.slash(bot.alice, thread, "agent", name="responses")
    _, request = await bot.exchange(bot.alice, thread, "yours?")
    assert request.text.index("those of another agent") < request.text.index("Fine.") < request.text.index("your own")


async def test_maths_is_made_readable_and_the_export_keeps_its_source(bot):
    bot.backend.will(Say(r"For $5, \(\frac{1}{2}\pi\) it is.", rate=40))
    thread = await bot.opened()
    assert "For $5, (1/2)π it is." in bot.shown(thread)
    assert r"\frac{1}{2}" in bot.answer(await bot.slash(bot.alice, thread, "export"))
