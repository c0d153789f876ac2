"""A real model behind the rig. Set THREADWISE_TEST_MODEL_URL to a llama.cpp server's /v1 to run these."""

import json
import os

import pytest

from rig.config import configure
from rig.script import Say, Tool

URL = os.environ.get("THREADWISE_TEST_MODEL_URL")
pytestmark = [
    pytest.mark.skipif(not URL, reason="THREADWISE_TEST_MODEL_URL names no model server"),
    pytest.mark.parametrize("kind", ["openai", "openai-responses", "anthropic"]),
]


async def start(stage, kind, default, tools):
    limit = "max_output_tokens" if kind == "openai-responses" else "max_tokens"
    agent = f'provider = "real"\nmodel = "smol"\ntools = {tools}\nparams = {{ temperature = 0, {limit} = 60 }}'
    extra = f'[providers.real]\nkind = "{kind}"\nbase_url = "{URL}"\n[agents.real]\n{agent}'
    configure(stage, default, agent=f"tools = {tools}", extra=extra)
    await stage.start()


async def answer(stage, thread, count):
    await stage.until(lambda: stage.shown(thread).count("-# real · smol") == count, "the model's answer", 120)
    return stage.replies(thread)[-1]["content"]


async def test_a_conversation_of_several_turns(stage, kind):
    """A tiny model's words are not worth judging, but each turn must have some, and no notice."""
    await start(stage, kind, "real", [])
    thread = stage.world.add_thread(stage.general, stage.world.bot, "chat")
    for count, text in enumerate(["My favourite colour is teal.", "Name a fruit.", "What is my favourite colour?"], 1):
        stage.say(stage.alice, thread, text)
        written = await answer(stage, thread, count)
        assert written.partition("-# ")[0].strip() and "⚠️" not in written


async def test_a_calculator_call(stage, kind):
    """A tiny model calls a tool only after worked examples, which the scripted agent supplies."""
    await start(stage, kind, "openai", ["calculator"])
    thread = stage.world.add_thread(stage.general, stage.world.bot, "sums")
    for expression, result in (("2*3", 6), ("7*8", 56)):
        stage.backend.will(Tool("calculator", json.dumps({"expression": expression})))
        stage.backend.will(Say(f"The answer is {result}."))
        stage.say(stage.alice, thread, f"What is {expression}?")
        await stage.sees(thread, f"The answer is {result}.")
    await stage.slash(stage.alice, thread, "agent", name="real")
    stage.say(stage.alice, thread, "What is 12*34?")
    written = await answer(stage, thread, 1)
    await stage.until(lambda: stage.card(thread, "calculator", "12*34", "408"), "the card")
    assert "408" in written
