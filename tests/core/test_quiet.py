"""`/quiet`, and messages without words."""

import pytest

from bot.domain.errors import Refusal
from bot.domain.history import Handover
from bot.domain.places import Addressee, Intent
from harness.in_process import ALICE, BOB, MOD


async def test_a_quiet_thread_keeps_everything_and_answers_only_mentions_across_a_restart(chat):
    chat.start()
    await chat.ask("we plan a raid")
    await chat.core.controls.quiet(ALICE, chat.place)
    await chat.restart()
    await chat.send("at Ashfall?", by=BOB)
    await chat.send("yes", to=Addressee.BOTS_MESSAGE)
    assert len(await chat.turns()) == 1
    await chat.send("sum up", to=Addressee.BOT)
    assert len(await chat.turns()) == 2 and "at Ashfall?" in chat.model.read()
    assert await chat.core.controls.end_quiet(MOD, chat.place)
    await chat.send("what to bring?", by=BOB)
    assert len(await chat.turns()) == 3


async def test_quiet_lets_the_running_reply_finish_and_drops_the_questions_behind_it(chat):
    chat.start()
    release = chat.model.hold()
    await chat.send("first")
    await chat.send("second", by=BOB)
    await chat.core.controls.quiet(MOD, chat.place)
    release.set()
    assert [turn.text for turn in await chat.turns()] == ["Fine."]


async def test_a_bystander_can_neither_quiet_nor_resume(chat):
    chat.start()
    await chat.ask()
    with pytest.raises(Refusal, match="Only the member"):
        await chat.core.controls.quiet(BOB, chat.place)
    await chat.core.controls.quiet(ALICE, chat.place)
    with pytest.raises(Refusal, match="Only the member"):
        await chat.core.controls.end_quiet(BOB, chat.place)
    assert (await chat.stored()).handover is Handover.QUIET


async def test_quiet_is_no_way_around_a_handover(chat):
    chat.start()
    await chat.set_channel(helpers=9)
    await chat.ask()
    await chat.core.helpdesk.hand_over(ALICE, chat.place)
    with pytest.raises(Refusal, match="already"):
        await chat.core.controls.quiet(ALICE, chat.place)
    assert not await chat.core.controls.end_quiet(ALICE, chat.place)


@pytest.mark.both_engines
async def test_an_emoji_is_a_question_only_from_a_member_who_is_alone_with_the_agent(chat):
    async def intent_of(actor):
        return await chat.core.conversations.classify_wordless(chat.place, actor.member.id, Intent.QUESTION)

    chat.start()
    await chat.ask()
    assert (await intent_of(ALICE), await intent_of(BOB)) == (Intent.QUESTION, Intent.CONTEXT)
    await chat.ask(by=BOB)
    assert await intent_of(ALICE) is Intent.CONTEXT
