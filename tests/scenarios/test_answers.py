"""The menu of cards, charts, data files and voice messages, as members meet them."""

import io
import json

import pytest
from openpyxl import Workbook

from bot.store import whole_files
from rig.config import configure
from rig.script import Pause, Tool

pytestmark = pytest.mark.embedded
EARS = '[transcription]\nprovider = "openai"\nmodel = "tiny"'
ROWS = "".join(f"{n},{n % 7}\n" for n in range(300_000))  # more than is kept for a model
OWN_TOOL = """
from bot import TurnContext

def sizes(context: TurnContext) -> str:
    return "sizes " + " ".join(f"{name}={len(text)}" for name, text in sorted(context.files.items())) + "."
"""


async def result_of(stage, thread, tool, **arguments):
    stage.backend.will(Tool(tool, json.dumps(arguments)))
    count = len(stage.backend.requests)
    stage.say(stage.alice, thread, "go on")
    (request,) = await stage.until(lambda: stage.backend.requests[count + 1 :], "the result", 40)
    await stage.settled()
    return request.body["messages"][-1]["content"]


def voice(stage, words, seconds=2.5):
    file = stage.world.attach("voice-message.ogg", b"OggS" + words.encode(), "audio/ogg")
    return {"attachments": [file | {"duration_secs": seconds, "waveform": "AAAA"}], "flags": 1 << 13}


def reply_to(message):
    reference = {"message_id": message["id"], "channel_id": message["channel_id"]}
    return {"type": 19, "message_reference": reference, "referenced_message": dict(message)}


async def forget(stage, thread):
    await stage.press(stage.alice, (await stage.slash(stage.alice, thread, "forget")).messages[0], "Erase")
    await stage.settled()


@pytest.mark.slow
async def test_the_menu_opens_a_call_and_a_chart_has_its_alt_text(stage):
    configure(stage, agent='tools = ["calculator", "chart"]')
    await stage.start()
    chart = {"kind": "bar", "title": "Rain", "labels": ["May"], "series": [{"name": "mm", "values": [3]}]}
    stage.backend.will(Tool("calculator", '{"expression": "6 * 7"}'), Tool("chart", json.dumps(chart)))
    thread = await stage.open_thread(stage.alice, "plot it")
    await stage.sees(thread, "Fine.", 40)
    await stage.settled()
    cards, _ = stage.replies(thread)
    assert [file["description"] for file in cards["attachments"]] == ["Bar chart: Rain. mm: May 3"]
    first = cards["components"][0]["components"][0]["options"][0]["value"]
    assert "42" in stage.answer(await stage.choose(stage.bob, cards, first))


@pytest.mark.both_engines
@pytest.mark.slow
async def test_tools_get_whole_files_after_a_restart_until_their_message_goes(stage):
    book = Workbook()
    book.active.title = "May"
    book.active.append(["pots, glazed", 1234.5])
    book.active["B1"].number_format = "#,##0"
    book.create_sheet("June").append(["jugs", 7])
    book.save(sheet := io.BytesIO())
    configure(stage, agent='tools = ["python"]')
    await stage.start()
    thread = await stage.opened()
    files = [("rows.csv", ROWS.encode(), "text/csv"), ("sales.xlsx", sheet.getvalue(), None)]
    sent, _ = await stage.exchange(stage.alice, thread, "here", files=files)
    await stage.stop()
    await stage.start()
    code = "print(len(files['rows.csv'].splitlines()), files['sales.xlsx/May'])"
    assert (await result_of(stage, thread, "python", code=code)).strip() == '300000 "pots, glazed",1234.5'
    stage.world.delete(sent)
    assert await result_of(stage, thread, "python", code="len(files)") == "0"


@pytest.mark.slow
async def test_an_own_tool_gets_the_files_and_the_oldest_give_way(stage, monkeypatch):
    monkeypatch.setattr(whole_files, "MAX_FILE_CHARACTERS", 25)
    (stage.folder / "measuring.py").write_text(OWN_TOOL)
    monkeypatch.syspath_prepend(stage.folder)
    configure(stage, agent='tools = ["measuring:sizes"]')
    await stage.start()
    thread = await stage.opened()
    for name, size in (("old.txt", 10), ("a.txt", 11), ("a.txt", 12)):
        await stage.exchange(stage.alice, thread, "here", files=[(name, b"x" * size, None)])
    assert await result_of(stage, thread, "sizes") == "sizes a.txt=12 a.txt (2)=11."


@pytest.mark.slow
@pytest.mark.both_engines
async def test_a_voice_message_is_heard_once_shown_stored_and_erased(stage):
    configure(stage, extra=EARS)
    await stage.start()
    thread = await stage.opened()
    spoken, request = await stage.exchange(stage.alice, thread, "", **voice(stage, "when is the ferry"))
    assert "when is the ferry" in request.text and "-# 🎙️ when is the ferry" in stage.shown(thread)
    await stage.stop()
    await stage.start()
    _, request = await stage.exchange(stage.alice, thread, "well?", **reply_to(spoken))
    assert "when is the ferry" in request.text and stage.backend.heard == ["when is the ferry"]
    await forget(stage, thread)
    assert not stage.files_holding("the ferry")


async def test_a_forwarded_voice_message_is_heard_once_and_outlasts_an_update(stage):
    configure(stage, extra=EARS)
    await stage.start()
    thread = await stage.opened()
    source = stage.say(stage.bob, stage.general, "", **voice(stage, "the ferry"))
    reference = {"type": 1, "message_id": source["id"], "channel_id": source["channel_id"]}
    forward = {"message_snapshots": [{"message": dict(source)}], "message_reference": reference, "flags": 1 << 14}
    forwarded, _ = await stage.exchange(stage.alice, thread, "", **forward)
    stage.world.dispatch("MESSAGE_UPDATE", forwarded)
    await stage.settled()
    _, request = await stage.exchange(stage.alice, thread, "well?", **reply_to(forwarded))
    assert "the ferry" in request.text and stage.backend.heard == ["the ferry"]


@pytest.mark.slow
async def test_a_proxys_copy_of_a_voice_message_is_not_heard_again(stage):
    configure(stage, extra=EARS)
    await stage.start()
    thread = await stage.opened()
    spoken, _ = await stage.exchange(stage.alice, thread, "", **voice(stage, "the ferry"))
    copy = stage.say_by_webhook("Wren", thread, "", **voice(stage, "the ferry"))
    stage.world.delete(spoken)
    await stage.settled()
    _, request = await stage.exchange(stage.alice, thread, "well?", **reply_to(copy))
    assert "the ferry" in request.text and stage.backend.heard == ["the ferry"]


@pytest.mark.slow
@pytest.mark.both_engines
async def test_a_transcript_goes_with_its_recording_and_the_answers_stay(stage):
    configure(stage, extra=EARS)
    await stage.start()
    thread = await stage.opened()
    spoken, _ = await stage.exchange(stage.alice, thread, "", **voice(stage, "the ferry"))
    await stage.exchange(
        stage.bob, thread, "", **voice(stage, "the bus"), **reply_to(spoken) | {"mentions": [stage.world.bot]}
    )
    await stage.settled()
    assert stage.shown(thread).count("the ferry") == 2
    stage.world.delete(spoken)
    await stage.until(lambda: "the ferry" not in stage.shown(thread), "the words to go")
    assert "🎙️ the bus" in stage.shown(thread) and len(stage.replies(thread)) == 4
    assert "Answer 1." in (await stage.exchange(stage.bob, thread, "well?"))[1].text


async def test_a_transcript_leaves_a_reply_that_its_deletion_stops_in_direct_messages_too(stage):
    configure(stage, extra=EARS)
    stage.env = {"ALLOW_DMS": "true"}
    await stage.start()
    direct = stage.world.add_dm(stage.alice)
    stage.backend.will(Pause(60))
    spoken = stage.say(stage.alice, direct, "", **voice(stage, "the ferry"))
    await stage.sees(direct, "the ferry")
    stage.world.delete(spoken)
    await stage.until(lambda: "the ferry" not in stage.shown(direct), "the words to go")
    assert "Stopped" in stage.shown(direct)


@pytest.mark.parametrize("why", ["switched transcription on", "10 minutes", "could not be transcribed", "budget"])
async def test_a_voice_message_that_is_not_heard_says_why(stage, why):
    configure(stage, extra="" if "switched" in why else EARS)
    await stage.start()
    thread = await stage.opened()
    if why == "budget":
        await stage.slash(stage.mod, stage.general, "server budget", tokens=1)
    stage.say(stage.alice, thread, "", **voice(stage, "noise", 601 if "minutes" in why else 2))
    await stage.sees(thread, why)
    assert len(stage.backend.requests) == 1 and bool(stage.backend.heard) == ("could not" in why)
