"""No history blocks a thread for good, and what a provider needs back goes back as it came."""

import time
from dataclasses import replace

import pytest

from bot.domain import clock, ids
from bot.domain.calls import File
from bot.domain.history import Attachment
from bot.domain.records import Action
from bot.domain.rules import Shards
from bot.domain.turns import TurnState
from bot.store import messages
from rig.bodies import completion, message, noise, output_text, response, text_block
from rig.objections import blocks_of
from rig.script import Fail, Finish, Refuse, Say, Think, Tool

LONG = "lorem ipsum " * 150
SUM = '{"expression": "6*7"}'
PAGE = {"url": "https://example.org/tides", "title": "Tides"}
CITATION = {"type": "web_search_result_location", "cited_text": "At noon.", "encrypted_index": "index"} | PAGE
SEARCH = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "tides"}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "s1", "content": [PAGE | {"encrypted_content": "sealed"}]}
COMPACTION = {"type": "compaction", "content": "They spoke of quokkas.", "encrypted_content": "sealed"}


def picture(number=1):
    return Attachment(number, f"{number}.png", image=File(f"{number}.png", "image/png", noise(seed=number)))


def sent_blocks(chat, kind=None):
    blocks = [block for sent in chat.backend.requests[-1].body["messages"] for block in blocks_of(sent)]
    return [block for block in blocks if kind in (None, block["type"])]


def refusing(chat, objects_to, refusal):
    chat.backend.otherwise = lambda request: [refusal if objects_to(request.text) else Say("Fine.")]


async def claude_thread(chat, **settings):
    chat.start("anthropic", tools=("calculator",), **settings)
    chat.backend.otherwise = lambda request: [Think("hm"), Say("Fine.")]
    await chat.ask("one")
    chat.backend.will(Think("hm"), Tool("calculator", SUM))
    second = await chat.ask("two")
    await chat.ask("three")
    return second


@pytest.mark.both_engines
async def test_claude_gets_all_its_thinking_back_while_nothing_changes(chat):
    await claude_thread(chat)
    assert len(sent_blocks(chat, "thinking")) == 3


async def test_the_next_day_only_adds_to_the_request(chat, monkeypatch):
    await claude_thread(chat)
    before = chat.backend.requests[-1].body
    tomorrow = time.time() + 86_400
    monkeypatch.setattr(clock, "now", lambda: tomorrow)
    await chat.ask("four")
    after = chat.backend.requests[-1].body
    assert after["system"] == before["system"] and after["messages"][: len(before["messages"])] == before["messages"]
    assert time.strftime("%Y-%m-%d", time.gmtime(tomorrow)) in after["messages"][-1]["content"]
    assert len(sent_blocks(chat, "thinking")) == 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "kept"), [("edit", 1), ("deletion", 1), ("hide", 2), ("tools", 0), ("instructions", 0)]
)
async def test_a_change_costs_claude_only_the_thinking_after_it(chat, change, kept):
    second = await claude_thread(chat)
    match change:
        case "edit":
            await chat.db.write(messages.edit, second.question_id, "amended", ())
        case "deletion":
            await chat.core.eraser.delete_message(second.question_id)
        case "hide":
            await chat.review(second.calls[0].id, Action.HIDE)
        case "tools":
            chat.start("anthropic")
        case "instructions":
            chat.start("anthropic", tools=("calculator",), instructions="Be brief.")
    assert (await chat.ask("four")).state is TurnState.DONE
    assert len(sent_blocks(chat, "thinking")) == kept
    await chat.ask("five")
    assert len(sent_blocks(chat, "thinking")) == kept + 1


async def test_claude_goes_on_through_shortened_results_and_summaries(chat):
    await claude_thread(chat, context_tokens=2500)
    for _ in range(8):
        assert (await chat.ask(LONG)).state is TurnState.DONE
    assert (await chat.stored()).summary


@pytest.mark.parametrize(
    ("dialect", "data", "refusal"),
    [
        ("anthropic", "signature", Refuse(400, "Invalid `signature` in `thinking` block")),
        ("responses", "sealed", Refuse(400, "The encrypted content could not be verified.")),
        ("responses", "sealed", Refuse(404, "Item with id 'rs_1' not found.")),
    ],
)
async def test_data_that_its_provider_no_longer_takes_is_left_out_from_then_on(chat, dialect, data, refusal):
    chat.start(dialect)
    chat.backend.will(Think("hm"), Say("Teal."))
    await chat.ask()
    refusing(chat, lambda text: data in text, refusal)
    assert (await chat.ask()).text == "Fine." and "Teal." in chat.last_request
    asked = len(chat.backend.requests)
    await chat.ask()
    assert len(chat.backend.requests) == asked + 1


@pytest.mark.parametrize(
    "refusal",
    [
        Refuse(404, "No endpoints found that support image input"),
        Refuse(400, "unknown variant `image_url`, expected `text`"),
        Refuse(500, "image input is not supported - hint: you may need to provide the mmproj"),
        Refuse(400, "messages[1].content must be a string"),
    ],
    ids=lambda refusal: refusal.message[:20],
)
async def test_a_refused_picture_is_named_and_kept_from_that_model_only(chat, refusal):
    chat.start("openai", vision=True)
    refusing(chat, lambda text: "base64" in text and '"small"' in text, refusal)
    turn = await chat.ask("what is this?", picture())
    assert turn.text == "Fine." and tuple(map(str, turn.remarks)) == (
        "1.png was not read: this model refused the picture.",
    )
    asked = len(chat.backend.requests)
    await chat.ask()
    assert len(chat.backend.requests) == asked + 1 and "1.png was not read" in chat.last_request
    chat.start("openai", vision=True, model="large")
    await chat.ask()
    assert "base64" in chat.last_request


async def test_earlier_pictures_give_way_before_the_questions_own(chat):
    chat.start("anthropic", vision=True)
    refusing(chat, lambda text: text.count('"base64"') > 1, Refuse(400, "At most 1 image(s) may be provided"))
    await chat.ask("this", picture(1))
    turn = await chat.ask("and this", picture(2))
    assert "earlier pictures" in str(turn.remarks[0]) and "[image 2.png]" in chat.last_request


@pytest.mark.slow
@pytest.mark.parametrize("dialect", ["openai", "anthropic", "responses", "assistive", "holoworld"])
@pytest.mark.parametrize(
    "refusal",
    [
        Refuse(400, "Prompt exceeds max length"),
        Refuse(400, "The sum of prompt tokens (9000) and max_tokens (1024) exceeds the limit of 8192"),
        Refuse(400, "输入内容过多"),
        Refuse(500, "输入内容过多"),
        Fail("输入内容过多"),
    ],
)
async def test_a_thread_outlives_an_overflow_in_any_words(chat, dialect, refusal):
    chat.start(dialect)
    refusing(chat, lambda text: len(text) > 6000, refusal)
    for _ in range(7):
        assert (await chat.ask(LONG)).text == "Fine."


async def test_a_long_thread_reaches_a_model_with_a_far_smaller_window(chat):
    chat.start("openai", context_tokens=200_000)
    for _ in range(4):
        await chat.ask(LONG * 50)
    refusing(chat, lambda text: len(text) > 6000, Refuse(400, "maximum context length exceeded"))
    assert (await chat.ask()).text == "Fine."


@pytest.mark.parametrize("words", ["temperature is out of range", "maximum context length exceeded"])
async def test_a_refusal_that_the_history_did_not_cause_costs_none_of_it(chat, words):
    chat.start("openai")
    await chat.ask(f"teal {LONG}")
    refusing(chat, lambda text: "culprit" in text, Refuse(400, words))
    turn = await chat.ask(f"culprit {LONG * 4}")
    assert words in str(turn.notice) and not turn.omitted
    assert (await chat.stored()).summary_until == 0 and len(chat.backend.requests) <= 4


@pytest.mark.parametrize(
    "refusal",
    [
        [Refuse(400, "Input data may contain inappropriate content.")],
        [Finish("refusal")],
        [Think("hm"), Say("I"), Finish("refusal")],
    ],
)
async def test_a_question_that_was_filtered_takes_nothing_else_with_it(chat, refusal):
    chat.start("anthropic", vision=True)
    chat.backend.otherwise = lambda request: refusal if "culprit" in request.text else [Think("hm"), Say("Fine.")]
    await chat.ask("teal", picture())
    assert (await chat.ask("culprit")).state is TurnState.FAILED
    assert (await chat.ask("harmless")).text == "Fine."
    assert "teal" in chat.last_request and sent_blocks(chat, "image") and sent_blocks(chat, "thinking")


async def test_a_refusal_that_does_not_happen_again_costs_nothing(chat):
    chat.start("openai", vision=True)
    await chat.ask(LONG * 2, picture())
    chat.backend.will(Refuse(400, "Failed to call a function."))
    turn = await chat.ask()
    assert (turn.text, turn.omitted, turn.remarks) == ("Fine.", {}, ()) and "base64" in chat.last_request


async def test_an_outage_is_not_blamed_on_the_history(chat):
    chat.start("openai", vision=True)
    await chat.ask(LONG * 2, picture())
    chat.backend.otherwise = lambda request: [Refuse(500, "Error while serving llama-vision.")]
    assert not (await chat.ask()).omitted
    assert len(chat.backend.requests) == 1 + 4 + 1  # the first turn, the usual tries, and the question alone


async def test_a_paused_turn_goes_back_block_for_block_and_stays_so(chat):
    chat.start("anthropic", server_tools=("web_search",))
    paused = [SEARCH, FOUND, text_block("High tide is "), text_block("at noon", CITATION), text_block("\n\n")]
    paused += [text_block("More. <"), SEARCH | {"id": "s2"}]
    chat.backend.will(message(*paused, stop_reason="pause_turn", container={"id": "box"}))
    chat.backend.will(message(FOUND | {"tool_use_id": "s2"}, text_block("Done.")))
    turn = await chat.ask()
    assert sent_blocks(chat)[1:] == paused and chat.backend.requests[-1].body["container"] == "box"
    assert [call.state for call in turn.calls] == ["done", "done"]
    await chat.ask()
    assert sent_blocks(chat)[1:8] == paused and "container" not in chat.backend.requests[-1].body


async def test_a_hidden_result_does_not_return_in_a_citation(chat):
    chat.start("anthropic", server_tools=("web_search",))
    chat.backend.will(message(SEARCH, FOUND, text_block("Midday.", CITATION)))
    await chat.review((await chat.ask()).calls[0].id, Action.HIDE)
    await chat.ask()
    assert "Midday." in chat.last_request and "At noon." not in chat.last_request


async def test_a_compaction_block_goes_back_and_its_pause_is_continued(chat):
    chat.start("anthropic")
    chat.backend.will(message(COMPACTION, stop_reason="compaction"))
    assert (await chat.ask()).text == "Fine."
    await chat.ask()
    assert sent_blocks(chat, "compaction") == [COMPACTION]


@pytest.mark.both_engines
@pytest.mark.parametrize("erasure", ["deletion", "retention"])
async def test_a_providers_summary_goes_with_what_it_covers(chat, erasure):
    chat.start("anthropic")
    old = replace(await chat.send("quokkas"), id=ids.id_at(time.time() - 3 * 86_400), asks=False)
    await chat.answer()
    await chat.db.write(messages.add, await chat.stored(), [old])
    chat.backend.will(message(COMPACTION, text_block("So.")))
    await chat.ask()
    await (chat.core.eraser.delete_message(old.id) if erasure == "deletion" else chat.core.eraser.prune(Shards(), 1))
    assert "They spoke" not in str(await chat.answer()) and (await chat.answer()).text == "So."


async def test_phases_and_compactions_go_back_to_the_responses_api(chat):
    chat.start("responses")
    compaction = {"type": "compaction", "id": "c", "encrypted_content": "sealed"}
    said = [output_text("Let me see.", phase="commentary"), output_text("Noon.", phase="final_answer")]
    chat.backend.will(response(compaction, *said))
    assert (await chat.ask()).text == "Let me see.\n\nNoon."
    await chat.ask()
    _, sent_compaction, *sent, _ = chat.backend.requests[-1].body["input"]
    assert sent_compaction == compaction
    assert [(m["content"][0]["text"], m["phase"]) for m in sent] == [
        ("Let me see.", "commentary"),
        ("Noon.", "final_answer"),
    ]


async def test_deepseek_gets_all_the_reasoning_of_a_turn_with_calls(chat):
    chat.start("openai", model="deepseek-chat", tools=("calculator",))
    chat.backend.will(Think("Multiply."), Tool("calculator", SUM))
    chat.backend.will(completion({"reasoning_content": ""}, {"content": "42."}))
    await chat.ask()
    await chat.ask()
    sent = chat.backend.requests[-1].body["messages"]
    assert [m["reasoning_content"] for m in sent if m["role"] == "assistant"] == ["Multiply.", ""]


async def test_deepseek_takes_over_a_thread_in_which_another_provider_made_calls(chat):
    chat.start("anthropic", tools=("calculator",))
    chat.backend.will(Tool("calculator", SUM))
    await chat.ask()
    chat.start("openai", model="deepseek-chat", tools=("calculator",))
    assert (await chat.ask()).text == "Fine." and "it returned: 42" in chat.last_request
    assert len(chat.backend.refusals) == 2  # no request can tell the bot that this server is DeepSeek's
    chat.backend.refusals.clear()
