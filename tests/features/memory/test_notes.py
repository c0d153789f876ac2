"""A member's notes reach only that member's turns, and only where they may be shown."""

import json
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from bot.domain.calls import CallState
from bot.domain.errors import Refusal
from bot.domain.ids import DAY
from bot.domain.knowledge import Chunk, KnowledgeSource, Page, SourceKind
from bot.domain.notes import MAX_NOTE_LENGTH, MAX_NOTES
from bot.domain.prompts import TextDelta
from bot.domain.records import Action
from bot.domain.rules import Shards
from bot.domain.turns import Opaque
from bot.features.knowledge.service import Knowledge
from bot.features.memory.service import Memory
from bot.tools.functions import function_tool
from harness.in_process import ALICE, BOB, CHANNEL, GUILD, MANAGER, new_thread, until
from rig.script import Refuse, Say, Tool

NOTE = "Uses Fedora"


@pytest.fixture
def chat(chat):
    chat.start("openai", tools=("remember",))
    return chat


async def remember(chat, note=NOTE):
    chat.backend.will(Tool("remember", json.dumps({"note": note})))
    chat.backend.will(Say("Noted."))
    return (await chat.ask("keep that in mind")).calls[0]


async def knows(chat, by=ALICE, place=None):
    chat.place = place or new_thread()
    await chat.ask(by=by)
    return NOTE in chat.last_request


@pytest.mark.both_engines
async def test_a_note_reaches_only_its_members_turns_in_that_server(chat):
    await remember(chat)
    assert not await knows(chat, BOB, chat.place) and "tool_calls" in chat.last_request
    await chat.restart()
    assert await knows(chat)
    assert not await knows(chat, BOB)
    assert not await knows(chat, replace(ALICE, guild_id=2 * GUILD))


@pytest.mark.parametrize("tools", [(), ("*",)])
async def test_an_agent_that_does_not_list_the_tool_gets_no_notes(chat, tools):
    await remember(chat)
    chat.start("openai", tools=tools)
    assert not await knows(chat) and '"remember"' not in chat.last_request
    with pytest.raises(Refusal, match="never be used"):
        await chat.core.features.get(Memory).add(ALICE, chat.place, "more")


async def test_a_note_from_a_private_thread_stays_there(chat):
    chat.place = private = replace(new_thread(), private=True)
    await chat.core.features.get(Memory).add(ALICE, private, NOTE)
    assert not await knows(chat)
    assert await knows(chat, place=private)


async def test_a_note_is_not_used_before_a_wider_audience(chat):
    await remember(chat)
    for is_no_wider in (False, True):
        chat.use_ports(audiences=SimpleNamespace(may_show=lambda origin, channel, verdict=is_no_wider: verdict))
        assert await knows(chat, place=replace(new_thread(), channel_id=CHANNEL + 1)) is is_no_wider


@pytest.mark.both_engines
async def test_removing_a_note_erases_it_from_its_call(chat):
    await remember(chat)
    await chat.core.features.get(Memory).remove(BOB, await chat.core.features.get(Memory).notes_of(ALICE))
    assert await knows(chat, place=chat.place)
    await chat.core.features.get(Memory).remove(ALICE, await chat.core.features.get(Memory).notes_of(ALICE))
    assert not await knows(chat, place=chat.place) and NOTE not in repr(await chat.turns())


async def test_a_note_whose_call_is_hidden_is_not_used(chat):
    await chat.review((await remember(chat)).id, Action.HIDE)
    assert not await knows(chat)


async def test_the_limits_are_named_to_the_model_and_to_the_member(chat):
    assert f"1 to {MAX_NOTE_LENGTH}" in (await remember(chat, "x" * (MAX_NOTE_LENGTH + 1))).result
    for number in (0, *range(MAX_NOTES)):  # the same one counts once
        await chat.core.features.get(Memory).add(ALICE, chat.place, f"note {number}")
    with pytest.raises(Refusal, match=f"{MAX_NOTES} notes"):
        await chat.core.features.get(Memory).add(ALICE, chat.place, "one more")
    assert (await remember(chat)).state == "failed"


@pytest.mark.both_engines
async def test_reasoning_that_may_repeat_a_note_stays_with_its_member_and_goes_with_the_note(chat):
    chat.start(tools=("remember",))
    await chat.core.features.get(Memory).add(ALICE, chat.place, NOTE)
    chat.model.will(Opaque({"thought": f"She {NOTE}"}), TextDelta("Fine."))
    await chat.ask()
    await chat.ask(by=BOB)
    await chat.ask()
    assert ["thought" in repr(prompt.history).replace("thought_", "") for prompt in chat.model.prompts] == [
        False,
        False,
        True,
    ]
    await chat.core.features.get(Memory).remove(ALICE, await chat.core.features.get(Memory).notes_of(ALICE))
    assert NOTE not in repr(await chat.turns())


async def test_notes_go_with_a_server_that_has_nothing_else(chat):
    await chat.core.features.get(Memory).add(ALICE, chat.place, NOTE)
    await chat.core.eraser.leave_if(lambda guild_id: True)
    assert await chat.core.features.get(Memory).notes_of(ALICE) == []


async def test_a_request_that_waits_is_built_again_without_a_removed_note(chat):
    memory = chat.core.features.get(Memory)
    await memory.add(ALICE, chat.place, NOTE)
    chat.backend.will(Refuse(429, retry_after=1))
    await chat.send("hi")
    await until(lambda: chat.backend.requests)
    assert NOTE in chat.last_request
    await memory.remove(ALICE, await memory.notes_of(ALICE))
    assert (await chat.answer()).text == "Fine." and NOTE not in chat.last_request


@pytest.mark.both_engines
@pytest.mark.parametrize(("days", "kept"), [(None, [True, False]), (365, [False, False]), (0, [True, True])])
async def test_a_note_in_use_is_kept_unless_a_retention_is_set(chat, monkeypatch, days, kept):
    memory = chat.core.features.get(Memory)
    await memory.add(ALICE, chat.place, "in use")
    await memory.add(BOB, chat.place, "never used")
    start = time.time()
    monkeypatch.setattr(time, "time", lambda: start + 300 * DAY)
    await chat.ask()
    monkeypatch.setattr(time, "time", lambda: start + 400 * DAY)
    await chat.core.eraser.prune(Shards(), days)
    assert [bool(await memory.notes_of(member)) for member in (ALICE, BOB)] == kept


async def test_beside_a_note_an_address_that_the_model_made_up_waits_for_the_asker(chat):
    async def web_fetch(url: str) -> str:
        return "A page."

    chat.start("openai", [function_tool(web_fetch)], tools=("remember", "web_fetch"))
    await chat.core.features.get(Memory).add(ALICE, chat.place, NOTE)
    chat.backend.will(Tool("web_fetch", '{"url": "https://example.org/fedora"}'))
    await chat.send("go on")
    (call,) = await until(
        lambda: [c for live in chat.core.dispatcher.live for c in live.saved.calls if c.state is CallState.WAITING]
    )
    assert call.for_asker


async def test_notes_come_before_passages_and_their_tool_before_the_search(chat):
    chat.start(tools=("remember",))
    upload = Page("kiln.md", "", "Kiln", chunks=(Chunk("Kiln", "Stoneware fires at cone 6."),))
    source = KnowledgeSource(SourceKind.FILE, "kiln.md", "kiln.md")
    await (await chat.core.features.get(Knowledge).add(MANAGER, source, upload))
    await chat.core.features.get(Memory).add(ALICE, chat.place, NOTE)
    await chat.ask("stoneware?")
    notes, passages, question = chat.model.read()
    assert NOTE in notes and "cone 6" in passages and question == "stoneware?"
    assert [tool.name for tool in chat.model.prompts[-1].tools] == ["remember", "search_knowledge"]
