"""Reminders and schedules as members and managers see them."""

import json
import signal
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from rig.config import configure
from rig.permissions import May
from rig.rest import LOST, Fault
from rig.script import Refuse, Tool
from rig.world import EPHEMERAL, visible_text

pytestmark = pytest.mark.embedded
slow = pytest.mark.slow
DAY = 86_400


@pytest.fixture
async def bot(stage):
    configure(stage, agent='tools = ["remind"]')
    stage.news = stage.world.add_channel(stage.guild, "news")
    await stage.start()
    return stage


def take_pings(bot):
    pings, bot.world.pings[:] = list(bot.world.pings), []
    return pings


def will_remind(bot, text, seconds):
    when = datetime.now(UTC) + timedelta(seconds=seconds)
    bot.backend.will(Tool("remind", json.dumps({"when": when.isoformat(), "text": text})))


async def set_reminder(bot, text="Buy rope", seconds=DAY):
    will_remind(bot, text, seconds)
    thread = await bot.opened("remind me")
    await bot.settled()
    return thread


def change_database(bot, statement):
    with closing(sqlite3.connect(bot.folder / "data/threadwise.db")) as db, db:
        return db.execute(statement).fetchall()


async def restart(bot, *statements):
    """Kills the bot, and starts it on a database in which time has passed."""
    await bot.stop(signal.SIGKILL)
    for statement in statements:
        change_database(bot, statement)
    await bot.start()
    await bot.ready()
    await bot.settled()


def overdue(table, seconds):
    return f"UPDATE {table} SET due_at = {int(time.time() - seconds)}"


# Reminders


@pytest.mark.slow
@pytest.mark.both_engines
async def test_a_reminder_pings_its_member_alone_and_can_be_dismissed(bot):
    thread = await set_reminder(bot, f"Buy **rope**, @everyone and <@{bot.bob['id']}>", seconds=3)
    assert bot.card(thread, ":f>. `/reminders`")
    post = await bot.button(thread, "Dismiss")
    assert take_pings(bot) == [bot.alice["id"]] and "late" not in post["content"] and len(bot.backend.requests) == 2
    assert "someone else's" in bot.answer(await bot.press(bot.bob, post, "Dismiss"))
    await bot.press(bot.alice, post, "Dismiss")
    assert not bot.with_button(thread, "Dismiss")


@slow
async def test_a_late_reminder_says_so_and_comes_once_though_its_send_is_lost_and_forgotten(bot):
    thread = await set_reminder(bot)
    bot.set_thread(thread, archived=True)
    bot.world.nonce_seconds = 0
    bot.rest.faults.append(Fault("create_message", LOST, applied=True))
    change_database(bot, overdue("reminders", 400))
    change_database(bot, "CREATE TABLE saved AS SELECT * FROM reminders")
    await restart(bot)
    assert "is late" in bot.with_button(thread, "Dismiss")["content"]
    await restart(bot, "INSERT INTO reminders SELECT * FROM saved")  # as if it had died before it could store that
    assert take_pings(bot) == [bot.alice["id"]] and not change_database(bot, "SELECT * FROM reminders")


@slow
@pytest.mark.parametrize("is_heard", [True, False])
async def test_a_reminder_goes_with_its_thread(bot, is_heard):
    thread = await set_reminder(bot)
    del bot.world.channels[thread["id"]]
    if is_heard:
        bot.world.dispatch("THREAD_DELETE", thread)
        await bot.settled()
    else:
        await restart(bot, overdue("reminders", 1))
    assert "no reminders" in bot.answer(await bot.slash(bot.alice, bot.general, "reminders"))


@slow
async def test_a_reminder_from_an_answer_in_the_channel_comes_there(bot):
    await bot.slash(bot.mod, bot.general, "server channel", channel=bot.general, replies="channel")
    will_remind(bot, "Buy rope", 3)
    bot.say(bot.alice, bot.general, f"{bot.mention} remind me")
    await bot.button(bot.general, "Dismiss")
    assert take_pings(bot) == [bot.alice["id"]]


@slow
async def test_the_list_is_private_and_a_reminder_is_cancelled_by_its_choice_number_or_words(bot):
    async def reminders(user=bot.alice, **options):
        return await bot.slash(user, bot.general, "reminders", **options)

    for days, text in enumerate(("Buy rope", "Buy nails", "Feed the cat"), 1):
        await set_reminder(bot, text, days * DAY)
    listed = await reminders(timezone="tokyo")
    assert listed.messages[0]["flags"] & EPHEMERAL and "3 of 25" in bot.answer(listed)
    assert "Asia/Tokyo" in bot.answer(listed) and "Tokyo" not in bot.answer(await reminders(timezone="none"))
    (choice,) = (await reminders(focus="cancel", cancel="cat")).callback["data"]["choices"]
    for user, typed in ((bot.bob, choice["value"]), (bot.alice, "buy"), (bot.alice, "4")):
        assert "not exactly one" in bot.answer(await reminders(user, cancel=typed))
    for typed, gone in ((choice["value"], "cat"), ("1", "rope"), ("NAILS", "nails")):
        left = bot.answer(await reminders(cancel=typed))
        assert "cancelled" in left and gone not in left


# Schedules


async def schedule(bot, prompt="Sum up the day.", by=None, name="digest", **options):
    """Returns what the manager is told."""
    use = await bot.slash(by or bot.mod, bot.general, "server schedule", name=name, **options)
    if use.callback["type"] == 9:
        use = await bot.submit(by or bot.mod, use, prompt)
    await bot.settled()
    return bot.answer(use)


async def saved(bot, **options):
    far_from_now = datetime.now(UTC) + timedelta(hours=12)
    return await schedule(bot, when=f"daily {far_from_now:%H:%M}", channel=bot.news, **options)


def threads_of(bot):
    return [thread for thread in bot.world.channels.values() if thread.get("parent_id") == bot.news["id"]]


async def warnings(bot):
    return bot.answer(await bot.slash(bot.mod, bot.general, "audit changes"))


@pytest.mark.both_engines
async def test_a_run_is_its_managers_question_in_a_new_thread_and_goes_with_their_forget(bot):
    assert "next on <t:" in await saved(bot, prompt="Sum up the quokkas, @everyone.", agent="anthropic")
    assert "is running" in await schedule(bot, run=True)
    (thread,) = threads_of(bot)
    assert thread["name"].startswith("digest · 20") and "Fine." in bot.shown(thread)
    (request,) = bot.backend.requests
    assert request.dialect == "anthropic" and "morgan: Sum up the quokkas" in request.text
    assert "120" in bot.answer(await bot.slash(bot.mod, bot.general, "usage"))
    await bot.exchange(bot.bob, thread, "tell me more")

    await bot.press(bot.mod, (await bot.slash(bot.mod, bot.general, "forget")).messages[0], "Erase")
    await bot.until(lambda: "quokka" not in bot.shown(bot.news), "the prompt to be taken down")
    assert "digest" not in bot.answer(await bot.slash(bot.mod, bot.general, "server show"))


@slow
async def test_of_missed_runs_one_is_made_up_once_even_if_the_database_goes_back(bot):
    await saved(bot)
    bot.world.nonce_seconds = 0
    bot.rest.faults.append(Fault("create_message", LOST, applied=True))
    await restart(bot, "UPDATE schedules SET due_at = due_at - 5 * 86400")
    await restart(bot)
    await restart(bot, "UPDATE schedules SET due_at = due_at - 86400")
    assert len(bot.replies(bot.news)) == len(threads_of(bot)) == len(bot.backend.requests) == 1


@slow
async def test_three_failures_in_a_row_pause_it_until_it_is_saved_again(bot):
    await bot.slash(bot.mod, bot.general, "server log", channel=bot.mod_channel)
    await saved(bot)
    for works in (False, False, True, False, False):
        if not works:
            bot.backend.will(Refuse(400, "No."))
        assert "is running" in await schedule(bot, run=True)
    await bot.slash(bot.mod, bot.general, "server pause")
    assert "paused me" in await schedule(bot, run=True)
    await bot.slash(bot.mod, bot.general, "server resume")
    assert "in a row" not in await warnings(bot)
    await bot.slash(bot.mod, bot.general, "server budget", tokens=1)
    assert "did not run" in await schedule(bot, run=True) and len(bot.replies(bot.news)) == 5
    await bot.sees(bot.mod_channel, "failed 3 times in a row")
    assert bot.shown(bot.mod_channel).count("Its thread says why") == 4

    await bot.slash(bot.mod, bot.general, "server budget", tokens=-1)
    await restart(bot, overdue("schedules", 1))
    assert "paused until" in await schedule(bot, run=True) and len(threads_of(bot)) == 5
    assert "paused after" in bot.answer(await bot.slash(bot.mod, bot.general, "server show"))
    await schedule(bot)
    assert "is running" in await schedule(bot, run=True) and len(threads_of(bot)) == 6


@slow
@pytest.mark.parametrize("fault", ["Manage Server", "left the server", "View Channel", "got no thread"])
async def test_a_run_that_cannot_happen_is_reported(bot, fault):
    manager = bot.guild.add_member(bot.bob, "mods")
    await saved(bot, by=manager)
    if fault == "Manage Server":
        bot.guild.add_member(manager)
    elif fault == "left the server":
        del bot.guild.members[manager["id"]]
    elif fault == "View Channel":
        bot.permit(bot.news, manager, deny=May.VIEW)
    else:
        bot.rest.faults.append(Fault("create_thread", 400, 160006))
    await restart(bot, overdue("schedules", 1))
    await restart(bot)
    assert fault in await warnings(bot) and not threads_of(bot)


@slow
async def test_bad_input_is_refused_and_a_change_keeps_what_it_leaves_out(bot):
    assert "needs `when`" in await schedule(bot)
    assert "once an hour" in await schedule(bot, when="* * * * *")
    assert "no time zone" in await schedule(bot, when="daily 09:00", timezone="PST")
    assert "not an agent" in await schedule(bot, when="daily 09:00", agent="nobody")
    assert "needs a prompt" in await schedule(bot, " ", when="daily 09:00")
    assert "Manage Server" in await schedule(bot, by=bot.alice, when="daily 09:00")
    assert "none of this server's" in await schedule(bot, run=True)

    await schedule(bot, "First words.", when="daily 09:00", timezone="Asia/Tokyo", channel=bot.news)
    form = await bot.slash(bot.mod, bot.general, "server schedule", name="DIGEST", when="weekly fri 18:00")
    assert "First words." in json.dumps(form.callback)
    told = visible_text((await bot.submit(bot.mod, form, "Other words.")).messages[0])
    assert all(part in told for part in ("**digest**", "weekly fri 18:00", "Asia/Tokyo", bot.news["id"]))
    assert "Other words." in await schedule(bot, remove=True)
