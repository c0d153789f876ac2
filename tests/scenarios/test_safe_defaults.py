"""Strangers' servers, restored backups, a wrong clock, and the bot's own copies of a member's words."""

import asyncio
import json
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from bot.engines import sqlite_files
from bot.engines.encryption import SqliteFile
from rig.clock import start_with_clock, strikes
from rig.config import configure
from rig.script import Pause, Say, Tool
from rig.world import new_user

pytestmark = pytest.mark.embedded


def strangers_server(stage):
    guild = stage.world.add_guild()
    guild.owner = guild.add_member(new_user("sam"))
    return guild, stage.world.add_channel(guild, "general")


def back_up(stage):
    sqlite_files.copy(SqliteFile(stage.folder / "data/threadwise.db", ""), SqliteFile(stage.folder / "copy.db", ""))


async def restore(stage):
    await stage.stop()
    shutil.rmtree(stage.folder / "data")
    (stage.folder / "data").mkdir()
    shutil.copy(stage.folder / "copy.db", stage.folder / "data/threadwise.db")
    await stage.start()


async def answers(stage, thread, count):
    await stage.until(lambda: stage.shown(thread).count("-# openai") == count, f"{count} answers")


async def forget(stage, user):
    await stage.press(user, (await stage.slash(user, stage.general, "forget")).messages[0], "Erase")


async def test_a_stranger_who_invites_the_app_after_it_was_made_public_is_refused_but_can_forget(bot):
    await bot.ready()
    bot.world.portal["bot_public"] = True
    guild, channel = strangers_server(bot)
    bot.invite_to(guild)
    await bot.until(lambda: f"Server {guild.id} is not yours" in bot.log(), "the verdict")
    bot.say(guild.owner, channel, f"{bot.mention} hello")
    await bot.sees(channel, guild.id)
    assert "Erase what I have stored" in bot.answer(await bot.slash(guild.owner, channel, "forget"))
    assert not bot.backend.requests


@pytest.mark.parametrize(
    ("state", "role", "is_served"), [(2, "mods", True), (1, "mods", False), (2, "@everyone", False)]
)
async def test_a_teams_app_serves_a_server_that_an_accepted_teammate_manages(stage, state, role, is_served):
    guild, channel = strangers_server(stage)
    stage.world.portal["bot_public"] = True
    stage.world.add_to_team(guild.add_member(new_user("tess"), role), state)
    configure(stage)
    await stage.start()
    assert ("tokens today" in stage.answer(await stage.slash(guild.owner, channel, "usage"))) is is_served


async def test_a_direct_message_needs_a_served_server_in_common(stage):
    guild, _ = strangers_server(stage)
    stage.world.portal["bot_public"] = True
    stage.env = {"ALLOW_DMS": "true"}
    configure(stage)
    await stage.start()
    await stage.ready()
    await stage.exchange(stage.alice, stage.world.add_dm(stage.alice), "hello")
    stage.say(guild.owner, direct := stage.world.add_dm(guild.owner), "hello")
    await stage.sees(direct, "only the members of a server")


@pytest.mark.slow
async def test_a_kick_and_a_new_invite_keep_the_knowledge(bot):
    message = bot.say(bot.mod, bot.general, "Stoneware fires at 1222 degrees.")
    await bot.submit(bot.mod, await bot.on_message(bot.mod, "Add to knowledge", message), "Kiln")
    thread = await bot.opened()
    bot.kick_from(bot.guild)
    await bot.until(lambda: not rows(bot, "SELECT 1 FROM conversations"), "the history to go")
    bot.invite_to(bot.guild)
    await bot.until(lambda: not rows(bot, "SELECT 1 FROM departures"), "the return")
    assert "1222" in (await bot.exchange(bot.alice, thread, "how hot for stoneware?"))[1].text


def rows(stage, query):
    with closing(sqlite3.connect(stage.folder / "data/threadwise.db")) as db:
        return db.execute(query).fetchall()


@pytest.mark.slow
async def test_after_a_restore_answered_questions_enter_the_history_and_only_open_ones_are_answered(stage):
    await start_with_clock(stage)
    old = await stage.opened("strike the hour")
    back_up(stage)
    stage.say(stage.alice, old, "and once more")
    await answers(stage, old, 2)
    new = await stage.opened("strike it in a new thread", stage.bob)
    await stage.stop()
    stage.say(stage.bob, new, "asked while you were away")
    await stage.start()
    await answers(stage, new, 2)
    await stage.stop()
    stage.say(stage.alice, old, "nobody has answered this")
    stage.backend.otherwise = lambda request: [Say("Fine.")]
    await stage.start()
    await answers(stage, old, 3)
    await restore(stage)
    for thread, said in ((old, "and once more"), (new, "in a new thread")):
        _, request = await stage.exchange(stage.alice, thread, "what have you done?")
        assert said in request.text and request.text.count("That is all.") == 2
    await answers(stage, old, 4)
    await answers(stage, new, 3)
    assert strikes(stage) == 4


@pytest.mark.slow
async def test_a_reply_that_was_under_way_when_the_backup_was_made_is_not_written_again(bot):
    bot.backend.will(Say("Sending"), Pause(1), Say(" the coins."))
    thread = await bot.open_thread(bot.alice, "send bob 10 coins")
    await bot.sees(thread, "Sending")
    back_up(bot)
    await answers(bot, thread, 1)
    await bot.exchange(bot.alice, thread, "thanks")
    await answers(bot, thread, 2)
    await restore(bot)
    _, request = await bot.exchange(bot.alice, thread, "what have you done?")
    assert len(bot.backend.requests) == 3
    assert "Sending the coins." in request.text and "Answer 1." in request.text and "Answer 1." in bot.shown(thread)


async def test_a_question_is_answered_after_a_kill_though_an_earlier_answer_stands_below_it(bot):
    bot.backend.will(Pause(0.5), Say("First."))
    thread = await bot.open_thread(bot.alice, "one")
    await bot.until(lambda: bot.backend.requests, "the request")
    await bot.stop(signal.SIGKILL)
    bot.say(bot.bob, thread, "two")
    await bot.start()
    await answers(bot, thread, 2)


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [-7200, 7200, 400 * 86_400])
async def test_a_wrong_clock_costs_no_history_and_no_answer(stage, monkeypatch, seconds):
    configure(stage)
    await stage.start()
    thread = await stage.opened("my colour is teal")
    await stage.stop()
    stage.say(stage.alice, thread, "asked while you were away")
    wrong = SimpleNamespace(time=lambda: time.time() + seconds, monotonic=time.monotonic)
    monkeypatch.setattr("bot.domain.clock.time", wrong)
    monkeypatch.setattr("bot.domain.clock._start_of_monotonic", None)
    await stage.start()
    await answers(stage, thread, 2)
    assert "teal" in stage.backend.requests[-1].text and "clock is off" in stage.log()
    await forget(stage, stage.bob)
    await asyncio.sleep(1)  # Discord tells the time in whole seconds
    await stage.exchange(stage.bob, thread, "let us start afresh")


@pytest.mark.both_engines
@pytest.mark.parametrize("private", [False, True])
async def test_forget_takes_down_a_chat_prompt_and_the_threads_name(bot, private):
    await bot.slash(bot.alice, bot.general, "chat", prompt="I live at 9 Quince Lane", private=private)
    thread = await bot.until(
        lambda: next((c for c in bot.world.channels.values() if "Quince" in c["name"]), None), "it"
    )
    await answers(bot, thread, 1)
    bot.set_thread(thread, archived=True)
    await forget(bot, bot.alice)
    await bot.until(lambda: thread["name"] == "Conversation" and thread["thread_metadata"]["archived"], "the new name")
    assert "Quince" not in bot.shown(bot.general) + bot.shown(thread)


@pytest.mark.slow
async def test_forget_takes_down_a_transcript(stage):
    configure(stage, extra='[transcription]\nprovider = "openai"\nmodel = "whisper-1"')
    await stage.start()
    thread = await stage.opened(user=stage.bob)
    stage.say(stage.alice, thread, "", [("voice-message.ogg", b"OggSI live at 9 Quince Lane", "audio/ogg")])
    await answers(stage, thread, 2)
    assert stage.shown(thread).count("Quince") == 1
    await forget(stage, stage.alice)
    await stage.until(lambda: "Quince" not in stage.shown(thread), "the words to go")
    assert thread["name"] == "hello" and stage.shown(thread).count("Fine.") == 2


@pytest.mark.slow
@pytest.mark.both_engines
async def test_forget_takes_a_posts_title_from_under_the_answers_that_cited_it(stage):
    forum = stage.add_help_forum()
    post = stage.post(stage.alice, forum, "Glaze crawls at Zanzibarbara's", "It crawls off the rim.", ["Solved"])
    stage.say(stage.mod, post, "Wipe the bisque first.")
    configure(stage)
    await stage.start()
    await stage.slash(stage.mod, stage.general, "knowledge add", channel=forum)
    stage.backend.will(Say("Wipe it first [1]."))
    thread = await stage.opened("why does my glaze crawl?", stage.bob)
    assert "Zanzibarbara" in stage.shown(thread)
    assert "Zanzibarbara" in stage.answer(await stage.slash(stage.bob, thread, "export"))
    await forget(stage, stage.alice)
    await stage.until(lambda: "Zanzibarbara" not in stage.shown(thread), "the title to go")
    assert "Wipe it first" in stage.shown(thread) and not stage.files_holding("Zanzibarbara")


async def test_the_asker_allows_a_made_up_address_with_the_cards_button(stage):
    configure(stage, agent='tools = ["web_fetch"]')
    await stage.start()
    stage.backend.will(Tool("web_fetch", json.dumps({"url": f"{stage.world.base_url}/made-up"})))
    await stage.slash(stage.alice, stage.general, "chat", prompt="my secret", private=True)
    thread = await stage.until(lambda: next((c for c in stage.world.channels.values() if c["type"] == 12), None), "it")
    card = await stage.button(thread, "Approve")
    assert "moderator" not in stage.shown(thread)
    assert not stage.answer(await stage.press(stage.alice, card, "Approve")).count("moderators")
    await stage.sees(thread, "only public addresses")
