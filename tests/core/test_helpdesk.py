"""Handing a thread over to people, and what is recorded of it."""

from dataclasses import replace

import pytest

from bot.domain.audit import Visibility
from bot.domain.calls import CallState
from bot.domain.channels import Answers
from bot.domain.errors import Refusal
from bot.domain.members import Member
from bot.domain.places import Addressee
from bot.domain.prompts import CallDelta
from bot.domain.rules import Actor, Rule
from bot.domain.turns import TurnState
from bot.store import cases, notices, turns
from harness.in_process import ALICE, BOB, CHANNEL, GUILD, MANAGER, MOD, new_post, until, viewing
from rig.script import Refuse, Say

HELPERS = 9
HELPER = Actor(Member(6, "harper", frozenset({HELPERS})), GUILD, (CHANNEL,))


@pytest.fixture
async def desk(chat):
    chat.start()
    await chat.set_channel(answers=Answers.EVERYTHING, helpers=HELPERS)
    await answered_post(chat)
    return chat


async def answered_post(chat, by=ALICE):
    await chat.open_post("It jams.", by=by)
    await chat.answer()
    await chat.db.write(cases.note_answer, await chat.db.read(turns.latest, chat.place.id), buttons_on=0)


async def pings(chat):
    return len(await chat.db.read(notices.due))


@pytest.mark.both_engines
async def test_after_a_handover_only_mentions_are_answered_until_it_is_resumed(desk):
    await desk.core.helpdesk.hand_over(ALICE, desk.place)
    with pytest.raises(Refusal, match="already"):
        await desk.core.helpdesk.hand_over(MOD, desk.place)
    await desk.restart()
    await desk.send("It is blue.")
    await desk.send("No.", to=Addressee.BOTS_MESSAGE)
    with pytest.raises(Refusal, match="stepped back"):
        await desk.core.controls.retry(ALICE, desk.place)
    assert len(await desk.turns()) == 1 and await pings(desk) == 1

    await desk.send("Sum up.", to=Addressee.BOT)
    await desk.answer()
    await desk.core.controls.retry(ALICE, desk.place)
    assert len(await desk.turns()) == 2 and desk.model.read() == ["It jams.", "It is blue.", "No.", "Sum up."]
    await desk.core.helpdesk.resume(HELPER, desk.place)
    await desk.send("More.")
    assert len(await desk.turns()) == 3


async def test_a_helpers_word_drops_the_waiting_questions_but_for_mentions(desk):
    await desk.core.servers.set_access(MANAGER, False, {}, role_id=HELPERS)
    release = desk.model.hold()
    await desk.send("one")
    await until(lambda: desk.model.prompts[1:])
    await desk.send("two")
    await desk.send("three", by=BOB, to=Addressee.BOT)
    with pytest.raises(Refusal, match="your roles"):
        await desk.send("Let me look.", by=HELPER)
    release.set()
    assert [turn.asker.name for turn in await desk.turns()] == ["alice", "alice", "bob"] and not await pings(desk)


async def test_a_helpers_own_thread_and_a_late_message_are_no_takeover(desk):
    await desk.core.helpdesk.hand_over(ALICE, desk.place)
    before = desk.message("early")
    await desk.core.helpdesk.resume(ALICE, desk.place)
    await desk.core.helpdesk.note_message(HELPER, desk.place, before.id)
    assert not (await desk.stored()).handover
    await answered_post(desk, by=HELPER)
    await desk.send("And then?", by=HELPER)
    assert len(await desk.turns()) == 2


@pytest.mark.parametrize("action", ["solve", "hand_over", "resume"])
async def test_a_bystander_cannot_steer_a_thread(desk, action):
    with pytest.raises(Refusal, match="Only the member who started"):
        await getattr(desk.core.helpdesk, action)(BOB, desk.place)


async def test_a_thread_that_the_agent_never_answered_can_be_handed_over(desk):
    place = replace(new_post(BOB), just_opened=False)
    await desk.core.helpdesk.hand_over(BOB, place)
    await desk.send("hello", by=BOB, to=Addressee.BOT, place=place)
    (turn,) = await desk.turns(place)
    assert await pings(desk) == 1 and turn.agent == "agent" and not turn.remarks


async def test_a_member_causes_three_pings_an_hour_by_button_or_through_the_agent(desk):
    for _ in range(3):
        await desk.core.helpdesk.hand_over(ALICE, desk.place)
        await desk.core.helpdesk.resume(ALICE, desk.place)
    await desk.restart()
    desk.model.will(CallDelta("k", "hand_over", '{"reason": "Stuck."}'))
    (call,) = (await desk.ask()).calls
    assert call.state is CallState.FAILED and "3 times an hour" in call.result
    assert await pings(desk) == 3 and not (await desk.stored()).handover


async def test_the_tool_is_offered_only_where_there_are_helpers_and_it_is_not_denied(desk):
    await desk.core.servers.set_tool_rule(MOD, "hand_over", Rule.DENY)
    await desk.ask()
    await desk.core.servers.set_tool_rule(MOD, "hand_over", Rule.ALLOW)
    await desk.core.channels.forget(GUILD, CHANNEL)
    await desk.ask()
    assert [[tool.name for tool in prompt.tools] for prompt in desk.model.prompts] == [["hand_over"], [], []]


async def test_a_model_that_takes_no_tools_answers_without_them_and_is_not_offered_them_again(chat):
    chat.start("openai")
    refusal = Refuse(400, "registry.ollama.ai/library/gemma does not support tools")
    chat.backend.otherwise = lambda request: [refusal if request.body.get("tools") else Say("Fine.")]
    await chat.set_channel(helpers=HELPERS)
    assert (await chat.ask()).state is TurnState.DONE
    asked = len(chat.backend.requests)
    assert (await chat.ask()).state is TurnState.DONE and len(chat.backend.requests) == asked + 1


@pytest.mark.both_engines
async def test_each_question_is_counted_once_and_outlives_its_thread(desk):
    helpdesk = desk.core.helpdesk
    assert await helpdesk.solve(ALICE, desk.place) and not await helpdesk.solve(ALICE, desk.place)
    await desk.send("Well done.", by=HELPER)
    await helpdesk.note_tag(desk.place.id, tagged=False)
    await desk.core.eraser.delete_place(GUILD, desk.place.id)

    await answered_post(desk)
    await helpdesk.hand_over(ALICE, desk.place)
    await desk.send("On it.", by=HELPER)
    await helpdesk.note_tag(desk.place.id, tagged=True)

    await answered_post(desk)
    await helpdesk.note_tag(desk.place.id, tagged=True)
    await helpdesk.note_tag(desk.place.id, tagged=False)

    (found,) = await helpdesk.outcomes(viewing(MOD).visibility, 0)
    counts = (found.questions, found.solved_by_agent, found.handed_over, found.solved_after_handover, found.still_open)
    assert counts == (3, 1, 1, 1, 1) and found.median_wait is not None
    assert await helpdesk.outcomes(Visibility(GUILD, 3, frozenset()), 0) == []
