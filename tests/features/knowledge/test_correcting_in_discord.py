"""These scenarios show how staff correct an answer in Discord, and what members see of it."""

import asyncio

import pytest

from bot.features.knowledge.corrections.service import Corrections
from bot.features.knowledge.discord_ui import correcting
from bot.features.knowledge.discord_ui.correction_posts import CorrectionPosts
from rig.config import configure
from rig.script import Say
from rig.stage import button_of
from rig.world import visible_text

pytestmark = [pytest.mark.embedded, pytest.mark.slow]

QUESTION = "how hot do I fire stoneware?"
RIGHT = "It needs **1240** degrees, @everyone."
MARK = "Staff have corrected"


@pytest.fixture
async def post(stage):
    """A post in a help forum, with a wrong answer."""
    stage.forum = stage.add_help_forum()
    configure(stage)
    await stage.start()
    await run(stage, "server channel", channel=stage.forum, answers="everything", helpers=stage.helpers)
    stage.backend.will(Say("About 900 degrees."))
    post = stage.post(stage.alice, stage.forum, "Stoneware", QUESTION)
    stage.wrong = await stage.button(post, "Solved")
    return post


async def run(stage, command, **options):
    return stage.answer(await stage.slash(stage.mod, stage.general, command, **options))


async def correct(stage, user, answer=RIGHT):
    opened = await stage.on_message(user, "Correct answer", stage.wrong)
    return stage.answer(await stage.submit(user, opened, answer, QUESTION))


async def test_a_helper_corrects_a_reply_and_can_withdraw_that(stage, post):
    assert "Only moderators" in stage.answer(await stage.on_message(stage.alice, "Correct answer", stage.wrong))
    assert "is posted" in await correct(stage, stage.helper)
    await stage.sees(post, MARK)
    wrong, right = stage.replies(post)
    assert "About 900" in wrong["content"] and button_of(wrong, "Solved")
    assert RIGHT in right["content"] and stage.helper["id"] in right["content"] and stage.world.pings == []
    assert f"{right['id']}>" in await run(stage, "knowledge list")
    assert "corrected an answer" in await run(stage, "audit changes")
    assert "Only moderators" in stage.answer(await stage.press(stage.alice, right, "Withdraw"))
    await stage.press(stage.helper, right, "Withdraw")
    await stage.until(lambda: "1240" not in (shown := stage.shown(post)) and MARK not in shown, "it to be undone")
    assert "no knowledge" in await run(stage, "knowledge list")


@pytest.mark.parametrize("command", ["knowledge list", "knowledge remove"])
async def test_the_corrections_are_offered_in_the_callers_language(stage, post, command):
    await correct(stage, stage.mod)
    stage.mod["locale"] = "de"
    typing = await stage.slash(stage.mod, stage.general, command, focus="source", source="Korr")
    offered = typing.callback["data"]["choices"]
    assert [choice["name"] for choice in offered] == [f"die Korrekturen in #{stage.forum['name']}"]
    assert f"<#{stage.forum['id']}>" in await run(stage, command, source=offered[0]["value"])


async def test_the_queue_corrects_an_item_and_moves_on(stage, post):
    await stage.submit(stage.bob, await stage.on_message(stage.bob, "Report", stage.wrong), "wrong")
    (page,) = (await stage.slash(stage.mod, stage.general, "audit review")).messages
    await stage.submit(stage.mod, await stage.press(stage.mod, page, "Correct"), RIGHT, QUESTION)
    await stage.until(lambda: "Nothing is left" in visible_text(page), "the end of the queue")
    await stage.press(stage.mod, page, "Back")
    assert "Corrected" in visible_text(page) and RIGHT in stage.shown(post)


async def test_a_link_removes_a_correction_from_the_knowledge_and_its_deletion_from_the_thread(stage, post):
    await correct(stage, stage.mod)
    right = await stage.button(post, "Withdraw")
    await run(
        stage, "knowledge remove", source=f"https://discord.com/channels/{stage.guild.id}/{post['id']}/{right['id']}"
    )
    assert "no knowledge" in await run(stage, "knowledge list")
    assert "1240" in (await stage.exchange(stage.alice, post, "really?"))[1].text
    stage.world.delete(right)
    await stage.settled()
    assert "1240" not in (await stage.exchange(stage.alice, post, "sure?"))[1].text


async def test_a_mark_fits_into_a_full_post_and_a_correction_is_not_the_agents_success(stage, post):
    stage.backend.will(Say("word " * 375))
    stage.say(stage.alice, post, "more")
    stage.wrong = await stage.until(lambda: stage.replies(post)[1:] and stage.replies(post)[1], "the second answer")
    await stage.settled()
    await correct(stage, stage.mod)
    await stage.sees(post, MARK)
    assert stage.shown(post).count("word") == 375
    await stage.slash(stage.alice, post, "solved")
    assert "agent alone: 0" in await run(stage, "audit stats")


@pytest.mark.parametrize("has_arrived", [False, True])
async def test_a_correction_whose_post_a_stop_cut_short_is_shown_once(stage, post, monkeypatch, has_arrived):
    async def never(*arguments):
        await asyncio.Event().wait()

    with monkeypatch.context() as stuck:
        stuck.setattr(correcting, "_POSTING_SECONDS", 0)
        stuck.setattr(*((Corrections, "note_post") if has_arrived else (CorrectionPosts, "_send")), never)
        assert "as soon as" in await correct(stage, stage.mod)
        await stage.sees(post, "1240" if has_arrived else MARK)
        await stage.stop()
    await stage.start()
    await stage.ready()
    right = await stage.button(post, "Withdraw")
    await stage.settled()
    assert stage.shown(post).count("1240") == 1 and right["id"] in await run(stage, "knowledge list")


async def test_words_that_were_taken_back_while_the_bot_was_away_reach_no_other_thread(stage, post):
    await correct(stage, stage.helper, "Fire stoneware as hot as 1240 degrees.")
    await stage.sees(post, MARK)
    await stage.stop()
    stage.amend(stage.world.messages[post["id"]][post["id"]], "stoneware?")
    await stage.start()
    await stage.sees(stage.post(stage.bob, stage.forum, "Stoneware", "fire stoneware how hot?"), "Fine.")
    assert "1240" in stage.backend.requests[-1].text and "how hot do I" not in stage.backend.requests[-1].text
