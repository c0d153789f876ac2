"""Files that take long to read or to upload, and files that Discord refuses."""

import asyncio
import json
import math
import time
from types import SimpleNamespace

import discord
import pytest

from bot.discord_ui.delivery import failures, writer
from bot.parsing import files
from rig.bodies import drawing, noise, output_text, response
from rig.config import configure
from rig.limits import ApiError
from rig.script import Say, Tool

pytestmark = pytest.mark.embedded
SECRET = [("notes.txt", b"salary Alpha", None)]


@pytest.fixture
def reading(monkeypatch):
    """A file's reading goes on until `done` is set."""
    state, read_file = SimpleNamespace(begun=asyncio.Event(), done=asyncio.Event()), files.read_file

    async def slowly(*arguments, **options):
        state.begun.set()
        await state.done.wait()
        return await read_file(*arguments, **options)

    monkeypatch.setattr(files, "read_file", slowly)
    return state


@pytest.fixture
def cdn(monkeypatch):
    """It fails for `down` seconds, on a clock that only the waits between tries move on."""
    state, read = SimpleNamespace(down=0, waited=0), discord.Attachment.read

    async def unless_down(file):
        if state.waited < state.down:
            raise discord.DiscordServerError(SimpleNamespace(status=503, reason="Unavailable"), "")
        return await read(file)

    async def skip(seconds):
        state.waited += seconds
        await asyncio.sleep(0)

    monkeypatch.setattr(discord.Attachment, "read", unless_down)
    monkeypatch.setattr(failures, "asyncio", SimpleNamespace(sleep=skip))
    monkeypatch.setattr(failures, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + state.waited))
    return state


async def test_a_file_is_read_after_an_outage_of_two_minutes(bot, cdn):
    thread = await bot.opened()
    cdn.down = 120
    assert "Alpha" in (await bot.exchange(bot.alice, thread, "read it", files=SECRET))[1].text


async def test_files_that_never_come_are_named_and_share_one_long_wait(bot, cdn):
    thread = await bot.opened()
    cdn.down = math.inf
    await bot.exchange(bot.alice, thread, "read them", files=SECRET * 4)
    await bot.sees(thread, "could not be downloaded")
    assert cdn.waited < 200


async def test_the_bot_types_while_it_reads_and_an_edit_meanwhile_counts(bot, reading):
    asked = bot.say(bot.alice, bot.general, f"{bot.mention} Bravo", SECRET)
    await bot.until(lambda: "typing" in [route for _, route, _ in bot.rest.calls], "a sign of life")
    bot.amend(asked, f"{bot.mention} Lima")
    await bot.caught_up()
    reading.done.set()
    (request,) = await bot.until(lambda: bot.backend.requests, "the request")
    assert "Alpha" in request.text and "Lima" in request.text and "Bravo" not in request.text


@pytest.mark.parametrize("erasure", ["message", "earlier message", "forget", "thread"])
async def test_an_erasure_wins_against_a_file_that_is_being_read(bot, reading, erasure):
    thread = await bot.opened(user=bot.bob)
    earlier, _ = await bot.exchange(bot.bob, thread, "earlier Bravo")
    asked = bot.say(bot.alice, thread, "read this", SECRET)
    await bot.until(reading.begun.is_set, "the reading")
    if erasure == "forget":
        await bot.press(bot.alice, (await bot.slash(bot.alice, thread, "forget")).messages[0], "Erase")
    elif erasure == "thread":
        bot.world.dispatch("THREAD_DELETE", bot.world.channels.pop(thread["id"]))
    else:
        bot.world.delete(asked if erasure == "message" else earlier)
    if erasure == "message":
        await bot.exchange(bot.bob, thread, "this does not wait for the file")
    await bot.caught_up()
    reading.done.set()
    await bot.settled()
    if erasure == "earlier message":
        await bot.until(lambda: bot.backend.requests[2:], "the request")
        assert "Alpha" in bot.backend.requests[2].text and "Bravo" not in bot.backend.requests[2].text
    else:
        assert not any("Alpha" in request.text for request in bot.backend.requests) and not bot.files_holding("Alpha")


async def test_an_answer_with_a_file_is_deferred_first_and_names_a_refusal(bot):
    thread = await bot.opened("Alpha")
    exported = await bot.slash(bot.alice, thread, "export")
    assert exported.callback["type"] == 5 and "Alpha" in bot.answer(exported) and len(exported.messages) == 1
    bot.rest.refuses_file = lambda name, data: ApiError(403, 400001, "Uploads are limited")
    assert "limited uploads in this server: thread.md" in bot.answer(await bot.slash(bot.alice, thread, "export"))


@pytest.mark.slow
async def test_of_several_files_only_the_refused_one_is_left_out(stage):
    configure(stage, "responses")
    await stage.start()
    good, bad = noise(), noise()[:-1] + b"!"
    stage.rest.refuses_file = lambda name, data: ApiError(400, 20009, "Explicit") if data == bad else None
    stage.backend.will(response(drawing(bad), drawing(good) | {"id": "ig_2"}, output_text("Here.")))
    thread = await stage.opened()
    await stage.settled()
    assert [stage.world.files[file["id"]] for post in stage.replies(thread) for file in post["attachments"]] == [good]
    assert "explicit content: 1-image.png" in stage.shown(thread)


@pytest.mark.slow
async def test_an_upload_that_always_fails_is_given_up_and_the_reply_ends(bot):
    bot.rest.limits.routes |= {"create_message": (50, 1.0), "edit_message": (50, 1.0)}
    bot.rest.refuses_file = lambda name, data: ApiError(502, 0, "Bad gateway")
    bot.backend.will(Say("word " * 5000))
    thread = await bot.opened()
    await bot.sees(thread, "the upload kept failing: reply.md")


@pytest.mark.parametrize("trouble", ["refused", "slow"])
async def test_the_log_goes_on_past_an_entry_whose_file_is_in_trouble(stage, trouble):
    configure(stage, agent='tools = ["calculator"]\napprove = ["calculator"]')
    await stage.start()
    await stage.slash(stage.mod, stage.general, "server log", channel=stage.mod_channel)
    if trouble == "slow":
        stage.rest.upload_rate = 100
    else:
        stage.rest.refuses_file = lambda name, data: ApiError(413, 40005, "Too large")
    for expression in ("1+" * 1500 + "1", "1234*5678"):  # only the log's shorter card needs a file for the first
        stage.backend.will(Tool("calculator", json.dumps({"expression": expression})))
        await stage.button(await stage.open_thread(stage.alice, "work it out"), "Approve")
    await stage.sees(stage.mod_channel, "5678")
    assert ("too large: arguments.json" in stage.shown(stage.mod_channel)) == (trouble == "refused")


async def test_edits_to_a_threads_past_and_to_a_quote_count_while_a_file_is_read(bot, reading):
    thread = bot.world.add_thread(bot.general, bot.bob, "printer")
    earlier = bot.say(bot.bob, thread, "password Bravo")
    reference = {"message_id": earlier["id"], "channel_id": thread["id"]}
    reply = {"type": 19, "message_reference": reference, "referenced_message": dict(earlier)}
    bot.say(bot.alice, thread, f"{bot.mention} see", SECRET, **reply)
    await bot.until(reading.begun.is_set, "the reading")
    bot.amend(earlier, "password Lima")
    await bot.caught_up()
    reading.done.set()
    (request,) = await bot.until(lambda: bot.backend.requests, "the request")
    assert "Bravo" not in request.text and request.text.count("Lima") == 2


@pytest.mark.slow
async def test_a_question_whose_file_is_being_read_outlives_a_restart_although_another_overtook_it(bot, reading):
    await bot.ready()
    asked = bot.say(bot.alice, bot.general, f"{bot.mention} read", SECRET)
    await bot.opened(user=bot.bob)
    await bot.stop()
    reading.done.set()
    await bot.start()
    await bot.sees(await bot.until(lambda: bot.world.channels.get(asked["id"]), "her thread"), "Fine.")


@pytest.mark.slow
async def test_a_slow_upload_holds_up_neither_the_text_nor_the_next_answer(stage, monkeypatch):
    monkeypatch.setattr(writer, "SLOW_UPLOAD", 0.2)
    configure(stage, "responses")
    await stage.start()
    picture = noise()
    stage.rest.upload_rate = len(picture) / 4
    stage.backend.will(response(drawing(picture), output_text("Here.")))
    thread = await stage.open_thread(stage.alice, "draw")
    await stage.sees(thread, "Here.")
    await stage.exchange(stage.bob, thread, "and mine?")
    card = stage.replies(thread)[0]
    assert not card["attachments"]
    await stage.until(lambda: card["attachments"], "the picture")
    assert len(stage.replies(thread)) == 3
