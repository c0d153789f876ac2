import json

import pytest

from rig.clock import start_with_clock, strikes
from rig.config import configure
from rig.script import Say, Think, Tool


@pytest.mark.parametrize(
    ("dialect", "field"), [("openai", "tools"), ("assistive", "custom_tools"), ("anthropic", "tools")]
)
async def test_the_bot_runs_a_tool_and_the_model_goes_on(stage, dialect, field):
    configure(stage, dialect, agent='tools = ["calculator"]')
    await stage.start()
    stage.backend.will(Think("needs sums"), Tool("calculator", '{"expression":"12 * 34 + 56"}'))
    stage.backend.will(Say("There you are."))
    thread = await stage.open_thread(stage.alice, "sum please")
    await stage.sees(thread, "There you are.")
    await stage.until(lambda: stage.card(thread, "calculator", "34 + 56", "464"), "the embed")
    first, second = stage.backend.requests
    assert "calculator" in json.dumps(first.body[field]) and "464" in json.dumps(second.body["messages"][-1])
    assert dialect != "anthropic" or '"signature": "rig:' in second.text


async def test_every_call_gets_a_result_however_bad(stage):
    configure(stage, agent='tools = ["calculator", "python"]')
    await stage.start()
    stage.backend.will(
        Tool("python", json.dumps({"code": "print(sum(range(101)))"})),
        Tool("python", json.dumps({"code": "print(open('threadwise.toml').read())"})),
        Tool("python", json.dumps({"code": "while True: pass"})),
        Tool("calculator", '{"expression":"9**9**9**9"}'),
        Tool("calculator", '{"expression":'),
        Tool("not_offered", "{}"),
    )
    stage.backend.will(Say("Done."))
    thread = await stage.open_thread(stage.alice, "go")
    await stage.until(lambda: stage.backend.requests, "the request")
    await stage.slash(stage.bob, thread, "agent", focus="name", name="")  # still answered within 3 s
    await stage.sees(thread, "Done.", 40)
    results = [m["content"] for m in stage.backend.requests[-1].body["messages"] if m["role"] == "tool"]
    assert len(results) == 6 and all(results)
    assert "5050" in results[0] and "default_agent" not in results[1]


async def test_a_model_that_calls_tools_forever_is_stopped(stage):
    configure(stage, agent='tools = ["calculator"]\nmax_tool_rounds = 3')
    await stage.start()
    stage.backend.otherwise = lambda request: [Tool("calculator", '{"expression":"1+1"}')]
    thread = await stage.open_thread(stage.alice, "go")
    await stage.until(lambda: stage.card(thread, "calculator"), "an embed")
    await stage.quiet(5.5)
    assert 3 <= len(stage.backend.requests) <= 5
    stage.backend.will(Say("Fine."))
    stage.say(stage.alice, thread, "never mind")
    await stage.sees(thread, "Fine.")


async def test_an_mcp_tool_is_offered_and_run(stage):
    await start_with_clock(stage)
    thread = await stage.open_thread(stage.alice, "what time is it?")
    await stage.sees(thread, "That is all.")
    await stage.until(lambda: stage.card(thread, "strike", "bong x3"), "the embed")
    assert strikes(stage) == 1


async def test_web_fetch_keeps_off_the_bots_own_network(stage):
    configure(stage, agent='tools = ["web_fetch"]')
    await stage.start()
    page = stage.world.attach("page.txt", b"internal only", "text/plain")["url"]
    stage.backend.will(
        *(Tool("web_fetch", json.dumps({"url": url})) for url in (page, page.replace("127.0.0.1", "localhost")))
    )
    stage.backend.will(Say("Done."))
    thread = await stage.open_thread(stage.alice, "read it")
    await stage.sees(thread, "Done.")
    assert "web_fetch" in json.dumps(stage.backend.requests[0].body["tools"])
    assert "internal only" not in stage.backend.requests[-1].text
