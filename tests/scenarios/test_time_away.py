"""Edits and deletions that the bot did not hear."""

import re
import signal

import pytest

from bot.discord_ui.inbound import history_sync
from rig.config import configure
from rig.permissions import May
from rig.rest import Fault
from rig.script import Say, Tool
from rig.world import FORUM, new_user

pytestmark = pytest.mark.embedded


async def go_offline(stage):
    await stage.settled()
    await stage.stop()


def reply_to(message):
    reference = {"message_id": message["id"], "channel_id": message["channel_id"]}
    return {"type": 19, "message_reference": reference, "referenced_message": message}


def reads(stage, since=0):
    return [route for _, route, _ in stage.rest.calls[since:] if route in ("history", "get_message", "get_channel")]


@pytest.mark.slow
@pytest.mark.both_engines
async def test_every_kind_of_change_applies_before_the_next_request_and_is_checked_once(bot):
    await bot.ready()
    thread = await bot.opened("opening Alpha")
    assert reads(bot) == [], "a conversation of this session needs no check"
    other_bot = bot.guild.add_member(new_user("builds", bot=True))
    quoted = bot.say(other_bot, thread, "build Bravo")
    await bot.exchange(bot.alice, thread, f"{bot.mention} kept Kilo", **reply_to(quoted))
    deleted = bot.say(bot.alice, thread, f"<@{bot.bob['id']}> deleted Charlie")
    edited = bot.say(bot.alice, thread, f"<@{bot.bob['id']}> edited Delta")
    with_file, request = await bot.exchange(bot.alice, thread, "see", files=[("a.txt", b"file Echo", None)])
    assert all(word in request.text for word in ("Alpha", "Bravo", "Charlie", "Delta", "Echo", "Answer 1."))
    for number in range(150):
        bot.say(other_bot, thread, f"noise {number}")
    await go_offline(bot)
    answer = next(post for post in bot.replies(thread) if "Answer 1." in post["content"])
    for message in (bot.world.message(bot.general["id"], thread["id"]), quoted, deleted, answer):
        bot.world.delete(message)
    bot.amend(edited, "edited Lima")
    with_file["attachments"] = []
    await bot.start()
    _, request = await bot.exchange(bot.alice, thread, "well?")
    assert not [word for word in ("Alpha", "Bravo", "Charlie", "Delta", "Echo", "Answer 1.") if word in request.text]
    assert all(word in request.text for word in ("Kilo", "Lima", "Answer 2."))
    await bot.ready()
    await bot.settled()
    since = len(bot.rest.calls)
    await bot.exchange(bot.alice, thread, "again")
    assert reads(bot, since) == []


async def test_a_forum_posts_opening_and_an_export_are_checked_too(stage):
    forum = stage.world.add_channel(stage.guild, "help", FORUM)
    configure(stage)
    await stage.start()
    thread = stage.post(stage.alice, forum, "Printer", f"{stage.mention} shows Alpha")
    await stage.sees(thread, "Fine.")
    regretted, _ = await stage.exchange(stage.alice, thread, f"{stage.mention} and Bravo")
    await go_offline(stage)
    stage.world.delete(regretted)
    await stage.start()
    exported = stage.answer(await stage.slash(stage.alice, thread, "export"))
    assert "Alpha" in exported and "Printer" in exported and "Bravo" not in exported


@pytest.mark.slow
async def test_a_lost_session_counts_as_time_away(bot):
    thread = await bot.opened()
    regretted, _ = await bot.exchange(bot.alice, thread, "Alpha")
    await bot.gateway.drop(resumable=False)
    bot.world.delete(regretted)
    await bot.until(lambda: bot.gateway.identifies == 2, "a new session", 30)
    assert "Alpha" not in (await bot.exchange(bot.alice, thread, "well?"))[1].text


async def test_a_channel_that_was_hidden_for_a_while_counts_as_time_away(bot):
    thread = await bot.opened()
    regretted, _ = await bot.exchange(bot.alice, thread, "Alpha")
    await bot.settled()
    bot.permit(bot.general, bot.world.bot, deny=May.VIEW)
    bot.world.delete(regretted)
    bot.say(bot.alice, thread, "unheard")
    await bot.settled()
    bot.permit(bot.general, bot.world.bot)
    await bot.until(lambda: len(bot.backend.requests) == 3, "the missed question")
    assert "unheard" in bot.backend.requests[-1].text and "Alpha" not in bot.backend.requests[-1].text


@pytest.mark.slow
@pytest.mark.parametrize("by", ["having the role", "the role's permissions"])
async def test_so_does_one_that_a_role_has_hidden(stage, by):
    role = stage.guild.add_role("readers", May.VIEW)
    everyone = stage.guild.roles["@everyone"]
    me = stage.guild.members[stage.world.bot["id"]]
    for other in (everyone, *(own for own in stage.guild.roles.values() if own["id"] in me["roles"])):
        other["permissions"] = str(int(other["permissions"]) & ~May.VIEW)
    for member in (me, stage.guild.members[stage.alice["id"]]):
        member["roles"].append(role["id"])

    def set_access(has_it):
        if by == "having the role":
            (me["roles"].append if has_it else me["roles"].remove)(role["id"])
            stage.world.dispatch("GUILD_MEMBER_UPDATE", me | {"guild_id": stage.guild.id})
        else:
            role["permissions"] = str(int(May.VIEW) if has_it else 0)
            stage.world.dispatch("GUILD_ROLE_UPDATE", {"guild_id": stage.guild.id, "role": role})

    configure(stage)
    await stage.start()
    thread = await stage.opened()
    regretted, _ = await stage.exchange(stage.alice, thread, "Alpha")
    await stage.settled()
    set_access(False)
    stage.world.delete(regretted)
    stage.say(stage.alice, thread, "unheard")
    await stage.settled()
    set_access(True)
    stage.world.dispatch("THREAD_LIST_SYNC", {"guild_id": stage.guild.id, "members": [], "threads": [thread]})
    await stage.until(lambda: len(stage.backend.requests) == 3, "the missed question")
    assert "unheard" in stage.backend.requests[-1].text and "Alpha" not in stage.backend.requests[-1].text


@pytest.mark.parametrize("is_told", [True, False])
async def test_absence_proves_nothing_where_the_bot_cannot_read(bot, is_told):
    thread = await bot.opened("Alpha")
    await bot.exchange(bot.alice, thread, "Bravo")
    await go_offline(bot)
    if is_told:
        bot.permit(bot.general, bot.world.bot, deny=May.READ_HISTORY)
    await bot.start()
    bot.general["permission_overwrites"] = [{"id": bot.guild.id, "type": 0, "allow": "0", "deny": str(1 << 16)}]
    _, request = await bot.exchange(bot.alice, thread, "well?")
    assert all(word in request.text for word in ("Alpha", "Bravo", "Answer 1."))


@pytest.mark.slow
async def test_no_request_goes_out_while_the_check_keeps_failing(bot, monkeypatch):
    monkeypatch.setattr(history_sync, "PATIENCE", 1.5)
    thread = await bot.opened()
    await go_offline(bot)
    await bot.start()
    await bot.ready()
    bot.rest.faults.append(Fault("history", 503, times=999))
    bot.say(bot.alice, thread, "well?")
    await bot.sees(thread, "would not let me check", 30)
    assert len(bot.backend.requests) == 1
    bot.rest.faults.clear()
    await bot.press(bot.alice, await bot.button(thread, "Retry"), "Retry")
    await bot.until(lambda: bot.shown(thread).count("Fine.") == 2, "the answer")


@pytest.mark.slow
async def test_an_approved_call_does_not_run_for_a_question_that_is_gone(stage):
    configure(stage, agent='tools = ["calculator"]\napprove = ["calculator"]')
    await stage.start()
    stage.backend.will(Tool("calculator", '{"expression": "111*111"}'))
    thread = await stage.open_thread(stage.alice, "work it out")
    card = await stage.button(thread, "Approve")
    await stage.caught_up()
    await stage.stop()
    stage.world.delete(stage.world.message(stage.general["id"], thread["id"]))
    reading = stage.rest.hold("history", "get_message")  # so the click comes before the bot finds out
    await stage.start()
    await stage.press(stage.mod, card, "Approve")
    reading.set()
    await stage.sees(thread, "Stopped.")
    assert not re.search(r"\b12321\b", stage.shown(thread)) and len(stage.backend.requests) == 1


@pytest.mark.slow
@pytest.mark.parametrize("archived", [False, True])
async def test_messages_too_old_to_answer_enter_the_history_unanswered(stage, archived):
    configure(stage)
    stage.env = {"CATCH_UP_MINUTES": "0"}
    await stage.start()
    thread = await stage.opened()
    await go_offline(stage)
    stage.say(stage.bob, thread, "old Alpha", [("a.txt", b"file Bravo", None)])
    stage.set_thread(thread, archived=archived)
    await stage.start()
    await stage.ready()
    await stage.settled()
    _, request = await stage.exchange(stage.alice, thread, "see above")
    assert len(stage.backend.requests) == 2 and "Alpha" in request.text and "Bravo" in request.text


@pytest.mark.slow
@pytest.mark.both_engines
async def test_only_threads_and_channels_that_are_surely_deleted_are_erased(stage):
    lab, staff = (stage.world.add_channel(stage.guild, name) for name in ("lab", "staff"))
    configure(stage)
    await stage.start()
    stage.backend.otherwise = lambda request: [Say("Fine.")]
    places = {"Alpha": stage.general, "Bravo": lab, "Kilo": stage.general, "Lima": staff, "Mike": stage.general}
    threads = {word: await stage.open_thread(stage.mod, word, channel=where) for word, where in places.items()}
    await go_offline(stage)
    gone = [stage.world.channels.pop(place["id"]) for place in (threads["Alpha"], threads["Bravo"], lab)]
    stage.set_thread(threads["Kilo"], archived=True)
    stage.permit(staff, stage.world.bot, deny=May.VIEW)
    since = len(stage.rest.calls)
    await stage.start()
    await stage.until(lambda: len(reads(stage, since)) >= 3, "the looks")
    await go_offline(stage)
    looks = [at for at, route, _ in stage.rest.calls[since:] if route == "get_channel"]
    assert len(looks) == 3 and looks[2] - looks[0] >= 0.5, "one each for the channel and two threads, paced"

    stage.world.channels |= {place["id"]: place for place in gone}
    stage.permit(staff, stage.world.bot)
    await stage.start()
    remembered = [w for w in places if w in (await stage.exchange(stage.mod, threads[w], "well?"))[1].text]
    assert remembered == ["Kilo", "Lima", "Mike"]


async def test_being_out_of_a_private_thread_counts_as_time_away(bot):
    await bot.slash(bot.alice, bot.general, "chat", prompt="hello", private=True)
    (thread,) = [channel for channel in bot.world.channels.values() if "thread_metadata" in channel]
    regretted, _ = await bot.exchange(bot.alice, thread, "Alpha")
    removal = {"id": thread["id"], "guild_id": bot.guild.id, "member_count": 1}
    bot.world.dispatch("THREAD_MEMBERS_UPDATE", removal | {"removed_member_ids": [bot.world.bot["id"]]})
    bot.world.joined[thread["id"]].remove(bot.world.bot["id"])
    bot.world.delete(regretted)
    assert "Alpha" not in (await bot.exchange(bot.alice, thread, f"{bot.mention} come back"))[1].text


@pytest.mark.slow
async def test_what_was_missed_is_read_once_the_bot_may_read_again(bot):
    thread = await bot.opened()
    await go_offline(bot)
    bot.say(bot.alice, thread, "missed")
    bot.permit(bot.general, bot.world.bot, deny=May.READ_HISTORY)
    await bot.start()
    await bot.ready()
    bot.permit(bot.general, bot.world.bot)
    await bot.until(lambda: bot.shown(thread).count("Fine.") == 2, "the answer")


async def test_old_messages_do_not_undo_a_reset(stage):
    configure(stage)
    stage.env = {"CATCH_UP_MINUTES": "0"}
    await stage.start()
    thread = await stage.opened()
    await go_offline(stage)
    stage.say(stage.bob, thread, "old Alpha")
    await stage.start()
    await stage.slash(stage.alice, thread, "reset")
    assert "Alpha" not in (await stage.exchange(stage.alice, thread, "afresh"))[1].text


@pytest.mark.slow
async def test_a_page_deleted_from_a_half_delivered_reply_is_not_posted_again(bot):
    bot.backend.will(Say("\n\n".join(f"{word} " * 300 for word in ("Alpha", "Bravo", "Delta"))))

    def fail_the_third_page(route):
        pages = {message["id"] for _, message in bot.world.revisions}
        return Fault(route, 503) if route == "create_message" and len(pages) == 2 else None

    bot.rest.chance = fail_the_third_page
    thread = await bot.open_thread(bot.alice, "hi")
    await bot.sees(thread, "Bravo")
    await bot.until(lambda: "Turn done" in bot.log() and bot.rest.calls[-1][2] == 503, "the outage")
    await bot.stop(signal.SIGKILL)
    bot.rest.chance = lambda route: None
    bot.world.delete(bot.replies(thread)[0])
    await bot.start()
    await bot.sees(thread, "Delta")
    _, request = await bot.exchange(bot.alice, thread, "well?")
    assert "Alpha" not in bot.shown(thread) + request.text and request.text.count("Bravo") == 300
