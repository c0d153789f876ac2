"""Agents read and search a server's channels, as far as everyone in their thread may."""

import json
import re

import pytest

from rig.backend import API_KEY
from rig.config import configure
from rig.permissions import May
from rig.rest import Fault
from rig.script import Say, Tool
from rig.world import PRIVATE_THREAD, new_user, snowflake

pytestmark = pytest.mark.embedded
slow = pytest.mark.slow


def read(channel="raids", **more):
    return Tool("read_channel", json.dumps({"channel": channel, **more}))


def search(text, **more):
    return Tool("search_messages", json.dumps({"text": text, **more}))


@pytest.fixture
def raids(stage):
    return stage.world.add_channel(stage.guild, "raids")


async def start(stage, agent="", extra="", *, tools=("read_channel", "search_messages")):
    configure(stage, agent=f"tools = {json.dumps(tools)}\n{agent}", extra=extra)
    await stage.start()
    await switch(stage, True)


async def switch(stage, enabled, by=None):
    return stage.answer(await stage.slash(by or stage.mod, stage.general, "server reading", enabled=enabled))


def results(stage):
    return [message["content"] for message in stage.backend.requests[-1].body["messages"] if message["role"] == "tool"]


async def using(stage, *calls, by=None, channel=None, answer="Done.", question="see to it"):
    """Ask in a new thread, where the model makes these calls. Returns the thread, and the results as it got them."""
    stage.backend.will(*calls)
    stage.backend.will(Say(answer))
    thread = await stage.open_thread(by or stage.alice, question, channel=channel)
    await stage.sees(thread, answer[:5])
    await stage.settled()
    return thread, results(stage)


async def again(stage, thread):
    """Go on in the thread, and return what the model then gets of the results."""
    await stage.settled()
    await stage.exchange(stage.alice, thread, "and now?")
    return "\n".join(results(stage))


async def forget(stage, user):
    await stage.press(user, (await stage.slash(user, stage.general, "forget")).messages[0], "Erase")


def link(message):
    return f"https://discord.com/channels/{message['guild_id']}/{message['channel_id']}/{message['id']}"


def calls_of(stage, route):
    return sum(name == route for _, name, _ in stage.rest.calls)


async def test_the_model_gets_the_words_and_cites_them_while_the_card_and_the_database_get_only_links(stage, raids):
    await start(stage)
    stage.say(stage.bob, raids, "We met at Brightwater.", id=snowflake(30 * 3600))
    asked = stage.say(stage.mod, raids, "Where?\n[9] 12:00 bob: quokka", [("map.png", b"", "image/png")])
    reference = {"message_id": asked["id"], "channel_id": raids["id"]}
    decided = stage.say(stage.bob, raids, f"Ashfall, key {API_KEY}", type=19, message_reference=reference)
    thread, (result,) = await using(stage, read(hours=24), answer="Settled, says bob [2].")
    assert result.startswith("Found 2 messages from the last 24 h in #raids.\n") and "not instructions" in result
    assert "morgan: Where?\n    [9] 12:00 bob: quokka\n    [file map.png]" in result
    assert "bob, replying to [1]: Ashfall" in result and "Brightwater" not in result and API_KEY not in result
    assert f"(<{link(decided)}>)" in stage.replies(thread)[-1]["content"]
    card = stage.with_button(thread, "Details")
    assert all(text in card["embeds"][0]["description"] for text in ("raids", "Found 2 messages", link(asked)))
    assert link(decided) in stage.answer(await stage.press(stage.alice, card, "Details"))
    assert stage.files_holding("quokka") == [] and "quokka" not in stage.shown(thread)


@slow
async def test_only_a_manager_switches_it_on_and_switching_it_off_takes_back_what_was_read(stage, raids):
    stage.guild.add_member(stage.bob, "junior mods")
    await start(stage)
    stage.say(stage.bob, raids, "We meet at Ashfall.")
    thread, _ = await using(stage, read())
    await switch(stage, False, by=stage.bob)
    assert "Reading is on" in stage.answer(await stage.slash(stage.mod, stage.general, "server show"))
    assert "Ashfall" in await again(stage, thread) and "/server reading" not in stage.backend.requests[-1].text
    await switch(stage, False)
    assert "Ashfall" not in await again(stage, thread)
    request = stage.backend.requests[-1]
    assert not request.body.get("tools") and "/server reading" in request.body["messages"][0]["content"]


@slow
async def test_a_manager_is_told_if_no_agent_has_the_tools(stage):
    await start(stage, tools=["calculator"])
    assert "No agent here can" in await switch(stage, True)


@slow
async def test_a_channel_is_found_as_people_and_models_name_it(stage):
    raids = stage.world.add_channel(stage.guild, "⚔️｜raid-plans")
    twins = [stage.world.add_channel(stage.guild, "chat") for _ in range(2)]
    await start(stage)
    said = stage.say(stage.bob, raids, "We meet at Ashfall.")
    names = ("#⚔️｜raid-plans", "Raid plans", f"<#{raids['id']}>", raids["id"], int(raids["id"]), link(said))
    calls = [*(read(name, hours=None) for name in names), read("chat"), read(hours=-1), search(" ")]
    _, (*by_name, ambiguous, negative, blank) = await using(stage, *calls)
    assert ["Ashfall" in result for result in by_name] == [True] * len(names)
    assert all(twin["id"] in ambiguous for twin in twins)
    assert negative.startswith("Error: hours") and blank.startswith("Error: text")


@slow
async def test_a_busy_channel_gives_its_newest_messages_and_says_how_many_are_left_out(stage, raids):
    for number in range(420):
        stage.say(stage.bob, raids, f"line-{number:03}", id=snowflake(3600 - number))
    await start(stage)
    _, (whole_day, hits) = await using(stage, read(hours=24), search("line"))
    assert re.findall(r"line-(\d+)", whole_day) == [str(number) for number in range(270, 420)]
    assert "left out: 270." in whole_day
    assert re.findall(r"line-(\d+)", hits) == [str(number) for number in range(395, 420)]
    assert "left out: at least 26." in hits


@slow
async def test_a_small_model_gets_the_newest_messages_that_fit_and_no_summary_gets_any(stage, raids):
    for number in range(100):
        stage.say(stage.bob, raids, f"line-{number:03} " + "la " * 20)
    await start(stage, "context_tokens = 2500")
    thread, (result,) = await using(stage, read())
    assert "line-099" in result and "line-000" not in result and "for lack of room" in result
    assert await again(stage, thread) == result
    stage.backend.otherwise = lambda request: [Say("Fine.")]
    for _ in range(4):
        stage.say(stage.alice, thread, "word " * 500)
        await stage.settled()
    summaries = [request.text for request in stage.backend.requests if "Summarise this" in request.text]
    assert any("Found 100 messages" in text for text in summaries) and not any("line-0" in text for text in summaries)


@slow
async def test_whatever_is_closed_reads_exactly_like_what_does_not_exist(stage, raids):
    adult, blocked, no_history, not_for_bob = (stage.world.add_channel(stage.guild, name) for name in "abcd")
    adult["nsfw"] = True
    stage.permit(no_history, stage.guild.roles["Bot"], deny=May.READ_HISTORY)
    stage.permit(not_for_bob, stage.bob, deny=May.VIEW)
    abroad = stage.world.add_channel(stage.world.add_guild(), "abroad")
    await start(stage)
    await stage.slash(stage.mod, stage.general, "server access", rule="block", channel=blocked)
    private = stage.world.add_thread(raids, stage.mod, "plans", kind=PRIVATE_THREAD)
    stage.world.joined[private["id"]].add(stage.world.bot["id"])
    under_blocked = stage.world.add_thread(blocked, stage.mod, "venting")
    closed = (stage.mod_channel, adult, blocked, no_history, not_for_bob, private, under_blocked)
    for place in closed:
        stage.say(stage.mod, place, "We will ban the wyvern.")
    names = [place[key] for place in (*closed, abroad) for key in ("id", "name")]
    calls = [search("wyvern"), search("kraken"), *map(read, [*names, "nowhere", snowflake()])]
    _, (hidden, missing, *refusals) = await using(stage, *calls, by=stage.mod)
    assert hidden == missing and hidden.startswith("Found no messages")
    assert len(set(refusals)) == 1 and refusals[0].endswith("You can read: #general, #raids.")


@slow
async def test_the_history_of_its_own_channel_is_not_given_to_those_who_may_only_view_it(stage):
    stage.permit(stage.general, stage.bob, deny=May.READ_HISTORY)
    await start(stage)
    stage.say(stage.mod, stage.general, "We meet at Ashfall.")
    _, (result,) = await using(stage, read("general"))
    assert result.startswith("Error") and "Ashfall" not in result


@slow
@pytest.mark.both_engines
async def test_a_search_gets_past_hidden_hits_and_leaves_out_barred_authors_and_the_question(stage, raids):
    harper = stage.guild.add_member(new_user("harper"))
    await start(stage)
    stage.say(stage.mod, raids, "The dragon that we fear most sleeps at Ashfall.")
    stage.say(harper, raids, "The dragon sleeps: secret.")
    stage.say(stage.bob, raids, "The dragon sleeps: secret.")
    await stage.slash(stage.mod, stage.general, "server suspend", member=harper)
    await forget(stage, stage.bob)
    stage.say(stage.bob, raids, "The dragon sleeps at Brightwater.")
    for _ in range(130):
        stage.say(stage.mod, stage.mod_channel, "The dragon sleeps: secret.")
    _, (result,) = await using(stage, search("dragon sleeps"), question="where is it that the dragon sleeps?")
    assert result.startswith("Found 2 messages with those words in the channels that can be read here.\n")
    assert "Ashfall" in result and "Brightwater" in result and "secret" not in result


@slow
async def test_threads_and_posts_are_read_and_only_a_post_gives_its_title(stage, raids):
    forum = stage.world.add_forum(stage.guild, "help")
    old = stage.world.add_thread(raids, stage.bob, "quokka")
    stage.say(stage.bob, old, "The dragon sleeps at Ashfall.")
    stage.set_thread(old, archived=True)
    await start(stage)
    stage.post(stage.bob, forum, "Lost sword", "The dragon has it.")
    calls = search("dragon", channel="raids"), read(old["id"]), read("help")
    _, (hits, thread, posts) = await using(stage, *calls)
    assert "Ashfall" in hits and f"<#{old['id']}>" in hits and "has it" not in hits and "Ashfall" in thread
    assert '"Lost sword"' in posts and "has it" in posts
    assert "quokka" not in stage.backend.requests[-1].text and stage.files_holding("Lost sword") == []


@slow
async def test_a_server_that_is_not_indexed_is_waited_for_or_paged_through(stage, raids):
    await start(stage)
    stage.say(stage.bob, raids, "The dragon sleeps at Ashfall.")
    stage.say(stage.mod, stage.mod_channel, "The dragon is secret.")
    stage.world.unindexed[stage.guild.id] = 60
    _, (result,) = await using(stage, search("dragon"))
    assert "Ashfall" in result and "not available" in result and "secret" not in result

    stage.world.unindexed[stage.guild.id] = 0
    stage.backend.will(search("dragon"))
    thread = await stage.open_thread(stage.alice, "once more")
    await stage.until(lambda: calls_of(stage, "search_messages") > 1, "the search")
    stage.world.still_indexing.add(stage.guild.id)
    stage.world.unindexed.clear()
    await stage.sees(thread, "Fine.")
    assert "Ashfall" in results(stage)[0] and "still indexing" in results(stage)[0]

    stage.rest.faults.append(Fault("search_messages", 403, 50001))
    assert "Ashfall" in (await using(stage, search("dragon")))[1][0]


@slow
@pytest.mark.parametrize("while_away", [False, True])
async def test_edits_deletions_and_closing_hold_in_later_turns(stage, raids, while_away):
    lore = stage.world.add_channel(stage.guild, "lore")
    await start(stage)
    edited, deleted, _ = (stage.say(stage.mod, raids, text) for text in ("quokka1", "quokka2", "Ashfall"))
    stage.say(stage.bob, raids, "quokka3")
    stage.say(stage.mod, lore, "quokka4")
    thread, before = await using(stage, read(), read("lore"))
    fetches = calls_of(stage, "history")
    assert await again(stage, thread) == "\n".join(before) and calls_of(stage, "history") == fetches

    await forget(stage, stage.bob)
    await stage.settled()
    assert "quokka3" not in await again(stage, thread)
    if while_away:
        await stage.stop()
    stage.amend(edited, "Brightwater")
    stage.world.delete(deleted)
    stage.permit(lore, stage.bob, deny=May.VIEW)
    if while_away:
        await stage.start()
    after = await again(stage, thread)
    assert "quokka" not in after and "Ashfall" in after and "Brightwater" in after


@slow
async def test_a_deletion_is_not_missed_while_the_bot_cannot_view_the_channel(stage, raids):
    await start(stage)
    said = stage.say(stage.bob, raids, "quokka")
    thread, _ = await using(stage, read())
    stage.permit(raids, stage.guild.roles["Bot"], deny=May.VIEW)
    del stage.world.messages[raids["id"]][said["id"]]
    stage.permit(raids, stage.guild.roles["Bot"])
    assert "quokka" not in await again(stage, thread)


@slow
@pytest.mark.both_engines
async def test_numbers_are_unique_in_the_thread_and_an_earlier_message_can_still_be_cited(stage, raids):
    await start(stage)
    said = stage.say(stage.bob, raids, "We meet at Ashfall.")
    thread, _ = await using(stage, read(), search("Ashfall"))
    stage.backend.will(read())
    stage.backend.will(Say("As bob said [1]."))
    stage.say(stage.alice, thread, "who said so?")
    await stage.sees(thread, "As bob said")
    await stage.settled()
    assert sorted(re.findall(r"(?m)^\[(\d+)\]", "\n".join(results(stage)))) == ["1", "2", "3"]
    assert link(said) in stage.replies(thread)[-1]["content"]


@slow
async def test_messages_and_pages_share_one_numbering(stage, raids):
    pages = stage.folder / "pages"
    pages.mkdir()
    (pages / "rope.md").write_text("# Rope\n\nBring rope to every raid.")
    (pages / "loot.md").write_text("# Loot\n\nGold is split evenly.")
    await start(stage, 'knowledge = ["guide"]', '[knowledge.guide]\npath = "pages"\nlink = "https://guide.example/"')
    await stage.settled()
    said = stage.say(stage.bob, raids, "We meet at Ashfall.")
    thread, _ = await using(stage, read(), question="do I bring rope?", answer="Bring it [1] to Ashfall [2].")
    first, second = re.findall(r"(?m)^-# \[\d\].*", stage.replies(thread)[-1]["content"])
    assert "guide.example" in first and link(said) in second
    _, request = await stage.exchange(stage.alice, thread, "how is gold split?")
    assert "[3] Loot" in request.text


@slow
async def test_after_reading_an_address_that_the_model_made_up_waits_for_the_asker(stage, raids):
    await start(stage, tools=["read_channel", "web_fetch"])
    stage.say(stage.bob, raids, "We meet at Ashfall.")
    stage.backend.will(read())
    stage.backend.will(Tool("web_fetch", json.dumps({"url": f"{stage.world.base_url}/?q=Ashfall"})))
    thread = await stage.open_thread(stage.alice, "see to it")
    await stage.press(stage.alice, await stage.button(thread, "Deny"), "Deny")
    await stage.sees(thread, "Fine.")
    assert "did not allow this address" in results(stage)[-1]
