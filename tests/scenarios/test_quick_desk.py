"""Routine calls in the log, and the queue's buttons for clearing them, filtering and going back."""

import json

import pytest

from bot.discord_ui.render.posts import Button
from bot.discord_ui.render.queue import Spot
from bot.domain.phrases import Phrase
from bot.features.reading import ReadingFeature
from rig.config import configure
from rig.script import Say, Tool
from rig.stage import button_of
from rig.world import embed_text, visible_text

pytestmark = [pytest.mark.embedded, pytest.mark.slow]


@pytest.fixture
async def desk(stage):
    configure(stage, agent='tools = ["calculator"]')
    stage.rest.limits.routes |= {"create_message": (50, 1), "edit_message": (50, 1)}
    await stage.start()
    await stage.slash(stage.mod, stage.general, "server log", channel=stage.mod_channel)
    return stage


async def sums(stage, *expressions):
    stage.backend.will(*(Tool("calculator", json.dumps({"expression": own})) for own in expressions))
    stage.backend.will(Say("Done."))
    thread = await stage.opened("some sums")
    await stage.settled()
    return thread


async def test_a_routine_call_is_short_in_the_log_until_it_is_flagged(desk):
    thread = await sums(desk, "6007+7", "quokka(7)")
    entry = desk.card(desk.mod_channel, "6007+7")
    title, query, result, member = embed_text(entry["embeds"][0]).splitlines()
    assert "calculator" in title and "6007+7" in query and "6014" in result
    assert desk.alice["id"] in member and thread["id"] in member and len(entry["components"]) == 1
    assert desk.card(desk.mod_channel, "quokka(7)", "some sums")
    await desk.submit(desk.mod, await desk.press(desk.mod, entry, "Flag"), "odd")
    await desk.until(lambda: desk.card(desk.mod_channel, "6007+7", "some sums", "odd"), "the full form")


async def test_one_click_clears_the_routine_calls_and_back_shows_what_was_dealt_with(desk):
    await sums(desk, "1+1", "2+2", "quokka(7)")
    (page,) = (await desk.slash(desk.mod, desk.general, "audit review")).messages
    assert "3 left" in page["content"] and not button_of(page, "Back")
    await desk.press(desk.mod, page, "Clear routine calls")
    assert "1 left" in page["content"] and "quokka(7)" in visible_text(page) and not button_of(page, "Clear")
    await desk.press(desk.mod, page, "Hide")
    assert "Nothing is left" in page["content"]
    await desk.press(desk.mod, page, "Back")
    assert "quokka(7)" in visible_text(page) and button_of(page, "Next") and not button_of(page, "Mark reviewed")
    await desk.press(desk.mod, page, "Unhide")
    assert "shown again" in page["content"]


async def test_a_filter_outlives_a_restart_and_details_shows_what_came_before(desk):
    thread = await sums(desk, "1+1", "quokka(1)")
    desk.backend.will(Tool("calculator", '{"expression": "quokka(2)"}'))
    await desk.exchange(desk.alice, thread, "and another")
    await desk.settled()
    (page,) = (await desk.slash(desk.mod, desk.general, "audit review", kind="failed")).messages
    await desk.stop()
    await desk.start()
    await desk.press(desk.mod, page, "Mark reviewed")
    details = desk.answer(await desk.press(desk.mod, page, "Details"))
    assert "quokka(2)" in details and "Asked: some sums" in details
    assert "some sums" not in desk.answer(await desk.press(desk.bob, desk.card(thread, "quokka(2)"), "Details"))
    await desk.press(desk.mod, page, "Mark reviewed")
    assert "Nothing is left" in page["content"] and "failed" in page["content"]


async def test_a_feature_can_put_a_button_on_an_item(desk, monkeypatch):
    def queue_buttons(feature, item, target):
        return [Button(Phrase("Mine"), "mine", target)]

    monkeypatch.setattr(ReadingFeature, "queue_buttons", queue_buttons)
    await sums(desk, "quokka(7)")
    (page,) = (await desk.slash(desk.mod, desk.general, "audit review", kind="failed")).messages
    spot = Spot.parse(button_of(page, "Mine")["custom_id"].removeprefix("mine:"))
    assert button_of(page, "Details")["custom_id"] == f"inspect:{spot.subject_id}" and spot.kind == "failed"
