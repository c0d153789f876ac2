"""The review queue's order and filter, the way back, routine calls, and what an item says of its past."""

from dataclasses import replace

import pytest

from bot.core.services import review_queue
from bot.domain.audit import Viewer, Visibility
from bot.domain.errors import Refusal
from bot.domain.prompts import CallDelta, TextDelta
from bot.domain.records import Action, Conduct, QueueKind
from bot.engines.urls import open_database
from bot.store.moderation import records
from bot.tools.functions import function_tool
from harness import released
from harness.in_process import ALICE, BOB, GUILD, MANAGER, MOD, new_thread, viewing
from rig.backend import API_KEY


def look(what: str) -> str:
    """Look at something."""
    if what == "sun":
        raise ValueError("too bright")
    return "seen"


@pytest.fixture
def desk(chat):
    chat.start(offered=[replace(function_tool(look), reads_only=True)], tools=("look", "calculator"))
    return chat


async def answer(chat, question="hi", reply="Fine."):
    chat.model.will(TextDelta(reply))
    return (await chat.ask(question)).id


async def look_at(chat, *things, by=ALICE):
    chat.model.will(*(CallDelta(f"k{n}", "look", f'{{"what": "{what}"}}') for n, what in enumerate(things)))
    return [call.id for call in (await chat.ask("go on", by=by)).calls]


async def the_queue(chat, kind=None, by=MOD):
    seen = {}
    position = await chat.core.review_queue.begin(viewing(by), kind)
    while position.item:
        seen[position.item.id] = position.item.queued_as
        position = await chat.core.review_queue.skip(viewing(by), position.item.id, kind)
    return seen


async def one_of_each_kind(chat):
    """Made from the least urgent up, so that their age does not give the right order by itself."""
    await chat.core.servers.set_watched(MOD, "moon", watched=True)
    routine, failed, watched, flagged = await look_at(chat, "sea", "sun", "moon", "sky")
    await chat.review((await chat.answer()).id, Action.REVIEW)
    await chat.review(flagged, Action.FLAG)
    chat.model.will(CallDelta("key", "calculator", '{"expression": "1+1"}'))  # which is not built in here
    (other,) = (await chat.ask("sums")).calls
    disliked, reported = await answer(chat), await answer(chat)
    await chat.core.moderation.report_reply(BOB, disliked, Action.DISLIKE)
    await chat.core.moderation.report_reply(BOB, reported, Action.REPORT)
    kinds = [kind for kind in QueueKind if kind is not QueueKind.DRAFT]
    return dict(zip([reported, disliked, flagged, watched, failed, other.id, routine], kinds, strict=True))


@pytest.mark.both_engines
async def test_each_kind_has_its_place_and_its_filter_and_only_routine_calls_are_cleared(desk):
    items = await one_of_each_kind(desk)
    assert list((await the_queue(desk)).items()) == list(items.items())
    for subject_id, kind in items.items():
        assert await the_queue(desk, kind) == {subject_id: kind}
        record = await desk.db.read(records.get, subject_id)
        assert getattr(record, "is_routine", False) == (kind is QueueKind.ROUTINE)
    assert await desk.core.review_queue.clear_routine_calls(viewing(MOD)) == 1
    assert list(await the_queue(desk)) == list(items)[:-1]
    (review,) = (await desk.db.read(records.get, list(items)[-1])).reviews
    assert (review.action, review.member_id) == (Action.REVIEW, MOD.member.id)


@pytest.mark.both_engines
async def test_a_report_outranks_a_thumbs_down_until_it_has_been_reviewed(desk):
    turn_id = await answer(desk)
    for by, action, kind in (
        (BOB, Action.DISLIKE, QueueKind.DISLIKED),
        (BOB, Action.REPORT, QueueKind.REPORTED),
        (ALICE, Action.DISLIKE, QueueKind.REPORTED),
    ):
        await desk.core.moderation.report_reply(by, turn_id, action)
        assert await the_queue(desk) == {turn_id: kind}
    await desk.review(turn_id, Action.REVIEW)
    await desk.core.moderation.report_reply(MANAGER, turn_id, Action.DISLIKE)
    assert await the_queue(desk) == {turn_id: QueueKind.DISLIKED}


async def test_a_blocked_text_queues_its_exchange_even_when_formatting_splits_it(desk):
    await desk.core.servers.set_watched(MOD, "free nitro", watched=True, blocked=True)
    turn_id = await answer(desk, reply="Get free **nitro**.")
    assert await the_queue(desk) == {turn_id: QueueKind.WATCHED}
    assert (await desk.core.servers.set_watched(MOD, "FREE nitro", watched=False)).blocked == ()


async def test_clearing_leaves_ones_own_calls_and_those_that_one_may_not_read(desk, monkeypatch):
    monkeypatch.setattr(review_queue, "_CLEARED_AT_A_TIME", 2)
    queue = desk.core.review_queue
    await look_at(desk, "a", "b", "c")
    own = await look_at(desk, "d", by=MOD)
    desk.place = replace(new_thread(), private=True)
    private = await look_at(desk, "e")
    with pytest.raises(Refusal):
        await queue.clear_routine_calls(viewing(BOB))
    assert (await queue.begin(viewing(MOD))).routine == 3
    assert await queue.clear_routine_calls(viewing(MOD)) == 3
    everything = Viewer(MANAGER, Visibility(GUILD, MANAGER.member.id, None))
    assert (await queue.begin(everything)).left == len([*own, *private])


async def test_back_returns_through_skipped_and_reviewed_items_and_past_erased_ones(desk):
    queue = desk.core.review_queue
    first, second = await look_at(desk, "a", "b")
    (erased,) = await look_at(desk, "c", by=BOB)
    assert not (await queue.begin(viewing(MOD))).has_previous
    await queue.skip(viewing(MOD), first)
    await desk.review(second, Action.REVIEW)
    await queue.next(viewing(MOD), after=second)
    assert (await queue.skip(viewing(MOD), erased)).item is None
    await desk.core.eraser.forget(BOB.member.id)
    position = await queue.back(viewing(MOD))
    assert (position.item.id, position.item.reviewed, position.has_previous) == (second, True, True)
    position = await queue.back(viewing(MOD))
    assert (position.item.id, position.left, position.has_previous) == (first, 1, False)


@pytest.mark.both_engines
async def test_an_item_counts_its_members_flags_and_suspensions_even_after_they_ended(desk):
    first, second, _ = await look_at(desk, "a", "b", "c")
    (bobs,) = await look_at(desk, "d", by=BOB)
    for subject_id in (first, second, bobs, await answer(desk)):
        await desk.review(subject_id, Action.FLAG)
    await desk.review(second, Action.UNFLAG)
    await desk.core.suspensions.suspend(MOD, ALICE, hours=1)
    await desk.core.suspensions.lift(MOD, ALICE.member.id)
    assert (await desk.core.review_queue.begin(viewing(MOD))).conduct == Conduct(flags=2, suspensions=1)
    assert (await desk.core.review_queue.skip(viewing(MOD), first)).conduct == Conduct(flags=1)


async def test_the_exchanges_before_a_record_are_its_threads_last_three_and_for_moderators_only(desk):
    for question in ("one", "two", "three", f"four {API_KEY}"):
        await answer(desk, question)
    thread = desk.place
    desk.place = new_thread()
    await answer(desk, "elsewhere")
    desk.place = thread
    (call_id,) = await look_at(desk, "a")
    await answer(desk, "later")
    record = await desk.core.moderation.open(viewing(MOD), call_id)
    earlier = await desk.core.moderation.exchanges_before(viewing(MOD), record)
    assert [own.question for own in earlier] == ["two", "three", "four rig•••••"]
    with pytest.raises(Refusal):
        await desk.core.moderation.exchanges_before(viewing(BOB), record)


@pytest.mark.both_engines
async def test_an_unreviewed_call_of_an_earlier_release_can_be_routine(database_url, tmp_path, monkeypatch):
    url = database_url or str(tmp_path / "test.db")
    rows = (*released.RELEASED_ROWS, "UPDATE tool_calls SET name = 'web_search'")
    monkeypatch.setattr(released, "RELEASED_ROWS", rows)
    await released.store_as_released(url, monkeypatch)
    async with open_database(url) as db:
        assert (await db.read(records.get, 13)).queued_as is QueueKind.ROUTINE
