"""Drafts in Discord: no sign for members, the buttons in the log and the queue, and the time while the bot is away."""

import pytest

from rig.config import configure
from rig.permissions import May
from rig.script import Say, Tool
from rig.stage import button_of
from rig.world import visible_text

pytestmark = [pytest.mark.embedded, pytest.mark.slow]

DRAFT = "Try a restart."


@pytest.fixture
async def desk(stage):
    stage.rest.limits.routes |= {"create_message": (50, 1), "edit_message": (50, 1)}
    stage.forum = stage.add_help_forum()
    stage.desk = stage.world.add_channel(stage.guild, "desk", only=("mods", "helpers"))
    configure(stage, agent='tools = ["calculator"]')
    await stage.start()
    await stage.slash(stage.mod, stage.general, "server log", channel=stage.desk)
    await review(stage, stage.forum, helpers=stage.helpers)
    return stage


async def review(stage, channel, **options):
    await stage.slash(
        stage.mod, stage.general, "server channel", channel=channel, answers="everything", review=True, **options
    )


async def drafted(stage, text=DRAFT, channel=None):
    """Returns a new post's thread, or a message in the channel, with the entry of its draft."""
    stage.backend.will(Say(text))
    asked = (
        stage.say(stage.alice, channel, "It jams.")
        if channel
        else stage.post(stage.alice, stage.forum, "Printer", "It jams.")
    )
    await stage.settled()
    return asked, await stage.button(stage.desk, "Send")


async def test_members_see_nothing_until_a_helper_sends_it_which_is_no_handover(desk):
    since = len(desk.rest.calls)
    desk.backend.will(Tool("calculator", '{"expression": "6007*7"}'))
    thread, entry = await drafted(desk)
    assert desk.replies(thread) == [] and "typing" not in {route for _, route, _ in desk.rest.calls[since:]}
    assert DRAFT not in desk.answer(await desk.slash(desk.alice, thread, "export"))
    assert all(
        words in visible_text(entry) for words in ("It jams.", "6007*7", DRAFT, f"{thread['id']}/{thread['id']}")
    )
    await desk.press(desk.helper, entry, "Send")
    await desk.press(desk.alice, await desk.button(thread, "Solved"), "Solved")
    await desk.until(lambda: f"Sent by <@{desk.helper['id']}>" in visible_text(entry), "the entry to follow")
    assert DRAFT in desk.shown(thread) and desk.card(thread, "42049") and not button_of(entry, "Send")
    stats = desk.answer(await desk.slash(desk.mod, desk.general, "audit stats"))
    assert "Solved by the agent alone: 1" in stats and "Sent unchanged: 1" in stats


@pytest.mark.parametrize("replies", ["thread", "channel"])
async def test_in_a_text_channel_nothing_is_opened_before_it_is_sent_and_a_reply_makes_it_lapse(desk, replies):
    await review(desk, desk.general, replies=replies)
    question, entry = await drafted(desk, "Too late.", desk.general)
    assert f"{desk.general['id']}/{question['id']}" in visible_text(entry)
    reference = {"message_id": question["id"], "channel_id": desk.general["id"]}
    desk.say(desk.mod, desk.general, "Use oil.", type=19, message_reference=reference, referenced_message=question)
    await desk.until(lambda: "a person has answered" in visible_text(entry), "the draft to lapse")
    question, entry = await drafted(desk, channel=desk.general)
    await desk.stop()
    await desk.start()
    await desk.settled()
    assert question["id"] not in desk.world.channels and desk.replies(desk.general) == []
    await desk.press(desk.mod, entry, "Send")
    await desk.settled()
    assert DRAFT in desk.shown(desk.general if replies == "channel" else desk.world.channels[question["id"]])


async def test_an_edit_made_while_the_bot_was_away_is_found_and_the_helpers_words_are_not_lost(desk):
    thread, entry = await drafted(desk)
    opened = await desk.press(desk.helper, entry, "Edit")
    await desk.stop()
    desk.amend(desk.world.message(thread["id"], thread["id"]), "It is on fire.")
    await desk.start()
    answer = await desk.submit(desk.helper, opened, "Clean the rollers.")
    await desk.settled()
    assert "lapsed" in desk.answer(answer) and "Clean the rollers." in desk.answer(answer)
    assert desk.replies(thread) == []


async def test_a_helpers_answer_is_found_however_long_the_bot_was_away(desk):
    thread, entry = await drafted(desk)
    await desk.stop()
    desk.say(desk.helper, thread, "Use the lower tray.")
    desk.env = {"CATCH_UP_MINUTES": "0"}
    await desk.start()
    await desk.until(lambda: "a person has answered" in visible_text(entry), "the draft to lapse")


async def test_a_draft_that_is_too_long_for_a_form_is_never_cut(desk):
    thread, entry = await drafted(desk, "word " * 1000 + "The end.")
    assert "a form takes only 4,000" in desk.answer(await desk.press(desk.helper, entry, "Edit"))
    assert "The end." in desk.answer(await desk.press(desk.helper, entry, "Details"))
    await desk.press(desk.helper, entry, "Send")
    await desk.sees(thread, "The end.")


async def test_the_queue_edits_and_discards_drafts_that_the_log_may_not_quote(desk):
    desk.permit(desk.forum, desk.guild.roles["@everyone"], deny=May.VIEW)
    for reader in (desk.alice, desk.guild.roles["mods"], desk.world.bot):
        desk.permit(desk.forum, reader, allow=May.VIEW)
    first, entry = await drafted(desk)
    second, _ = await drafted(desk, "Kick it.")
    assert DRAFT not in desk.shown(desk.desk) + desk.answer(await desk.press(desk.helper, entry, "Details"))
    (page,) = (await desk.slash(desk.mod, desk.general, "audit review", kind="draft")).messages
    await desk.submit(desk.mod, await desk.press(desk.mod, page, "Edit"), "Clean the rollers.")
    assert "Kick it." in visible_text(page)
    await desk.press(desk.mod, page, "Discard")
    await desk.settled()
    assert "Clean the rollers." in desk.shown(first) and desk.replies(second) == []
    assert "Nothing is left" in page["content"]
    await desk.until(lambda: not desk.with_button(desk.desk, "Send"), "the log to follow")


async def test_once_the_log_channel_is_deleted_only_a_mention_is_answered(desk):
    desk.world.dispatch("CHANNEL_DELETE", desk.world.channels.pop(desk.desk["id"]))
    thread = desk.post(desk.alice, desk.forum, "Printer", "It jams.")
    await desk.quiet()  # the log keeps trying, so the bot never settles
    assert desk.backend.requests == [] and desk.replies(thread) == []
    assert "no log channel" in desk.answer(await desk.slash(desk.mod, desk.general, "server check", channel=desk.forum))
    _, request = await desk.exchange(desk.alice, thread, f"{desk.mention} well?")
    assert "It jams." in request.text
