"""Reviewing, searching and approving."""

import json

import pytest

from rig.clock import start_with_clock, strikes
from rig.config import configure
from rig.rest import Fault
from rig.script import Say, Tool
from rig.stage import button_of
from rig.world import new_user, visible_text


@pytest.fixture
async def desk(stage):
    configure(stage, "holoworld")
    stage.junior = stage.guild.add_member(new_user("junior"), "junior mods")
    await stage.start()
    await stage.slash(stage.mod, stage.general, "server log", channel=stage.mod_channel)
    return stage


async def browse(stage, *queries, channel=None):
    stage.backend.will(*(Tool("browsing", query, f"about {query}") for query in queries), Say("Done."))
    thread = await stage.open_thread(stage.alice, "look it up", channel=channel)
    await stage.sees(thread, "Done.")
    return thread


async def search(stage, user=None, **filters):
    return await stage.slash(user or stage.mod, stage.general, "audit search", **filters)


@pytest.mark.both_engines
async def test_flag_review_hide_and_unhide_record_who_and_when(desk):
    thread, log = await browse(desk, "nasty"), desk.mod_channel
    await desk.submit(desk.mod, await desk.press(desk.mod, await desk.button(log, "Flag"), "Flag"), "look at this")
    await desk.until(lambda: desk.card(log, f"Flagged by <@{desk.mod['id']}> <t:", "look at this"), "the note")
    assert "nasty" in desk.answer(await search(desk, status="unreviewed"))
    assert "for moderators" in desk.answer(await desk.press(desk.alice, desk.replies(log)[0], "Hide"))
    await desk.press(desk.mod, desk.replies(log)[0], "Mark reviewed")
    await desk.press(desk.mod, desk.replies(log)[0], "Hide")
    assert "nasty" not in desk.answer(await search(desk, status="unreviewed"))

    card = await desk.button(thread, "Details")
    seen = [
        await desk.press(desk.alice, card, "Details"),
        await desk.slash(desk.alice, thread, "export", format="json"),
    ]
    assert "nasty" not in desk.shown(thread) + "".join(map(desk.answer, seen))
    assert "nasty" not in (await desk.exchange(desk.alice, thread, "what did it say?"))[1].text
    await desk.press(desk.mod, await desk.button(log, "Unhide"), "Unhide")
    await desk.sees(thread, "about nasty")
    assert len(desk.replies(log)) == 1


async def test_a_report_pings_only_the_role_that_the_server_chose(desk):
    role = desk.guild.roles["mods"]
    await desk.slash(desk.mod, desk.general, "server log", channel=desk.mod_channel, ping=role)
    card = await desk.button(await browse(desk, "@everyone <@&1>"), "Report")
    await desk.press(desk.bob, card, "Report")
    assert "already" in desk.answer(await desk.press(desk.bob, card, "Report"))
    await desk.sees(desk.mod_channel, "A member reported")
    await desk.quiet()
    assert len(desk.replies(desk.mod_channel)) == 1 and desk.world.pings == [role["id"]]
    desk.world.pings.clear()


async def test_a_broken_log_channel_slows_no_reply_and_loses_no_record(desk):
    assert "Everyone can read" in desk.answer(
        await desk.slash(desk.mod, desk.general, "server log", channel=desk.general)
    )
    await desk.slash(desk.mod, desk.general, "server log", channel=desk.mod_channel)
    channel = desk.world.channels.pop(desk.mod_channel["id"])
    await browse(desk, "first", "second")
    await desk.stop()
    desk.world.channels[channel["id"]] = channel
    desk.rest.faults.append(Fault("create_message", 503, applied=True))
    await desk.start()
    await desk.until(lambda: desk.card(channel, "first") and desk.card(channel, "second"), "both entries")
    assert len(desk.replies(channel)) == 2


@pytest.mark.both_engines
async def test_a_search_pages_and_opens_its_hits_after_a_restart(desk):
    await browse(desk, *(f"tide {n}" for n in range(7)), "ferry")
    (page,) = (await search(desk, text="tide", tool="browsing", days=1)).messages
    assert "tide 6" in visible_text(page) and "tide 1" not in visible_text(page)
    await desk.stop()
    await desk.start()
    await desk.press(desk.mod, page, "Next")
    assert "tide 1" in visible_text(page) and "tide 6" not in visible_text(page) and not button_of(page, "Next")
    (hit,) = (await desk.press(desk.mod, page, "Open 7")).messages
    await desk.press(desk.mod, hit, "Hide")
    assert "about tide 0" in visible_text(hit) and button_of(hit, "Unhide")


async def test_search_export_and_stats_leave_out_channels_that_the_caller_cannot_view(desk):
    await browse(desk, "public")
    await browse(desk, "staffonly", channel=desk.mod_channel)
    assert "staffonly" in desk.answer(await search(desk)) and "staffonly" not in desk.answer(
        await search(desk, desk.junior)
    )
    (file,) = (await desk.slash(desk.junior, desk.general, "audit export", format="jsonl")).messages[0]["attachments"]
    assert [json.loads(line)["query"] for line in desk.world.files[file["id"]].splitlines()] == ["public"]
    assert "browsing: 1 call, 0% failed" in desk.answer(await desk.slash(desk.junior, desk.general, "audit stats"))
    offered = await desk.slash(desk.alice, desk.general, "audit search", focus="tool", tool="")
    assert offered.callback["data"]["choices"] == []


async def test_a_named_role_moderates_but_does_not_manage(stage):
    configure(stage)
    helpers = stage.guild.add_role("helpers", 0)
    stage.guild.add_member(stage.bob, "helpers")
    await stage.start()
    assert "for moderators" in stage.answer(await search(stage, stage.bob))
    await stage.slash(stage.mod, stage.general, "server moderators", role=helpers)
    assert "No tool calls" in stage.answer(await search(stage, stage.bob))
    assert "Manage Server" in stage.answer(await stage.slash(stage.bob, stage.general, "server budget", tokens=1))


async def test_only_a_manager_approves_their_own_request_and_old_buttons_tell_the_truth(stage):
    junior = stage.guild.add_member(new_user("junior"), "junior mods")
    await start_with_clock(stage, 'approve = ["clock.*"]')
    await stage.slash(stage.mod, stage.general, "server log", channel=stage.mod_channel)
    loosened = await stage.slash(stage.mod, stage.general, "server tool", name="clock.strike", rule="allow")
    assert "cannot loosen" in stage.answer(loosened)
    thread = await stage.open_thread(junior, "time?")
    card, entry = dict(await stage.button(thread, "Approve")), await stage.button(stage.mod_channel, "Approve")
    assert all("moderator" in m["content"] and '"hour": 3' in visible_text(m) for m in (card, entry))
    assert "Another moderator" in stage.answer(await stage.press(junior, card, "Approve"))
    await stage.press(stage.mod, entry, "Approve")
    assert "already approved" in stage.answer(await stage.press(stage.mod, card, "Deny"))
    await stage.press(stage.mod, await stage.button(await stage.open_thread(stage.mod, "time?"), "Approve"), "Approve")
    await stage.until(lambda: strikes(stage) == 2, "both runs")


async def test_a_wait_can_expire_or_be_stopped(stage):
    stage.env = {"APPROVAL_TIMEOUT": "4"}
    await start_with_clock(stage, 'approve = ["clock.*"]')
    stopped = await stage.open_thread(stage.alice, "time?")
    card = dict(await stage.button(stopped, "Approve"))
    await stage.press(stage.alice, card, "Stop")
    assert "withdrawn" in stage.answer(await stage.press(stage.mod, card, "Approve"))
    await stage.sees(await stage.open_thread(stage.alice, "time?"), "That is all.")
    assert "expired" in stage.backend.requests[-1].text and strikes(stage) == 0


async def test_a_denied_tool_is_withheld_and_a_providers_cannot_wait(stage):
    configure(stage, "assistive", agent='tools = ["calculator"]')
    await stage.start()
    held = await stage.slash(stage.mod, stage.general, "server tool", name="browsing", rule="ask")
    assert "cannot wait for approval" in stage.answer(held)
    blank = await stage.slash(stage.mod, stage.general, "server tool", name=" ", rule="deny")
    assert "Give a tool's name" in stage.answer(blank)
    await stage.slash(stage.mod, stage.general, "server tool", name="*", rule="deny")
    stage.backend.will(Tool("calculator", '{"expression":"6*7"}'))
    await stage.opened()
    assert not {"tools", "custom_tools"} & set(stage.backend.requests[0].body)
    assert "denied" in stage.backend.requests[1].body["messages"][-1]["content"]


async def test_a_card_is_hidden_even_if_discord_was_down_and_the_bot_restarted(desk):
    thread = await browse(desk, "nasty")
    entry = await desk.button(desk.mod_channel, "Hide")
    desk.rest.faults.append(Fault("edit_message", 503, times=999))
    await desk.press(desk.mod, entry, "Hide")
    await desk.stop()
    desk.rest.faults.clear()
    await desk.start()
    await desk.until(lambda: "nasty" not in desk.shown(thread), "the card to be hidden")


async def test_a_request_is_still_ones_own_when_another_member_joins_its_turn(stage):
    junior = stage.guild.add_member(new_user("junior"), "junior mods")
    await start_with_clock(stage, 'approve = ["clock.*"]')
    stage.backend.will(Say("one two three", rate=2))
    thread = await stage.open_thread(stage.alice, "count")
    await stage.sees(thread, "one")
    stage.say(junior, thread, "time?")
    stage.say(stage.bob, thread, "yes, tell us")
    assert "Another moderator" in stage.answer(
        await stage.press(junior, await stage.button(thread, "Approve"), "Approve")
    )
