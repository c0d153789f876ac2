"""Exchanges, reports, watching and the review queue."""

from dataclasses import replace

import pytest

from bot.core.services.history import Edit
from bot.domain.audit import ResultPage, Selection, Viewer, Visibility
from bot.domain.errors import Refusal
from bot.domain.members import Member
from bot.domain.prompts import CallDelta, TextDelta
from bot.domain.records import Action
from bot.domain.turns import Turn
from bot.store.moderation import log_entries, records
from harness.in_process import ALICE, BOB, GUILD, MANAGER, MOD, OWNER, viewing
from rig.backend import API_KEY

PEER = replace(MOD, member=Member(6, "pat"))


@pytest.fixture
def desk(chat):
    chat.start(tools=("calculator",))
    return chat


async def answer(chat, question, reply="Fine.", by=ALICE):
    chat.model.will(TextDelta(reply))
    return await chat.ask(question, by=by)


async def calculate(chat, *expressions, by=ALICE):
    chat.model.will(*(CallDelta(f"k{n}", "calculator", f'{{"expression": "{e}"}}') for n, e in enumerate(expressions)))
    return [call.id for call in (await chat.ask("sums", by=by)).calls]


async def said(chat, text="", **filters):
    found = await chat.core.audit.exchanges(viewing(MOD).visibility, Selection(text, **filters), ResultPage(99))
    return [(record.question, record.reply) for record in found]


async def the_queue(chat, by=MOD):
    seen = []
    position = await chat.core.review_queue.begin(viewing(by))
    while position.item:
        seen.append(position.item.id)
        position = await chat.core.review_queue.skip(viewing(by), position.item.id)
    return seen


def edited(message, text):
    return Edit(message.id, GUILD, message.author, text, (), by_author=True)


@pytest.mark.both_engines
async def test_questions_and_replies_are_found_by_words_beginnings_and_in_any_script(desk):
    exchanges = [("about Herons", "They wade."), ("東京の天気は", "晴れです"), ("서울에서 만나요", "Café à côté")]
    for question, reply in exchanges:
        await answer(desk, question, reply)
    for text, index in {"HERON": 0, "wa abo": 0, "天気": 1, "晴れ": 1, "서울": 2, "cafe": 2}.items():
        assert await said(desk, text) == [exchanges[index]], text
    for text in ("erons", "h", "天晴", 'x" OR "about', "a:* | b", "tags: g"):
        assert await said(desk, text) == [], text
    assert await said(desk, member_id=BOB.member.id) == []


@pytest.mark.both_engines
async def test_a_record_follows_edits_deletions_retries_and_the_end_of_its_thread(desk):
    desk.model.will(CallDelta("key", "calculator", '{"expression": "1+1"}'))
    question = await desk.send(f"first {API_KEY}")
    (call,) = (await desk.answer()).calls
    record = await desk.core.moderation.open(viewing(MOD), call.id)
    assert (record.question, record.reply) == ("first rig•••••", "Fine.")
    await desk.core.controls.retry(ALICE, desk.place)
    await desk.answer()
    await desk.core.history.edit(edited(question, "second"))
    assert await said(desk) == [("second", "Fine."), ("second", "")] and await said(desk, "first") == []
    assert (await desk.core.moderation.open(viewing(MOD), call.id)).edited
    await desk.core.eraser.delete_message(question.id)
    assert await said(desk, "second") == []
    await desk.core.eraser.delete_place(GUILD, desk.place.id)
    assert await said(desk) == [] and (await desk.core.moderation.open(viewing(MOD), call.id)).reply == ""


@pytest.mark.both_engines
async def test_a_watched_text_is_found_in_a_question_a_reply_a_query_and_an_edit(desk):
    await desk.core.servers.set_watched(MOD, " Free  Nitro ", watched=True)
    await desk.core.servers.set_watched(MOD, "4417", watched=True)
    await desk.core.servers.set_watched(MOD, ".*", watched=True)
    asked = await answer(desk, "FREE\nnitro?")
    replied = await answer(desk, "an advert", "Get ｆｒｅｅ nitro")
    (call_id,) = await calculate(desk, "4417+1")
    called = await desk.answer()
    harmless = await desk.send("hello")
    later = await desk.answer()
    assert await the_queue(desk) == [asked.id, replied.id, called.id, call_id]
    await desk.core.history.edit(edited(harmless, "free nitro"))
    await desk.core.eraser.delete_message(harmless.id)
    assert later.id in await the_queue(desk), "deleting it is no way out"
    await desk.core.servers.set_watched(MOD, "free NITRO", watched=False)
    assert (await answer(desk, "free nitro")).id not in await the_queue(desk)


@pytest.mark.both_engines
async def test_the_queue_is_in_order_and_passes_over_nothing_that_comes_up_meanwhile(desk):
    queue = desk.core.review_queue
    done, failed, reported, late = await calculate(desk, "1+1", "1/0", "2+2", "3+3")
    await desk.core.moderation.report_call(BOB, reported)
    assert await the_queue(desk) == [reported, failed, done, late]
    assert (await queue.begin(viewing(MOD))).left == 4
    await desk.review(reported, Action.REVIEW)
    assert (await queue.skip(viewing(MOD), failed)).item.id == done
    await desk.core.moderation.report_call(BOB, late)
    await desk.review(done, Action.REVIEW)
    position = await queue.next(viewing(MOD))
    assert (position.item.id, position.left, position.skipped) == (late, 1, 1)
    await desk.review(late, Action.REVIEW)
    position = await queue.next(viewing(MOD))
    assert (position.item, position.skipped) == (None, 1)


async def test_two_moderators_get_different_items_until_only_one_is_left(desk):
    queue = desk.core.review_queue
    first, second = await calculate(desk, "1+1", "2+2")
    assert [(await queue.begin(viewing(by))).item.id for by in (MOD, PEER)] == [first, second]
    await desk.review(second, Action.REVIEW, PEER)
    position = await queue.next(viewing(PEER))
    assert (position.item.id, position.held_by) == (first, MOD.member.id)


async def test_below_the_owner_nobody_judges_their_own(desk):
    for actor in (MOD, MANAGER):
        (call_id,) = await calculate(desk, "1+1", by=actor)
        for subject_id in (call_id, (await desk.answer()).id):
            for action in (Action.REVIEW, Action.UNFLAG, Action.HIDE, Action.UNHIDE):
                with pytest.raises(Refusal, match="your own"):
                    await desk.review(subject_id, action, actor)
        assert call_id not in await the_queue(desk, actor)
        assert await desk.core.moderation.mark_reviewed(viewing(actor), [call_id]) == 1
    (call_id,) = await calculate(desk, "1+1", by=OWNER)
    assert (await desk.review(call_id, Action.REVIEW, OWNER)).reviewed


async def test_nothing_is_shown_or_done_in_a_place_that_the_moderator_may_not_read(desk):
    desk.place = replace(desk.place, private=True)
    (call_id,) = await calculate(desk, "1+1")
    moderation = desk.core.moderation
    for viewer in (viewing(MOD), Viewer(MOD, Visibility(GUILD, 3, frozenset()))):
        for attempt in (
            moderation.details(viewer, call_id),
            moderation.review(viewer, call_id, Action.FLAG),
            moderation.decide(viewer, call_id, Action.APPROVE),
            desk.core.history.export(viewer, await desk.stored(), limit=9),
        ):
            with pytest.raises(Refusal, match="may not read"):
                await attempt
        assert (await desk.core.review_queue.begin(viewer)).item is None
        assert await desk.core.audit.exchanges(viewer.visibility, Selection(), ResultPage(9)) == []
    inside = Viewer(BOB, replace(viewing(BOB).visibility, inside_id=desk.place.id))
    assert (await moderation.details(inside, call_id)).question == "sums"


@pytest.mark.both_engines
async def test_three_reports_an_hour_ping_and_a_dislike_never_does(desk):
    await desk.core.servers.set_log(MANAGER, 99, 0)
    turns = [await answer(desk, "hi") for _ in range(6)]
    await desk.core.moderation.report_reply(BOB, turns[0].id, Action.DISLIKE)
    for turn in turns[1:5]:
        await desk.core.moderation.report_reply(BOB, turn.id, Action.REPORT)
        await desk.restart()
    await desk.core.moderation.report_reply(ALICE, turns[5].id, Action.REPORT)
    alerts = await desk.db.read(lambda sql: sql.fetch("SELECT subject_id FROM log_entries WHERE alert > 0 ORDER BY 1"))
    assert [row["subject_id"] for row in alerts] == [turn.id for turn in (*turns[1:4], turns[5])]
    await desk.core.moderation.withdraw_dislike(BOB.member.id, turns[0].id)
    assert await the_queue(desk) == [turn.id for turn in turns[1:]]
    assert await desk.db.read(log_entries.backlog, GUILD) == 7


@pytest.mark.both_engines
async def test_a_hidden_reply_is_kept_from_the_agent_and_comes_back_without_a_card_hidden_by_itself(desk):
    first, second = await calculate(desk, "1+1", "2+2")
    turn = await desk.answer()
    await desk.review(first, Action.HIDE)
    assert (await desk.review(turn.id, Action.HIDE)).reply == "Fine."
    with pytest.raises(Refusal, match="hidden"):
        await desk.core.controls.retry(ALICE, desk.place)
    await answer(desk, "again", "Other.")
    seen = next(entry for entry in desk.model.prompts[-1].history if isinstance(entry, Turn))
    assert "Fine." not in seen.text and all(call.hidden for call in seen.calls)
    await desk.review(turn.id, Action.UNHIDE)
    assert (await desk.turns())[0].text == "Fine."
    assert [(await desk.db.read(records.get, n)).hidden for n in (first, second)] == [True, False]


@pytest.mark.both_engines
async def test_a_retry_leaves_a_marked_reply_for_review_but_an_erasure_does_not(desk):
    await desk.core.servers.set_watched(MOD, "nitro", watched=True)
    for reply in ("rude words", "free nitro"):
        turn = await answer(desk, "well?", reply)
        if reply == "rude words":
            await desk.core.moderation.report_reply(BOB, turn.id, Action.REPORT)
        await desk.core.controls.retry(ALICE, desk.place)
        await desk.answer()
        assert (await desk.core.moderation.open(viewing(MOD), turn.id)).reply == reply
    await desk.core.eraser.forget(ALICE.member.id)
    assert await said(desk, "rude") == await said(desk, "nitro") == []


async def test_a_thumbs_down_that_is_taken_back_does_not_review_a_watched_edit(desk):
    for text in ("alpha", "istanbul"):
        await desk.core.servers.set_watched(MOD, text, watched=True)
    question = await desk.send("alpha")
    turn = await desk.answer()
    await desk.review(turn.id, Action.REVIEW)
    await desk.core.history.edit(edited(question, "İSTANBUL"))
    await desk.core.moderation.report_reply(ALICE, turn.id, Action.DISLIKE)
    await desk.core.moderation.withdraw_dislike(ALICE.member.id, turn.id)
    assert await the_queue(desk) == [turn.id]


@pytest.mark.both_engines
async def test_the_queue_does_not_offer_a_call_that_ones_own_retry_made(desk):
    await answer(desk, "sums")
    desk.model.will(CallDelta("key", "calculator", '{"expression": "1+1"}'))
    await desk.core.controls.retry(MOD, desk.place)
    (call,) = (await desk.answer()).calls
    assert await the_queue(desk) == [] and await the_queue(desk, PEER) == [call.id]


@pytest.mark.both_engines
async def test_a_moderator_who_was_forgotten_still_cannot_close_a_report_on_their_own_reply(desk):
    turn = await answer(desk, "be rude", by=MOD)
    await desk.core.eraser.forget(MOD.member.id)
    await desk.core.moderation.report_reply(BOB, turn.id, Action.REPORT)
    with pytest.raises(Refusal, match="your own"):
        await desk.review(turn.id, Action.HIDE)
    assert await the_queue(desk) == [] and await the_queue(desk, PEER) == [turn.id]
