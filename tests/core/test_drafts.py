"""Drafts: which answers are held for staff, who may send them, what the history holds, and when they lapse."""

import asyncio
from dataclasses import replace

import pytest

from bot.core.services.history import Edit
from bot.domain import clock
from bot.domain.audit import Viewer, Visibility
from bot.domain.calls import CallState
from bot.domain.channels import Answers
from bot.domain.drafts import LIFETIME, DraftState
from bot.domain.errors import Refusal
from bot.domain.history import Handover
from bot.domain.members import Member
from bot.domain.places import Addressee
from bot.domain.prompts import CallDelta, TextDelta
from bot.domain.records import QueueKind
from bot.domain.rules import Rule, Shards
from bot.domain.turns import Citation, Source, Text, Turn
from bot.store import parts, turns
from bot.store.moderation import records
from bot.tools.functions import function_tool
from harness.in_process import ALICE, BOB, CHANNEL, GUILD, MANAGER, MOD, until, viewing
from rig.backend import API_KEY

LOG, HELPERS = 99, 8
HELPER = replace(BOB, member=Member(6, "harper", frozenset({HELPERS})))
DRAFT = "Try a restart."


def look() -> str:
    """Look around."""
    return "seen"


class Screen:
    """Records the turns that members are shown."""

    def __init__(self):
        self.shown = []

    async def present(self, live):
        await live.ended.wait()
        self.shown.append(live.turn.text)


@pytest.fixture
async def desk(chat):
    chat.screen = Screen()
    reading = [replace(function_tool(look, name), reads_only=True) for name in ("look", "peek")]
    chat.start(offered=reading, tools=("look", "peek", "calculator", "remember"), server_tools=("web_search",))
    chat.use_ports(presenter=chat.screen)
    await chat.core.servers.set_log(MANAGER, LOG, 0)
    await chat.set_channel(answers=Answers.EVERYTHING, helpers=HELPERS, review=True)
    return chat


def at_the_log(actor, *channels):
    return Viewer(replace(actor, channel_ids=(LOG,)), Visibility(GUILD, actor.member.id, frozenset(channels)))


async def drafted(chat, text=DRAFT):
    chat.model.will(TextDelta(text))
    await chat.open_post("It jams.")
    return await chat.answer()


async def state_of(chat, turn):
    return (await chat.db.read(records.get, turn.id)).draft


async def shown(chat):
    await asyncio.sleep(0)  # a sent draft is handed to the dispatcher by a task of its own
    await chat.tasks.join()
    await chat.core.dispatcher.idle()
    return chat.screen.shown


async def answers_read_with_a_mention(chat):
    await chat.send("well?", to=Addressee.BOT)
    await chat.answer()
    assert chat.model.read()[0] == "It jams."
    return [entry.text for entry in chat.model.prompts[-1].history[:-1] if isinstance(entry, Turn)]


@pytest.mark.both_engines
async def test_a_draft_is_in_no_history_until_it_is_sent_and_is_sent_once(desk):
    draft = await drafted(desk)
    assert await desk.turns() == [] and await answers_read_with_a_mention(desk) == []
    await desk.restart()
    assert (await desk.core.review_queue.begin(viewing(MOD))).item.queued_as is QueueKind.DRAFT
    presses = (desk.core.drafts.send(viewer, draft.id) for viewer in (viewing(MOD), at_the_log(HELPER, LOG, CHANNEL)))
    (late,) = filter(None, await asyncio.gather(*presses, return_exceptions=True))
    assert "already been sent" in str(late) and await shown(desk) == ["Fine.", DRAFT]
    await desk.restart()
    assert await answers_read_with_a_mention(desk) == [DRAFT, "Fine."] and (await shown(desk)).count(DRAFT) == 1
    assert (await desk.stored()).handover is Handover.NONE


async def test_a_follow_up_is_a_draft_too_but_a_reply_to_the_bot_is_not(desk):
    await desk.core.drafts.send(viewing(MOD), (await drafted(desk)).id)
    assert await state_of(desk, await desk.ask("and then?")) is DraftState.WAITING
    await desk.send("really?", to=Addressee.BOTS_MESSAGE)
    assert await shown(desk) == [DRAFT, "Fine."]


async def test_a_mention_does_not_wait_for_a_draft_and_stop_gives_none_away(desk):
    desk.model.hold()
    await desk.open_post("It jams.")
    await until(lambda: desk.model.prompts)
    with pytest.raises(Refusal, match="No reply"):
        await desk.core.controls.stop(ALICE, desk.place)
    assert await answers_read_with_a_mention(desk) == [] and await shown(desk) == ["Fine."]
    assert (await desk.core.review_queue.begin(viewing(MOD))).item is None


async def test_a_draft_that_a_kill_cut_short_is_still_a_draft_after_review_is_off(desk):
    desk.model.hold()
    await desk.open_post("It jams.")
    await until(lambda: desk.model.prompts)
    await desk.set_channel(review=False)
    await desk.restart()
    assert await state_of(desk, await desk.answer()) is DraftState.WAITING and await shown(desk) == []


@pytest.mark.both_engines
async def test_an_edit_replaces_all_the_models_words_and_each_outcome_is_counted(desk):
    drafts = desk.core.drafts
    await drafts.send(viewing(MOD), (await drafted(desk)).id, f" {DRAFT}\n")
    await drafts.discard(viewing(MOD), (await drafted(desk)).id)
    assert await answers_read_with_a_mention(desk) == []
    desk.model.will(TextDelta("Let me look."), CallDelta("key", "look", "{}"))
    draft = await drafted(desk)
    with pytest.raises(Refusal, match="empty"):
        await drafts.send(viewing(MOD), draft.id, " ")
    await drafts.send(viewing(MOD), draft.id, f"Use {API_KEY}")
    assert (await shown(desk))[-1] == "Use rig•••••" and await answers_read_with_a_mention(desk) == ["Use rig•••••"]
    with pytest.raises(Refusal, match="already been sent"):
        await drafts.discard(viewing(MOD), draft.id)
    await desk.core.eraser.delete_place(GUILD, desk.place.id)
    counts = {DraftState.SENT: 1, DraftState.DISCARDED: 1, DraftState.EDITED: 1}
    assert await drafts.counts(viewing(MOD).visibility, 0) == {CHANNEL: counts}
    assert await drafts.counts(at_the_log(MOD, LOG).visibility, 0) == {}


def test_an_edit_keeps_only_the_sources_that_it_still_cites():
    kept, dropped = Source(1, "Kept", "https://a.example"), Source(2, "Dropped", "https://b.example")
    stored = [parts.encode(Text("One [1], two [2].", (Citation(kept), Citation(dropped)))), {"opaque": {}, "key": ""}]
    assert [parts.decode(part, {}) for part in parts.rewritten(stored, "So [1].")] == [
        Text("So [1].", (Citation(kept),))
    ]


async def test_a_draft_has_only_the_tools_that_read_and_need_no_approval(desk):
    await desk.core.servers.set_tool_rule(MOD, "peek", Rule.ASK)
    desk.model.will(CallDelta("a", "look", "{}"), CallDelta("b", "calculator", '{"expression": "1+1"}'))
    draft = await drafted(desk)
    assert [call.state for call in draft.calls] == [CallState.DONE, CallState.FAILED]
    assert {(*(tool.name for tool in prompt.tools), *prompt.server_tools) for prompt in desk.model.prompts} == {
        ("look",)
    }


async def test_only_moderators_and_the_channels_helpers_who_see_the_log_and_the_thread_may_act(desk):
    draft = await drafted(desk)
    outsiders = [
        at_the_log(ALICE, LOG, CHANNEL),
        at_the_log(HELPER, CHANNEL),
        at_the_log(HELPER, LOG),
        at_the_log(MOD, LOG),
    ]
    for viewer in outsiders:
        for act in (desk.core.drafts.open, desk.core.drafts.send, desk.core.drafts.discard):
            with pytest.raises(Refusal):
                await act(viewer, draft.id)
    await desk.send("well?", to=Addressee.BOT)
    with pytest.raises(Refusal):
        await desk.core.drafts.open(at_the_log(HELPER, LOG, CHANNEL), (await desk.answer()).id)
    await desk.core.servers.pause(MOD, None)
    with pytest.raises(Refusal, match="paused"):
        await desk.core.drafts.send(viewing(MOD), draft.id)
    assert await state_of(desk, draft) is DraftState.WAITING


@pytest.mark.slow
@pytest.mark.parametrize("while_it_is_written", [False, True])
@pytest.mark.parametrize("event", ["edit", "deletion", "helper", "moderator", "suspension", "erasure", "no thread"])
async def test_a_draft_lapses(desk, event, while_it_is_written):
    release = desk.model.hold()
    await desk.open_post("It jams.")
    await until(lambda: desk.model.prompts)
    draft = await desk.db.read(turns.latest, desk.place.id)
    if not while_it_is_written:
        release.set()
        await desk.answer()
    await {
        "edit": lambda: desk.core.history.edit(Edit(draft.question_id, GUILD, ALICE.member, "Fire!", (), True)),
        "deletion": lambda: desk.core.eraser.delete_message(draft.question_id),
        "helper": lambda: desk.send("Use oil.", by=HELPER),
        "moderator": lambda: desk.send("Use oil.", by=MOD, to=Addressee.ANOTHER_MEMBER),
        "suspension": lambda: desk.core.suspensions.suspend(MOD, ALICE, hours=1),
        "erasure": lambda: desk.core.eraser.forget(ALICE.member.id),
        "no thread": lambda: desk.core.eraser.delete_place(GUILD, desk.place.id),
    }[event]()
    release.set()
    await desk.core.dispatcher.idle()
    with pytest.raises(Refusal, match="lapsed"):
        await desk.core.drafts.send(viewing(MOD), draft.id)
    assert desk.screen.shown == [] and (await desk.db.read(records.get, draft.id)).reply == ""
    assert (await desk.core.review_queue.begin(viewing(MOD))).item is None


@pytest.mark.both_engines
async def test_a_draft_outlives_a_bystander_and_lapses_after_a_day(desk, monkeypatch):
    pressed = await drafted(desk)
    aside = await desk.send("me too", by=BOB, to=Addressee.ANOTHER_MEMBER)
    await desk.core.eraser.delete_message(aside.id)
    forgotten = await drafted(desk)
    now = clock.now()
    monkeypatch.setattr(clock, "now", lambda: now + LIFETIME - 60)
    assert await desk.core.drafts.waiting(viewing(MOD), pressed.id)
    monkeypatch.setattr(clock, "now", lambda: now + LIFETIME + 60)
    with pytest.raises(Refusal, match="a day"):
        await desk.core.drafts.send(viewing(MOD), pressed.id)
    await desk.core.eraser.prune(Shards(), None)
    assert await state_of(desk, forgotten) is DraftState.EXPIRED


async def test_a_retry_is_no_way_past_the_staff(desk):
    draft = await drafted(desk)
    for _ in ("waiting", "sent"):
        with pytest.raises(Refusal, match="Mention me"):
            await desk.core.controls.retry(ALICE, desk.place)
        if await state_of(desk, draft) is DraftState.WAITING:
            await desk.core.drafts.send(viewing(MOD), draft.id)
    assert await shown(desk) == [DRAFT]


async def test_without_a_log_the_agent_waits_for_a_mention_and_keeps_reading(desk):
    await drafted(desk)
    await desk.core.servers.set_log(MANAGER, 0, 0)
    await desk.send("It smokes.")
    await answers_read_with_a_mention(desk)
    assert desk.model.read() == ["It jams.", "It smokes.", "well?"] and len(desk.model.prompts) == 2
    with pytest.raises(Refusal, match="only mentions"):
        await desk.open_post("Another.")
    with pytest.raises(Refusal, match="/server log"):
        await desk.set_channel(21, review=True)


async def test_an_agent_that_runs_its_own_tools_is_refused_and_never_asked_and_the_log_is_told_once(desk):
    desk.start("holoworld")
    with pytest.raises(Refusal, match="tools of its own"):
        await desk.set_channel(21, review=True)
    for _ in range(2):
        await desk.open_post("It jams.")
        assert await state_of(desk, await desk.answer()) is DraftState.UNFINISHED
    warnings = [change for change in await desk.core.audit.changes(GUILD, 1) if not change.member_id]
    assert desk.backend.requests == [] and desk.screen.shown == [] and len(warnings) == 1


async def test_where_only_cited_answers_are_wanted_an_uncited_one_is_no_draft(desk):
    await desk.set_channel(answers=Answers.CITED)
    assert await state_of(desk, await drafted(desk)) is DraftState.UNFINISHED and desk.screen.shown == []


async def test_an_edited_draft_is_sent_without_the_cards_of_the_answer_that_it_replaces(desk):
    desk.model.will(CallDelta("1", "look", "{}"))
    turn = await drafted(desk)
    assert turn.calls
    await desk.core.drafts.send(at_the_log(MOD, CHANNEL), turn.id, "Restart it.")
    (sent,) = await desk.turns()
    assert (sent.text, list(sent.calls)) == ("Restart it.", [])
