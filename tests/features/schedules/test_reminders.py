"""The `remind` tool, and what becomes of a reminder before it is due."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from bot.domain.calls import CallState
from bot.domain.ids import new_id
from bot.domain.prompts import CallDelta
from bot.domain.records import Action
from bot.domain.rules import Shards
from bot.domain.schedules import MAX_REMINDER_LENGTH, MAX_REMINDERS
from bot.features.schedules.reminders import Reminders
from bot.store.erasure import retention
from harness.in_process import ALICE, BOB, CHANNEL, GUILD, MOD

TOMORROW = datetime.now(UTC).replace(microsecond=0) + timedelta(days=1)


@pytest.fixture
def chat(chat):
    chat.start(tools=("remind",))
    return chat


def service(chat):
    return chat.core.features.get(Reminders)


def call(text, when=TOMORROW):
    return CallDelta(text[:20], "remind", json.dumps({"when": when.isoformat(), "text": text}))


async def remind(chat, *texts, by=ALICE):
    chat.model.will(*map(call, texts))
    return (await chat.ask("remind me", by=by)).calls


async def texts_of(chat, actor=ALICE):
    return [reminder.text for reminder in await service(chat).listed(actor)]


@pytest.mark.both_engines
async def test_a_reminder_is_its_askers_is_due_in_one_shard_and_goes_with_forget(chat):
    (made,) = await remind(chat, "Buy\nrope")
    assert f"<t:{TOMORROW.timestamp():.0f}:f>" in made.result
    assert (await texts_of(chat), await texts_of(chat, BOB)) == (["Buy rope"], [])
    due = int(TOMORROW.timestamp())
    counts = [len(await service(chat).due_by(Shards(2, (shard,)), due)) for shard in (0, 1)]
    assert counts == [1, 0] and not await service(chat).due_by(Shards(), due - 1)
    await service(chat).set_zone(ALICE, "Asia/Tokyo")
    await chat.core.eraser.forget(ALICE.member.id)
    assert not await texts_of(chat) and not await service(chat).zone_of(ALICE.member.id)


async def test_the_limits_are_errors_that_name_them(chat):
    empty, long = await remind(chat, " ", "x" * (MAX_REMINDER_LENGTH + 1))
    assert "500 characters" in empty.result and "500 characters" in long.result
    calls = await remind(chat, *(f"Thing {number}" for number in range(MAX_REMINDERS + 1)))
    (refused,) = (made for made in calls if made.state is CallState.FAILED)
    assert "25 reminders" in refused.result and len(await texts_of(chat)) == MAX_REMINDERS
    assert (await remind(chat, "Bob's", by=BOB))[0].state is CallState.DONE


async def test_neither_a_repeat_nor_a_retry_doubles_a_reminder(chat):
    await remind(chat, "Buy rope")
    await remind(chat, "buy rope")
    await chat.core.controls.retry(ALICE, chat.place)
    await chat.answer()
    assert await texts_of(chat) == ["buy rope"]
    chat.model.will(call("Get the rope"))
    await chat.core.controls.retry(ALICE, chat.place)
    await chat.answer()
    assert await texts_of(chat) == ["Get the rope"]


async def test_a_reminder_outlives_the_retention_of_its_thread(chat, monkeypatch):
    await remind(chat, "Buy rope")
    later = time.time() + 5 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    await chat.core.eraser.prune(Shards(), 2)
    assert await chat.stored() is None and await texts_of(chat) == ["Buy rope"]


async def test_hiding_takes_the_text_a_pause_holds_and_a_suspension_drops(chat):
    (made,) = await remind(chat, "Buy rope")
    (reminder,) = await service(chat).listed(ALICE)
    assert await service(chat).to_post(reminder, 0) == reminder
    await chat.review(made.id, Action.HIDE)
    assert (await service(chat).to_post(reminder, 0)).text == ""
    await chat.core.servers.pause(MOD, None)
    assert await service(chat).to_post(reminder, 0) is None and await texts_of(chat)
    await chat.core.suspensions.suspend(MOD, ALICE, hours=1)
    assert await service(chat).to_post(reminder, 0) is None and not await texts_of(chat)


async def test_reminders_go_with_their_channel(chat):
    await remind(chat, "Buy rope")
    await chat.core.eraser.delete_place(GUILD, CHANNEL)
    assert not await texts_of(chat)


async def test_each_askers_zone_is_told_once_and_requests_only_grow(chat):
    chat.start("openai", tools=("remind",))
    await service(chat).set_zone(ALICE, "tokyo")
    await service(chat).set_zone(BOB, "Asia/Kolkata")
    await chat.ask()
    assert "alice is Asia/Tokyo, at this time UTC+0900" in chat.last_request and "Kolkata" not in chat.last_request
    await chat.ask(by=BOB)
    await chat.ask()
    _, second, third = (request.body["messages"] for request in chat.backend.requests)
    assert third[: len(second)] == second and chat.last_request.count("Asia/") == 2


async def test_an_agent_without_the_tool_is_told_not_to_promise(chat):
    await chat.ask()
    chat.start()
    await chat.ask()
    assert ["cannot set reminders" in prompt.system for prompt in chat.model.prompts] == [False, True]


@pytest.mark.both_engines
async def test_a_hidden_reminder_stays_hidden_once_retention_has_taken_its_call(chat):
    (made,) = await remind(chat, "Buy rope")
    await remind(chat, "Buy clay")
    await chat.review(made.id, Action.HIDE)
    while await chat.db.write(retention.prune, Shards(), new_id()):
        pass
    assert await texts_of(chat) == ["", "Buy clay"]
