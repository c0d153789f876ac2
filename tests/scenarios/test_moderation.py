import asyncio
import csv
import io

import pytest

from rig.backend import API_KEY
from rig.clock import start_with_clock, strikes
from rig.config import configure
from rig.script import Say, Tool
from rig.stage import button_of
from rig.world import EPHEMERAL, visible_text


async def browse(stage, user, query, result, channel=None):
    stage.backend.will(Tool("browsing", query, result), Say("Done."))
    thread = await stage.open_thread(user, "look it up", channel=channel)
    await stage.sees(thread, "Done.")
    return thread


@pytest.mark.both_engines
async def test_calls_reach_the_log_channel_and_the_search(stage):
    configure(stage, "holoworld")
    await stage.start()
    await stage.slash(stage.alice, stage.general, "server log", channel=stage.general)
    await stage.slash(stage.mod, stage.general, "server log", channel=stage.mod_channel)
    await stage.slash(stage.alice, stage.general, "server log", channel=stage.general)
    thread = await browse(stage, stage.alice, "tide times", "High tide 06:12")
    await browse(stage, stage.bob, "=1+1 ferry prices", "Nine euros")
    entry = await stage.until(lambda: stage.card(stage.mod_channel, "browsing", "tide times", "06:12"), "the log entry")
    assert stage.alice["id"] in str(entry) and thread["id"] in str(entry["embeds"]) + str(entry["components"])
    assert not stage.card(stage.general, "tide times")

    found = await stage.slash(stage.mod, stage.general, "audit search", text="ferry")
    assert found.messages[0]["flags"] & EPHEMERAL
    assert "ferry prices" in stage.answer(found) and "tide times" not in stage.answer(found)
    assert "ferry prices" not in stage.answer(
        await stage.slash(stage.mod, stage.general, "audit search", member=stage.alice)
    )
    assert "ferry prices" not in stage.answer(
        await stage.slash(stage.alice, stage.general, "audit search", text="ferry")
    )

    (file,) = (await stage.slash(stage.mod, stage.general, "audit export")).messages[0]["attachments"]
    cells = [cell for row in csv.reader(io.StringIO(stage.world.files[file["id"]].decode("utf-8-sig"))) for cell in row]
    assert any("ferry prices" in cell for cell in cells) and not any(cell.startswith("=") for cell in cells)


async def test_another_servers_moderator_sees_nothing(stage):
    configure(stage, "holoworld")
    other = stage.world.add_guild()
    lobby = stage.world.add_channel(other, "lobby")
    other.add_member(stage.bob, "mods")
    await stage.start()
    await browse(stage, stage.alice, "tide times", "High tide 06:12")
    assert "06:12" in stage.answer(await stage.slash(stage.mod, stage.general, "audit search", text="tide"))
    assert "06:12" not in stage.answer(await stage.slash(stage.bob, lobby, "audit search", text="tide"))


async def test_details_give_the_whole_result_after_a_restart_with_secrets_masked(stage):
    configure(stage, "holoworld")
    await stage.start()
    thread = await browse(stage, stage.alice, "config", f"key={API_KEY} " + "filler " * 3000 + "LAST")
    await stage.quiet()
    await stage.stop()
    await stage.start()
    details = await stage.press(stage.alice, await stage.button(thread, "Details"), "Details")
    assert details.messages[0]["flags"] & EPHEMERAL
    assert "LAST" in stage.answer(details) and API_KEY not in stage.answer(details)


@pytest.mark.both_engines
async def test_a_flagged_result_can_be_hidden_from_the_thread(stage):
    configure(stage, "holoworld")
    await stage.start()
    await stage.slash(stage.mod, stage.general, "server log", channel=stage.mod_channel)
    thread = await browse(stage, stage.alice, "jokes", "something nasty")
    await stage.until(lambda: stage.card(stage.mod_channel, "something nasty"), "the log entry")
    await stage.press(stage.mod, await stage.button(stage.mod_channel, "Hide"), "Hide")
    await stage.until(lambda: "something nasty" not in stage.shown(thread), "the result to be hidden")
    assert "nasty" in stage.answer(await stage.slash(stage.mod, stage.general, "audit search", text="jokes"))


@pytest.mark.both_engines
async def test_approval_is_a_moderators_outlives_a_restart_and_runs_once(stage):
    await start_with_clock(stage, 'approve = ["clock.*"]')
    thread = await stage.open_thread(stage.alice, "what time is it?")
    pending = await stage.button(thread, "Approve")
    refused = await stage.press(stage.alice, pending, "Approve")
    assert refused.messages[0]["flags"] & EPHEMERAL
    await stage.stop()
    await stage.start()
    await stage.quiet(3)
    assert strikes(stage) == 0
    pending = dict(await stage.button(thread, "Approve"))
    await asyncio.gather(stage.press(stage.mod, pending, "Approve"), stage.press(stage.mod, pending, "Approve"))
    await stage.sees(thread, "That is all.")
    await stage.quiet(2)
    assert strikes(stage) == 1 and not any(button_of(m, "Approve") for m in stage.replies(thread))


async def test_a_denied_call_never_runs(stage):
    await start_with_clock(stage)
    await stage.slash(stage.mod, stage.general, "server tool", name="clock.strike", rule="ask")
    thread = await stage.open_thread(stage.alice, "what time is it?")
    await stage.press(stage.mod, await stage.button(thread, "Deny"), "Deny")
    await stage.sees(thread, "That is all.")
    assert strikes(stage) == 0


@pytest.mark.both_engines
async def test_a_daily_budget_holds_across_a_restart(stage):
    configure(stage)
    await stage.start()
    await stage.slash(stage.mod, stage.general, "server budget", tokens=100)
    thread = await stage.open_thread(stage.alice, "hi")  # the backend reports 120 tokens
    await stage.sees(thread, "Fine.")
    await stage.quiet()
    assert "120" in stage.answer(await stage.slash(stage.alice, thread, "usage"))
    await stage.stop()
    await stage.start()
    before = len(stage.replies(thread))
    stage.say(stage.alice, thread, "more")
    await stage.until(lambda: len(stage.replies(thread)) > before, "a notice")
    assert len(stage.backend.requests) == 1 and "<t:" in visible_text(stage.replies(thread)[-1])
    await stage.sees(await stage.open_thread(stage.bob, "hi"), "Fine.")


@pytest.mark.both_engines
async def test_a_suspended_member_is_refused_on_every_way_in(stage):
    configure(stage)
    await stage.start()
    thread = await stage.open_thread(stage.alice, "hi")
    await stage.sees(thread, "Fine.")
    await stage.slash(stage.mod, stage.general, "server suspend", member=stage.alice)
    stage.say(stage.alice, thread, "more")
    stage.say(stage.alice, stage.general, f"{stage.mention} more")
    await stage.slash(stage.alice, stage.general, "chat", prompt="more")
    await stage.slash(stage.alice, thread, "agent", name="holoworld")
    await stage.quiet()
    assert len(stage.backend.requests) == 1
    stage.say(stage.bob, thread, "my turn")
    await stage.until(lambda: len(stage.backend.requests) == 2, "bob's request")
    assert stage.backend.requests[-1].dialect == "openai"
