"""What an erasure takes at once, what it leaves for moderators, and for how long."""

import time
from dataclasses import replace

import pytest

from bot.domain.audit import ResultPage, Selection
from bot.domain.channels import Answers
from bot.domain.errors import Refusal
from bot.domain.history import TERMINAL, Handover
from bot.domain.ids import DAY, new_id
from bot.domain.places import Addressee, Intent, Place, PlaceKind
from bot.domain.prompts import CallDelta
from bot.domain.records import Action
from bot.domain.rules import Shards
from bot.store import post_cleanup, transfer
from bot.store.moderation import log_entries
from harness.in_process import ALICE, BOB, GUILD, MANAGER, MOD, new_thread, viewing

LOG = 99


async def calculate(chat, expression, by=ALICE):
    chat.model.will(CallDelta("key", "calculator", f'{{"expression": "{expression}"}}'))
    return await chat.ask(f"question {expression}", by=by)


async def calls_left(chat):
    found = await chat.core.audit.calls(viewing(MOD).visibility, Selection(), ResultPage(9))
    return [(record.member_name, record.call.name, record.call.query, record.question) for record in found[::-1]]


async def show_the_log(chat):
    while entry := await chat.db.read(log_entries.next_due, GUILD):
        shown = replace(entry, channel_id=LOG, message_id=entry.subject_id)
        await chat.db.write(log_entries.mark_shown, shown, quotes=True)


async def after_days(chat, monkeypatch, days, retention=0):
    now = time.time()
    with monkeypatch.context() as later:
        later.setattr(time, "time", lambda: now + days * DAY)
        await chat.core.eraser.prune(Shards(), retention)


@pytest.mark.both_engines
@pytest.mark.parametrize("has_log", [True, False])
async def test_the_words_go_at_once_and_the_rest_after_thirty_days(chat, monkeypatch, has_log):
    chat.start(tools=("calculator",))
    await chat.core.servers.set_log(MANAGER, LOG if has_log else 0, 0)
    plain = await calculate(chat, "1+1")
    flagged = await calculate(chat, "2+2")
    bobs = await calculate(chat, "3+3", BOB)
    await chat.review(flagged.calls[0].id, Action.FLAG)
    await chat.core.moderation.report_reply(BOB, plain.id, Action.REPORT, "rude")
    await chat.core.moderation.report_reply(ALICE, bobs.id, Action.REPORT, "my own words")
    await show_the_log(chat)
    await chat.core.eraser.forget(ALICE.member.id)

    trace = [("alice", "calculator", "", "")] if has_log else []
    kept = [*trace, ("alice", "calculator", "2+2", ""), ("bob", "calculator", "3+3", "question 3+3")]
    assert await calls_left(chat) == kept
    reported = (await chat.core.review_queue.begin(viewing(MOD))).item
    assert (reported.id, reported.member_name, reported.question, reported.reply) == (plain.id, "alice", "", "")
    assert (await chat.core.moderation.open(viewing(MOD), bobs.id)).reviews[0].note == ""
    assert await chat.db.read(log_entries.backlog, GUILD) == (4 if has_log else 0)

    await after_days(chat, monkeypatch, 29)
    await chat.core.eraser.forget(ALICE.member.id)  # which puts nothing off
    assert await calls_left(chat) == kept
    await after_days(chat, monkeypatch, 30.1)
    assert await calls_left(chat) == kept[-1:] and await chat.spent(ALICE) == 0
    assert (await chat.core.moderation.open(viewing(MOD), bobs.id)).reviews[0].member_id == 0
    gone = {plain.id, plain.calls[0].id, flagged.calls[0].id} if has_log else set()
    assert set(await chat.db.read(post_cleanup.in_channel, LOG)) == gone


@pytest.mark.both_engines
async def test_a_manager_erases_in_their_own_server_alone(chat):
    chat.start(tools=("calculator",))
    elsewhere = new_thread()
    there = await chat.send("there", by=replace(ALICE, guild_id=GUILD + 1), place=elsewhere)
    await chat.turns(elsewhere)
    await calculate(chat, "1+1")
    with pytest.raises(Refusal, match="Manage Server"):
        await chat.core.eraser.erase_member(MOD, ALICE.member.id)
    await chat.core.eraser.erase_member(MANAGER, ALICE.member.id)
    assert await chat.turns() == [] and await calls_left(chat) == []
    assert len(await chat.core.history.entries(elsewhere.id, limit=9)) == 2
    assert [await chat.core.history.may_read(guild, 1, there.id) for guild in (GUILD, GUILD + 1)] == [False, True]


@pytest.mark.both_engines
async def test_retention_takes_exchanges_reviews_and_the_entries_that_quote_them(chat, monkeypatch):
    chat.start(tools=("calculator",))
    await chat.core.servers.set_log(MANAGER, LOG, 0)
    turn = await calculate(chat, "1+1")
    await chat.review(turn.id, Action.FLAG)
    await show_the_log(chat)
    await after_days(chat, monkeypatch, 40, retention=35)
    for table in ("exchanges", "reviews", "log_entries", "changes", "usage"):
        assert await chat.db.read(transfer.count, table) == 0, table
    assert {turn.id, turn.calls[0].id} <= set(await chat.db.read(post_cleanup.in_channel, LOG))
    assert await chat.db.read(transfer.count, "spending") == 1
    await after_days(chat, monkeypatch, 367)
    assert await chat.db.read(transfer.count, "spending") == 0


async def test_with_the_log_switched_off_an_entry_goes_with_the_words_that_it_quotes(chat):
    chat.start(tools=("calculator",))
    await chat.core.servers.set_log(MANAGER, LOG, 0)
    turn = await calculate(chat, "1+1")
    await show_the_log(chat)
    await chat.core.servers.set_log(MANAGER, 0, 0)
    await chat.core.eraser.delete_message(turn.question_id)
    assert await chat.db.read(post_cleanup.in_channel, LOG) == {turn.calls[0].id: "delete"}


async def test_an_erased_starter_is_no_helper_in_their_own_post_and_can_still_close_it(chat):
    chat.start()
    await chat.set_channel(answers=Answers.EVERYTHING, helpers=9)
    await chat.open_post("It jams.", by=MOD)
    await chat.answer()
    helper = replace(MOD, member=replace(MOD.member, role_ids=frozenset({9})))
    await chat.core.eraser.forget(MOD.member.id)
    await chat.core.helpdesk.note_message(helper, chat.place, new_id())
    assert (await chat.stored()).handover is Handover.NONE

    await chat.open_post("Mine too.")
    await chat.answer()
    await chat.core.eraser.forget(ALICE.member.id)
    assert (await chat.stored()).starter_id == 0
    with pytest.raises(Refusal, match="Only the member who started"):
        await chat.core.helpdesk.solve(BOB, chat.place)
    assert await chat.core.helpdesk.solve(ALICE, chat.place)


async def test_the_bot_stays_in_a_thread_whose_last_asker_was_erased(chat):
    chat.start()
    chat.place = replace(new_thread(), opened_by_bot=False, owner_id=BOB.member.id)
    await chat.send("Hello.", to=Addressee.BOT)
    await chat.answer()
    await chat.core.eraser.forget(ALICE.member.id)
    assert await chat.core.conversations.classify(chat.place, Addressee.NOBODY) is Intent.CONTEXT


async def test_an_erased_member_still_controls_a_chat_of_their_own(chat):
    chat.start()
    alone = replace(ALICE, guild_id=TERMINAL)
    chat.place = Place(5, PlaceKind.ONE_TO_ONE, 5)
    await chat.ask("Hello.", by=alone)
    await chat.core.eraser.forget(ALICE.member.id)
    await chat.core.controls.reset(alone, chat.place)
    assert (await chat.stored()).reset_at


async def test_a_question_whose_member_is_erased_while_its_files_are_read_opens_no_case(chat):
    chat.start()
    await chat.set_channel(answers=Answers.EVERYTHING, helpers=9)
    admission = await chat.core.conversations.admit(ALICE, chat.place, Intent.CALL, at=time.time())
    question = chat.message("help")
    await chat.core.eraser.forget(ALICE.member.id)
    await chat.core.conversations.submit(admission, [question])
    assert await chat.db.read(transfer.count, "cases") == 0
