"""What is not lost by default: a thread in use, a kicked server's knowledge, and a history under a wrong clock."""

import time

import pytest

from bot.domain import clock
from bot.domain.ids import DAY
from bot.domain.knowledge import Chunk, KnowledgeSource, Page, SourceKind
from bot.domain.prompts import CallDelta
from bot.domain.rules import Shards
from bot.features.knowledge.service import Knowledge
from bot.store import transfer
from harness.in_process import ALICE, GUILD, MANAGER, new_thread


@pytest.fixture
def wait(monkeypatch):
    real = time.time
    return lambda *, days: monkeypatch.setattr(time, "time", lambda: real() + days * DAY)


async def count(chat, table):
    return await chat.db.read(transfer.count, table)


@pytest.mark.both_engines
@pytest.mark.parametrize(("days", "turns", "calls"), [(None, 2, 1), (365, 1, 0), (0, 2, 1)])
async def test_what_is_in_use_keeps_its_start_unless_a_retention_is_set(chat, wait, days, turns, calls):
    chat.start(tools=("calculator",))
    in_use, idle = chat.place, new_thread()
    chat.model.will(CallDelta("a", "calculator", '{"expression": "1"}'))
    await chat.ask("the start")
    await chat.send("long ago", place=idle)
    await chat.turns()
    wait(days=300)
    await chat.ask("later")
    wait(days=400)
    await chat.core.eraser.prune(Shards(), days)
    assert len(await chat.turns(in_use)) == turns and len(await chat.turns(idle)) == (days == 0)
    assert await count(chat, "tool_calls") == calls


@pytest.mark.both_engines
@pytest.mark.parametrize(("comes_back", "passages"), [(True, 1), (False, 0)])
async def test_a_servers_knowledge_waits_a_week_for_a_new_invite(chat, wait, comes_back, passages):
    chat.start()
    upload = Page("kiln.md", "", "Kiln", chunks=(Chunk("Kiln", "Stoneware fires at cone 6."),))
    await (
        await chat.core.features.get(Knowledge).add(
            MANAGER, KnowledgeSource(SourceKind.FILE, "kiln.md", "kiln.md"), upload
        )
    )
    await chat.ask()
    await chat.core.eraser.delete_place(GUILD, None)
    assert await chat.turns() == [] and await chat.core.features.get(Knowledge).all_sources() == []
    wait(days=6)
    await chat.core.eraser.leave_if(lambda guild_id: True)
    await chat.core.eraser.prune(Shards(), None)
    assert await count(chat, "passages") == 1
    if comes_back:
        await chat.core.eraser.note_return(GUILD)
    wait(days=8)
    await chat.core.eraser.prune(Shards(), None)
    assert await count(chat, "passages") == len(await chat.core.features.get(Knowledge).all_sources()) == passages


@pytest.mark.both_engines
async def test_history_and_a_reset_hold_when_a_clock_that_was_ahead_is_put_right(chat, wait):
    chat.start()
    wait(days=2)
    await chat.ask("teal")
    wait(days=0)
    await chat.ask("which colour?")
    assert chat.model.read()[-2:] == ["teal", "which colour?"]
    await chat.core.controls.reset(ALICE, chat.place)
    await chat.ask("afresh")
    assert "teal" not in chat.model.read() and chat.model.read()[-1] == "afresh"


@pytest.mark.parametrize("days", [-400, 0, 400])
def test_the_clock_follows_discord_through_a_change_of_the_machines(wait, days):
    true_time = time.time()
    wait(days=days)
    clock.set_between(int(true_time), int(true_time) + 1.1)
    assert round((clock.now() - true_time) / DAY) == 0 and round(clock.machine_error() / DAY) == days
    wait(days=30)
    assert round((clock.now() - true_time) / DAY) == 0
