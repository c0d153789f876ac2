"""These tests show what a search makes of a forum's solved posts, their titles and their server's language."""

import pytest

from bot.features.knowledge import retriever
from rig.config import configure
from rig.script import Say

pytestmark = [pytest.mark.embedded, pytest.mark.slow]

QUESTION = "My glaze crawls off the rim of every mug. " + "I have tried a thinner coat and a slower start. " * 25


@pytest.fixture(autouse=True)
def patience_for_a_slow_machine(monkeypatch):
    monkeypatch.setattr(retriever, "PATIENCE", 20)


async def learn(stage, forum):
    configure(stage)
    await stage.start()
    await stage.slash(
        stage.mod, stage.general, "server channel", channel=forum, helpers=stage.helpers, answers="everything"
    )
    await stage.slash(stage.mod, stage.general, "knowledge add", channel=forum)
    await stage.settled()


async def first_request(stage, forum, title, text):
    stage.backend.will(Say("Let me see."))
    await stage.sees(stage.post(stage.bob, forum, title, text), "Let me see.")
    return stage.backend.requests[-1].text


@pytest.mark.both_engines
async def test_a_post_comes_with_its_fix_wherever_that_stands(stage):
    forum = stage.add_help_forum()
    post = stage.post(stage.alice, forum, "Help needed", QUESTION, ["Solved"])
    stage.say(stage.helper, post, "Wipe your bisque using some damp sponge.")
    for number in range(4):
        stage.say(stage.bob, post, f"Story {number}: " + "our cat sleeps beside that oven. " * 25)
    own = stage.post(stage.alice, forum, "Another", QUESTION.replace("mug", "bowl"), ["Solved"])
    stage.say(stage.alice, own, "Found it: the bucket needed bentonite.")
    await learn(stage, forum)
    given = await first_request(stage, forum, "Crawling glaze", "Why?")
    assert "damp sponge" in given and "bentonite" in given and "Story 1" not in given


async def test_posts_without_an_answer_come_after_any_that_has_one(stage):
    forum = stage.add_help_forum()
    stage.post(stage.helper, forum, "Guide", "Dusty bisque makes a glaze pull back.", ["Solved"])
    for number in range(7):
        post = stage.post(stage.alice, forum, "Glaze crawls", f"My glaze crawls, take {number}", ["Solved"])
        stage.say(stage.bob, post, "Same problem here!")
        stage.say(stage.bob, post, "Which clay do you use?")
        stage.say(stage.alice, post, "Thanks, that worked")
    await learn(stage, forum)
    found = stage.answer(await stage.slash(stage.mod, stage.general, "knowledge search", text="my glaze crawls"))
    assert "[1] Guide" in found and "take" in found


async def test_a_servers_sources_are_stemmed_in_its_locale(stage):
    stage.guild.locale = "de"
    forum = stage.add_help_forum()
    stage.post(stage.helper, forum, "Lager", "Die Häuser stehen am Fluss.", ["Solved"])
    await learn(stage, forum)
    assert "am Fluss" in await first_request(stage, forum, "Frage", "Wo ist das Haus?")
    assert "by meaning is off" in stage.answer(await stage.slash(stage.mod, stage.general, "knowledge list"))
