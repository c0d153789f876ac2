"""The log channel, searching, flagging and hiding."""

import csv
import io
import json

import pytest

from rig.backend import API_KEY
from rig.config import configure
from rig.rest import Fault
from rig.script import Say, Tool
from rig.stage import button_of
from rig.world import EPHEMERAL, new_user, visible_text

pytestmark = pytest.mark.embedded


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


def entries(stage):
    """The log's messages about calls and exchanges."""
    return [message for message in stage.replies(stage.mod_channel) if message["components"]]


async def search(stage, user=None, **filters):
    return await stage.slash(user or stage.mod, stage.general, "audit search", **filters)


async def browse_as(stage, user, query, result, channel=None):
    stage.backend.will(Tool("browsing", query, result), Say("Done."))
    thread = await stage.open_thread(user, "look it up", channel=channel)
    await stage.sees(thread, "Done.")
    return thread


@pytest.mark.slow
@pytest.mark.both_engines
async def test_flag_review_hide_and_unhide_record_who_and_when(desk):
    thread, log = await browse(desk, "nasty"), desk.mod_channel
    await desk.submit(desk.mod, await desk.press(desk.mod, await desk.button(log, "Flag"), "Flag"), "look at this")
    await desk.until(lambda: desk.card(log, f"Flagged by <@{desk.mod['id']}> <t:", "look at this"), "the note")
    assert "nasty" in desk.answer(await search(desk, status="unreviewed"))
    assert "for moderators" in desk.answer(await desk.press(desk.alice, entries(desk)[0], "Hide"))
    await desk.press(desk.mod, entries(desk)[0], "Mark reviewed")
    await desk.press(desk.mod, entries(desk)[0], "Hide")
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
    assert len(entries(desk)) == 1


async def test_a_report_pings_only_the_role_that_the_server_chose(desk):
    role = desk.guild.roles["mods"]
    await desk.slash(desk.mod, desk.general, "server log", channel=desk.mod_channel, ping=role)
    card = await desk.button(await browse(desk, "@everyone <@&1>"), "Report")
    await desk.press(desk.bob, card, "Report")
    assert "already" in desk.answer(await desk.press(desk.bob, card, "Report"))
    await desk.sees(desk.mod_channel, "A member reported")
    await desk.settled()
    assert len(entries(desk)) == 1 and desk.world.pings == [role["id"]]
    desk.world.pings.clear()


@pytest.mark.slow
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
    assert len(entries(desk)) == 2


@pytest.mark.slow
@pytest.mark.both_engines
async def test_a_search_pages_and_opens_its_hits_after_a_restart(desk):
    await browse(desk, *(f"tide {n}" for n in range(7)), "ferry")
    (page,) = (await search(desk, text="tide", tool="browsing", days=1)).messages
    assert "tide 6" in visible_text(page) and "tide 1" not in visible_text(page)
    await desk.stop()
    await desk.start()
    await desk.press(desk.mod, page, "Next")
    assert "tide 1" in visible_text(page) and "tide 6" not in visible_text(page) and not button_of(page, "Next")
    (hit,) = (await desk.press(desk.mod, page, "Open #7")).messages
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


async def test_a_card_is_hidden_even_if_discord_was_down_and_the_bot_restarted(desk):
    thread = await browse(desk, "nasty")
    entry = await desk.button(desk.mod_channel, "Hide")
    desk.rest.faults.append(Fault("edit_message", 503, times=999))
    await desk.press(desk.mod, entry, "Hide")
    await desk.stop()
    desk.rest.faults.clear()
    await desk.start()
    await desk.until(lambda: "nasty" not in desk.shown(thread), "the card to be hidden")


@pytest.mark.both_engines
async def test_calls_reach_the_log_channel_and_the_search(stage):
    configure(stage, "holoworld")
    await stage.start()
    await stage.slash(stage.alice, stage.general, "server log", channel=stage.general)
    await stage.slash(stage.mod, stage.general, "server log", channel=stage.mod_channel)
    await stage.slash(stage.alice, stage.general, "server log", channel=stage.general)
    thread = await browse_as(stage, stage.alice, "tide times", "High tide 06:12")
    await browse_as(stage, stage.bob, "=1+1 ferry prices", "Nine euros")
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
    await browse_as(stage, stage.alice, "tide times", "High tide 06:12")
    assert "06:12" in stage.answer(await stage.slash(stage.mod, stage.general, "audit search", text="tide"))
    assert "06:12" not in stage.answer(await stage.slash(stage.bob, lobby, "audit search", text="tide"))


async def test_details_give_the_whole_result_after_a_restart_with_secrets_masked(stage):
    configure(stage, "holoworld")
    await stage.start()
    thread = await browse_as(stage, stage.alice, "config", f"key={API_KEY} " + "filler " * 3000 + "LAST")
    await stage.settled()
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
    thread = await browse_as(stage, stage.alice, "jokes", "something nasty")
    await stage.until(lambda: stage.card(stage.mod_channel, "something nasty"), "the log entry")
    await stage.press(stage.mod, await stage.button(stage.mod_channel, "Hide"), "Hide")
    await stage.until(lambda: "something nasty" not in stage.shown(thread), "the result to be hidden")
    assert "nasty" in stage.answer(await stage.slash(stage.mod, stage.general, "audit search", text="jokes"))
