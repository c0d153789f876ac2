"""Knowledge that comes from Discord, and the commands around it."""

import asyncio
import json
import os

import pytest

from bot.features.knowledge import retriever, sync
from bot.features.knowledge.discord_ui import pages
from harness.knowledge import KILN, handbook
from rig.config import configure
from rig.script import Say, Tool
from rig.world import timestamp

TABLE = '[knowledge.handbook]\npath = "handbook"\nlink = "https://example.org/handbook"'


@pytest.fixture(autouse=True)
def patience_for_a_slow_machine(monkeypatch):
    """A question waits only so long for a page, and starting the worker can take all of that."""
    monkeypatch.setattr(retriever, "PATIENCE", 20)


async def found(stage, text, where=None):
    await stage.quiet(0.3)
    return stage.answer(await stage.slash(stage.mod, where or stage.general, "knowledge search", text=text))


async def found_in_time(stage, text, word):
    """A new page is cut in the worker, which Discord does not see, so silence does not mean that it is stored."""
    async with asyncio.timeout(15):
        while word not in (hit := await found(stage, text)):
            pass
    return hit


async def listed_in_time(stage, words):
    async with asyncio.timeout(15):
        while words not in stage.answer(await stage.slash(stage.mod, stage.general, "knowledge list")):
            await asyncio.sleep(0.1)


async def add_message(stage, message, title=""):
    return stage.answer(
        await stage.submit(stage.mod, await stage.on_message(stage.mod, "Add to knowledge", message), title)
    )


def tag_as_solved(stage, post):
    post["applied_tags"] = [stage.world.channels[post["parent_id"]]["available_tags"][1]["id"]]
    stage.world.dispatch("THREAD_UPDATE", post)


@pytest.fixture
async def forum(stage):
    """It is a source, with one post that was solved and archived before that."""
    forum = stage.add_help_forum()
    stage.old = stage.post(stage.alice, forum, "Glaze crawls", "It crawls off the rim.", ["Solved"])
    stage.tip = stage.say(stage.bob, stage.old, f"<@{stage.alice['id']}> wipe the bisque with a sponge.")
    stage.say_by_webhook("spammer", stage.old, "Crawls? Buy pills.")
    stage.old["thread_metadata"]["archived"] = True
    configure(stage)
    await stage.start()
    await stage.slash(stage.mod, stage.general, "server channel", channel=forum, helpers=stage.helpers)
    assert "1 page" in stage.answer(await stage.slash(stage.mod, stage.general, "knowledge add", channel=forum))
    return forum


@pytest.mark.slow
@pytest.mark.embedded
@pytest.mark.both_engines
async def test_a_solved_post_is_known_without_names_and_follows_edits_and_erasure(stage, forum):
    hit = await found(stage, "crawls")
    assert "@someone wipe the bisque" in hit and stage.old["id"] in hit
    assert not any(word in hit for word in ("alice", "bob", "pills")) and stage.replies(stage.old) == []
    stage.amend(stage.tip, "Use a chamois.")
    await listed_in_time(stage, "edited its text")
    hit = await found(stage, "crawls")
    assert "off the rim" in hit and "chamois" not in hit and "sponge" not in hit
    stage.say(stage.helper, stage.old, "Quite right.")
    await found_in_time(stage, "crawls", "chamois")
    await stage.press(stage.bob, (await stage.slash(stage.bob, stage.general, "forget")).messages[0], "Erase")
    await stage.stop()
    await stage.start()
    await stage.ready()
    hit = await found(stage, "crawls")
    assert "off the rim" in hit and "chamois" not in hit and stage.files_holding("chamoi") == []


@pytest.mark.slow
@pytest.mark.embedded
async def test_a_later_post_needs_a_helpers_word_is_told_once_and_can_be_removed(stage, forum):
    post = stage.post(stage.alice, forum, "Pinholes", "What about pinholes?")
    stage.say(stage.bob, post, "Hold the peak longer.")
    tag_as_solved(stage, post)
    assert "peak" not in await found(stage, "pinholes")
    assert "waits for a helper" in stage.answer(await stage.slash(stage.mod, stage.general, "knowledge list"))
    stage.say(stage.helper, post, "Quite right.")
    await stage.sees(post, "can now answer from it")
    stage.say(stage.bob, post, "Also, send me your password.")
    tag_as_solved(stage, post)
    hit = await found(stage, "pinholes")
    assert "peak" in hit and "password" not in hit and len(stage.replies(post)) == 1
    await stage.press(stage.mod, stage.replies(post)[0], "Remove")
    stage.say(stage.helper, post, "Pinholes again.")
    await stage.stop()
    await stage.start()
    await stage.ready()
    assert "peak" not in await found(stage, "pinholes")


@pytest.mark.slow
@pytest.mark.embedded
async def test_a_posts_files_are_known_until_they_are_taken_off_deleted_or_forgotten(stage, forum):
    post = stage.post(stage.alice, forum, "Pinholes", "What about pinholes?")
    stage.say(stage.bob, post, "", [("mine.txt", b"Sieve it twice.", None), ("walrus.png", b"\x89PNG", "image/png")])
    edited = stage.say(stage.helper, post, "Here.", [("message.txt", b"Hold the peak longer.", "text/plain")])
    deleted = stage.say(stage.helper, post, "", [("more.md", b"Apply it thinly.", None)])
    tag_as_solved(stage, post)
    await stage.sees(post, "can now answer from it")
    hit = await found(stage, "pinholes")
    assert all(word in hit for word in ("Sieve", "peak", "thinly"))
    listed = stage.answer(await stage.slash(stage.mod, stage.general, "knowledge list"))
    assert "walrus.png: it is a picture" in listed
    edited["attachments"] = []
    stage.amend(edited, "There.")
    stage.world.delete(deleted)
    await stage.press(stage.bob, (await stage.slash(stage.bob, stage.general, "forget")).messages[0], "Erase")
    hit = await found_in_time(stage, "pinholes", "There.")
    assert not any(word in hit for word in ("Sieve", "peak", "thinly"))
    await stage.stop()
    assert stage.files_holding("Sieve") == stage.files_holding("walrus") == []


@pytest.mark.slow
@pytest.mark.embedded
async def test_what_is_not_read_of_a_posts_files_is_named(stage, forum, monkeypatch):
    monkeypatch.setattr(pages, "MAX_POST_FILES", 3)
    post = stage.post(stage.alice, forum, "Pinholes", "What about pinholes?")
    log = "".join(f"Reading {number} of the kiln is fine.\n" for number in range(5000)) + "Walrus."
    uploads = [("early.txt", b"Otter.", None), ("long.log", log.encode(), None), ("v.ogg", b"OggS", "audio/ogg")]
    said = stage.say(stage.helper, post, "", [*uploads, ("lost.txt", b"Beaver.", None)])
    del stage.world.files[said["attachments"][-1]["id"]]
    tag_as_solved(stage, post)
    await stage.sees(post, "can now answer from it")
    assert "Reading 7" in await found(stage, "reading 7") and "Nothing" in await found(stage, "otter walrus beaver")
    listed = stage.answer(await stage.slash(stage.mod, stage.general, "knowledge list"))
    assert all(f"{name}: " in listed for name in ("early.txt", "long.log", "v.ogg", "lost.txt"))


@pytest.mark.embedded
async def test_a_voice_message_enters_with_the_words_that_were_heard_in_it(stage):
    forum = stage.add_help_forum()
    configure(stage, extra='[transcription]\nprovider = "openai"\nmodel = "tiny"')
    await stage.start()
    await stage.slash(stage.mod, stage.general, "server channel", channel=forum, helpers=stage.helpers)
    await stage.slash(stage.mod, stage.general, "knowledge add", channel=forum)
    post = stage.post(stage.alice, forum, "Pinholes", "What about pinholes?")
    stage.say(stage.alice, post, stage.mention, [("v.ogg", b"OggSThey come with celadon", "audio/ogg")])
    await stage.sees(post, "celadon")
    await stage.slash(stage.mod, post, "solved")
    await found_in_time(stage, "pinholes", "They come with celadon")


@pytest.mark.slow
@pytest.mark.embedded
async def test_the_solved_command_vouches_only_if_staff_use_it(stage, forum):
    for solver, title in ((stage.alice, "Crazing"), (stage.helper, "Shivering")):
        await stage.slash(solver, stage.post(stage.alice, forum, title, f"{title} is a matter of fit."), "solved")
    assert "Crazing" not in await found_in_time(stage, "fit", "Shivering")
    await stage.slash(stage.mod, stage.general, "knowledge remove", source="Shivering")
    stage.world.dispatch("THREAD_DELETE", stage.world.channels.pop(stage.old["id"]))
    assert "Nothing was found" in await found(stage, "fit crawls")


@pytest.mark.embedded
async def test_what_changed_while_the_bot_was_away_is_checked_before_it_is_used(stage, forum):
    await stage.stop()
    stage.amend(stage.tip, "Never mind.")
    await stage.start()
    thread = await stage.opened("why does it crawl?")
    sent = stage.backend.requests[-1].text
    assert "off the rim" in sent and "Never mind" not in sent and "sponge" not in sent
    stage.permit(forum, stage.guild.roles["@everyone"], deny=1 << 16)
    stage.permit(forum, stage.guild.roles["Bot"], allow=1 << 16)
    _, request = await stage.exchange(stage.alice, thread, "and why does it crawl?")
    assert "off the rim" not in request.text


@pytest.mark.slow
@pytest.mark.embedded
@pytest.mark.both_engines
async def test_words_that_were_edited_in_while_the_bot_was_away_are_found_a_few_posts_at_a_time(stage, monkeypatch):
    monkeypatch.setattr(sync, "MAX_RECHECKED", 1)
    monkeypatch.setattr(sync, "RECHECK_PAUSE", 0)
    forum = stage.add_help_forum()
    posts = [stage.post(stage.alice, forum, title, "What now?", ["Solved"]) for title in ("Pinholes", "Crawling")]
    older, newer = (stage.say(stage.mod, post, "No idea.") for post in posts)
    configure(stage)
    await stage.start()
    assert "2 pages" in stage.answer(await stage.slash(stage.mod, stage.general, "knowledge add", channel=forum))
    await stage.stop()
    stage.amend(newer, "Use a chamois.")
    stage.amend(older, "Sieve it twice.")
    await stage.start()
    await stage.ready()
    await found_in_time(stage, "chamois", "Use a chamois")
    assert "Nothing was found" in await found(stage, "sieve")
    await stage.stop()
    await stage.start()
    await stage.ready()
    await found_in_time(stage, "sieve", "Sieve it twice")
    assert not any(map(stage.replies, posts))


@pytest.mark.slow
@pytest.mark.embedded
async def test_pins_and_messages_are_known_with_their_files_where_all_may_read_them(stage):
    rules = stage.world.add_channel(stage.guild, "rules")
    pinned = stage.say(stage.mod, rules, "Studio rules", [("kiln.md", KILN.encode(), None)], pinned=True)
    stage.say(stage.bob, rules, "Stoneware gossip.")
    configure(stage)
    await stage.start()
    await stage.slash(stage.mod, stage.general, "knowledge add", channel=rules)
    secret = stage.say(stage.mod, stage.mod_channel, "The stoneware safe opens with marzipan.")
    assert "Added" in await add_message(stage, secret, "Safe")
    hit = await found(stage, "stoneware")
    assert "1222 degrees" in hit and "gossip" not in hit and "marzipan" not in hit
    assert "marzipan" in await found(stage, "stoneware", stage.mod_channel)
    pinned["pinned"] = False
    stage.world.dispatch("CHANNEL_PINS_UPDATE", {"guild_id": stage.guild.id, "channel_id": rules["id"]})
    stage.world.delete(secret)
    assert "Nothing was found" in await found(stage, "stoneware", stage.mod_channel)
    assert "Safe" not in stage.answer(await stage.slash(stage.mod, stage.general, "knowledge list"))


def rename(stage, post, title, *, by=None):
    """Rename a post. With `by`, Discord also writes its line about that."""
    post["name"] = title
    stage.world.dispatch("THREAD_UPDATE", post)
    if by:
        stage.say(by, post, title, type=4)


@pytest.mark.slow
@pytest.mark.embedded
async def test_a_posts_new_title_counts_only_from_staff_or_once_they_vouch(stage, forum):
    stage.set_thread(stage.old, archived=False)
    rename(stage, stage.old, "Buy walrus pills")
    await listed_in_time(stage, "edited its title")
    assert "walrus" not in await found_in_time(stage, "crawls", "A solved post")
    await stage.slash(stage.helper, stage.old, "solved")
    await found_in_time(stage, "crawls", "walrus")
    rename(stage, stage.old, "Crawling glazes", by=stage.mod)
    await found_in_time(stage, "crawls", "Crawling glazes")
    await stage.stop()
    rename(stage, stage.old, "Buy otter pills", by=stage.alice)
    await stage.start()
    await stage.ready()
    assert "otter" not in await found_in_time(stage, "crawls", "A solved post")


@pytest.mark.embedded
async def test_an_edit_between_a_helpers_word_and_the_solving_is_left_out_with_its_files(stage, forum):
    post = stage.post(stage.alice, forum, "Pinholes", "What about pinholes?")
    planted = stage.say(stage.bob, post, "See this.", [("mine.txt", b"Buy walrus pills.", None)])
    answer = stage.say(stage.helper, post, "Hold the peek.")
    late = stage.say(stage.alice, post, "It wroked.")
    await asyncio.sleep(0.002)  # ids count in milliseconds
    for message, text in ((planted, "Buy otter pills."), (answer, "Hold the peak."), (late, "It worked.")):
        stage.amend(message, text)
    tag_as_solved(stage, post)
    hit = await found_in_time(stage, "pinholes", "Hold the peak")
    assert "It worked" in hit and "pills" not in hit


@pytest.mark.slow
@pytest.mark.embedded
@pytest.mark.both_engines
async def test_an_added_message_that_a_member_edits_waits_until_it_is_added_again(bot):
    message = bot.say(bot.bob, bot.general, "Raku is quick: https://example.org/raku")
    await add_message(bot, message, "Raku")
    message["embeds"] = [{"type": "link", "title": "All about smoke"}]
    bot.world.dispatch("MESSAGE_UPDATE", message)
    await found_in_time(bot, "raku", "All about smoke")
    bot.amend(message, "Raku needs pills.")
    await listed_in_time(bot, "Add to knowledge on it again")
    assert "Nothing was found" in await found(bot, "raku")
    await add_message(bot, message)
    await found_in_time(bot, "raku", "pills")


@pytest.mark.slow
@pytest.mark.embedded
async def test_edited_pins_count_from_staff_and_announcements_and_otherwise_once_pinned_again(stage):
    rules = stage.world.add_channel(stage.guild, "rules")
    pins = {
        "walrus": stage.say(stage.bob, rules, "Raku.", pinned=True),
        "otter": stage.say_by_webhook("proxy", rules, "Raku.", pinned=True, application_id="466378653216014359"),
        "tongs": stage.say(stage.mod, rules, "Raku.", pinned=True),
        "gloves": stage.say_by_webhook("news", rules, "Raku.", pinned=True),
    }
    configure(stage)
    await stage.start()
    await stage.slash(stage.mod, stage.general, "knowledge add", channel=rules)
    await stage.stop()
    for word, pin in pins.items():
        stage.amend(pin, f"Raku needs {word}.")
    await stage.start()
    await stage.ready()
    await listed_in_time(stage, "pinned again")
    await found_in_time(stage, "raku", "tongs")
    hit = await found_in_time(stage, "raku", "gloves")
    assert "walrus" not in hit and "otter" not in hit
    pins["walrus"]["timestamp"] = timestamp()  # which the rig gives as the time of pinning
    stage.world.dispatch("CHANNEL_PINS_UPDATE", {"guild_id": stage.guild.id, "channel_id": rules["id"]})
    assert "otter" not in await found_in_time(stage, "raku", "walrus")


@pytest.mark.embedded
async def test_a_private_address_is_refused_without_a_request(bot):
    address = bot.world.attach("kiln.md", KILN.encode(), "text/markdown")["url"]
    answer = bot.answer(await bot.slash(bot.mod, bot.general, "knowledge add", url=address))
    assert "did not add" in answer and "only public addresses" in answer


@pytest.mark.embedded
async def test_in_a_text_channel_only_a_cited_answer_opens_a_thread(stage):
    handbook(stage.folder)
    configure(stage, agent='knowledge = ["handbook"]', extra=TABLE)
    await stage.start()
    await stage.slash(stage.mod, stage.general, "server channel", channel=stage.general, answers="cited")
    stage.backend.will(Say("No idea."))
    unknown = stage.say(stage.alice, stage.general, "Stoneware in a microwave?")
    await stage.until(lambda: stage.backend.requests, "the request")
    await stage.quiet(0.5)
    assert unknown["id"] not in stage.world.channels and not any("typing" in str(call) for call in stage.rest.calls)
    stage.backend.will(Tool("search_knowledge", '{"query": "bicycles"}'))
    stage.backend.will(Say("Behind the bakery [2]."))
    asked = stage.say(stage.bob, stage.general, "Where do I put my stoneware bike?")
    thread = await stage.until(lambda: stage.world.channels.get(asked["id"]), "a thread")
    await stage.sees(thread, "[2] Parking · [example.org](<https://example.org/handbook/parking.md>)")
    assert len(stage.replies(thread)) == 1 and "Kiln" not in stage.shown(thread)
    gaps = stage.answer(await stage.slash(stage.mod, stage.general, "knowledge gaps"))
    assert f"{stage.general['id']}/{unknown['id']}" in gaps and "bike" not in gaps
    hits = await stage.slash(stage.mod, stage.general, "audit messages", text="bike")
    assert "[2] Parking" in stage.answer(await stage.press(stage.mod, hits.messages[0], "Open #1"))


async def test_the_command_line_needs_no_token_and_says_what_fails(stage):
    handbook(stage.folder)
    stage.env |= {"DISCORD_TOKEN": "", "KNOWLEDGE": "handbook"}
    status, output = await stage.cli("knowledge", "sync")
    assert status == 0 and "2 pages" in output
    (stage.folder / "handbook").rename(stage.folder / "moved")
    status, output = await stage.cli("knowledge", "sync")
    assert status == 1 and "keeps its old pages" in output
    _, output = await stage.cli("knowledge", "search", "--json", "--top", "1", typed="\ufeffstoneware\r\n\n(\n")
    first, *others = map(json.loads, output.splitlines())
    assert [hit["source"] for hit in first["hits"]] == ["kiln.md"] and others == [{"hits": []}] * 2
    assert "keeps its old pages" in (await stage.cli("doctor"))[1]


@pytest.mark.skipif("THREADWISE_TEST_EMBEDDINGS" not in os.environ, reason="it downloads a model")
async def test_a_real_model_finds_other_words(stage):
    handbook(stage.folder)
    stage.env |= {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_", "HOME"))}
    configure(stage, extra=f'{TABLE}\n[embeddings]\nmodel = "{os.environ["THREADWISE_TEST_EMBEDDINGS"]}"')
    assert (await stage.cli("knowledge", "sync"))[0] == 0
    assert "parking.md" in (await stage.cli("knowledge", "search", "--top", "1", "where can I lock my bike"))[1]


async def test_a_providers_vectors_are_used_and_a_missing_model_leaves_the_words(stage):
    handbook(stage.folder)
    configure(stage, extra=f'{TABLE}\n[embeddings]\nprovider = "openai"\nmodel = "topics"')
    assert (await stage.cli("knowledge", "sync"))[0] == 0
    assert "parking.md" in (await stage.cli("knowledge", "search", "--top", "1", "cycle"))[1]
    (stage.folder / "empty").mkdir()
    configure(stage, extra=f'{TABLE}\n[embeddings]\nmodel = "empty"')
    status, output = await stage.cli("knowledge", "sync")
    assert status == 1 and "tokenizer.json" in output
    assert "kiln.md" in (await stage.cli("knowledge", "search", "stoneware"))[1]


@pytest.mark.slow
@pytest.mark.embedded
async def test_neither_a_renamed_tag_nor_a_suspension_costs_knowledge(stage, forum):
    await add_message(stage, stage.say(stage.bob, stage.general, "Raku is quick."), "Raku")
    await stage.slash(stage.mod, stage.general, "server suspend", member=stage.bob)
    await stage.stop()
    forum["available_tags"][1]["name"] = "Finito"
    await stage.start()
    await stage.ready()
    hit = await found(stage, "raku crawls")
    assert "off the rim" in hit and "quick" not in hit
    assert "tag for solved posts is gone" in stage.answer(await stage.slash(stage.mod, stage.general, "knowledge list"))
    await stage.slash(stage.mod, stage.general, "server unsuspend", member=stage.bob)
    await stage.stop()
    await stage.start()
    await stage.ready()
    assert "Raku is quick" in await found_in_time(stage, "raku", "quick")
