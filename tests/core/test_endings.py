"""How a reply ends, when a request is repeated, and what it costs."""

import asyncio
import json

import pytest

from bot.domain.tools import Output
from bot.domain.tools import Tool as Offered
from bot.domain.turns import TurnState
from harness.in_process import ALICE, until
from rig.backend import API_KEY
from rig.bodies import completion, message, response, text_block
from rig.script import Fail, Finish, HangUp, Pause, Refuse, Say, Think, Tool

EITHER = {
    "type": "object",
    "properties": {"floors": {"type": "array"}, "wing": {"type": "string"}},
    "anyOf": [{"required": ["floors"]}, {"required": ["wing"]}],
}


def start_with_bell(chat, dialect, schema=None):
    async def ring(arguments, context):
        rung.append(arguments)
        return Output("rung")

    rung = []
    chat.start(dialect, [Offered("ring", "", schema or {"type": "object"}, ring)], tools=("ring",))
    return rung


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dialect", "ending", "why"),
    [
        ("openai", Finish("length"), "length limit"),
        ("openai", Finish("content_filter"), "refusal"),
        ("openai", Finish("insufficient_system_resource"), "by the provider"),
        ("anthropic", Finish("max_tokens"), "length limit"),
        ("anthropic", Finish("refusal"), "refusal"),
        ("anthropic", Finish("server_timeout"), "by the provider"),
        ("responses", Finish("max_output_tokens"), "length limit"),
        ("responses", Finish("content_filter"), "refusal"),
        ("responses", Finish("steered"), "by the provider"),
        ("responses", Fail("boom"), "an error"),
        ("assistive", HangUp(), "an error"),
    ],
)
async def test_a_call_that_was_cut_off_never_runs_and_says_why(chat, dialect, ending, why):
    rung = start_with_bell(chat, dialect)
    chat.backend.will(Say("Ringing."), Tool("ring", ""), ending)
    turn = await chat.ask()
    assert not rung and turn.state is TurnState.FAILED
    assert "not run" in turn.calls[0].result and why in turn.calls[0].result
    assert (await chat.ask()).text == "Fine." and not rung


@pytest.mark.slow
@pytest.mark.parametrize("dialect", ["openai", "anthropic", "responses", "assistive"])
async def test_any_schema_is_offered_and_arguments_are_checked_against_the_original(chat, dialect):
    rung = start_with_bell(chat, dialect, EITHER)
    chat.backend.will(Tool("ring", "{}"), Tool("ring", json.dumps(json.dumps({"floors": [1]}))))
    turn = await chat.ask()
    assert rung == [{"floors": [1]}] and "miss the tool's schema" in turn.calls[0].result
    assert turn.calls[1].query == "floors: [1]"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dialect", "reason"),
    [
        ("openai", "insufficient_system_resource"),
        ("openai", "abort"),
        ("anthropic", "server_timeout"),
        ("holoworld", "timeout"),
        ("responses", "max_messages"),
        ("responses", "reasoning_deadline_exceeded"),
    ],
)
async def test_a_broken_off_answer_keeps_its_text_and_gives_the_providers_reason(chat, dialect, reason):
    chat.start(dialect)
    chat.backend.will(Say("The dose is 1"), Finish(reason))
    turn = await chat.ask()
    assert (turn.text, turn.state) == ("The dose is 1", TurnState.FAILED) and reason in str(turn.notice)


@pytest.mark.parametrize("reason", ["stop", "STOP", "eos", "end_turn"])
async def test_the_usual_words_for_being_done(chat, reason):
    chat.start("openai")
    chat.backend.will(Say("Yes."), Finish(reason))
    assert (await chat.ask()).state is TurnState.DONE


async def test_a_refusal_is_explained_and_masked(chat):
    chat.start("anthropic")
    chat.backend.will(message(stop_reason="refusal", stop_details={"explanation": f"Blocked for {API_KEY}."}))
    assert str((await chat.ask()).notice) == "The provider declined to answer this. Blocked for …."


async def test_a_thought_that_the_limit_cut_off_is_not_shown(chat):
    chat.start("openai")
    chat.backend.will(completion({"content": "<think> Okay, so"}, finish="length"))
    turn = await chat.ask()
    assert not turn.text and "length limit" in str(turn.notice)


@pytest.mark.parametrize(
    ("refusal", "requests_made"),
    [
        (Refuse(409), 2),
        (Refuse(400, headers={"x-should-retry": "true"}), 2),
        (Refuse(503, headers={"x-should-retry": "false"}), 1),
        (Refuse(429, "insufficient_quota"), 1),
        (Refuse(429, retry_after=9999, headers={"retry-after-ms": "1"}), 2),
        (Refuse(429, retry_after=9999), 1),
    ],
)
async def test_what_is_tried_again(chat, refusal, requests_made):
    chat.start("openai")
    chat.backend.will(refusal)
    turn = await chat.ask()
    assert len(chat.backend.requests) == requests_made and turn.tokens == (120 if requests_made > 1 else 0)


async def test_a_query_in_the_address_comes_after_the_whole_path(chat):
    chat.start("openai", query="/?api-version=2024-10-21")
    await chat.ask()
    (request,) = chat.backend.requests
    assert (request.query, request.headers["api-key"]) == ("api-version=2024-10-21", API_KEY)
    assert await chat.backends.models(chat.core.agents.configured.agents["agent"].provider) == ["small", "large"]


async def test_every_iteration_counts(chat):
    chat.start("anthropic")
    passes = [{"input_tokens": 100, "cache_read_input_tokens": 5000, "output_tokens": 80}, {"input_tokens": 20}]
    chat.backend.will(message(text_block("Hi."), usage={"input_tokens": 20, "iterations": passes}))
    assert (await chat.ask()).tokens == 5200


async def test_an_attempt_that_failed_but_was_billed_counts(chat):
    chat.start("responses")
    chat.backend.will(response(status="failed", error={"code": "server_error"}, usage={"input_tokens": 1000}))
    assert (await chat.ask()).tokens == 1120


@pytest.mark.parametrize(
    ("dialect", "steps", "least"),
    [("openai", [], 300), ("responses", [], 300), ("anthropic", [Think("word " * 200)], 380)],
)
async def test_a_turn_that_is_stopped_while_the_model_thinks_is_billed(chat, dialect, steps, least):
    chat.start(dialect)
    chat.backend.will(*steps, Pause(60))
    await chat.send("word " * 200)
    await until(lambda: chat.backend.requests)
    await asyncio.sleep(0.5 if steps else 0)
    await chat.core.dispatcher.stop(chat.core.dispatcher.running_in(chat.place.id))
    assert least <= await chat.spent(ALICE) < 600
