"""The tool loop, the owner's functions, and MCP servers that misbehave."""

import asyncio
import json
import sys

import pytest

from rig.clock import clock_table, start_with_clock, strikes
from rig.config import configure
from rig.ports import free_port
from rig.script import Refuse, Say, Think, Tool

RED = 0xDA373C
FUNCTIONS = '''
import asyncio
both = asyncio.Barrier(2)

async def meet() -> str:
    """Returns only if two calls run at once."""
    await both.wait()
    return "met"

async def stall() -> None:
    await asyncio.sleep(60)

def crash(size: int) -> str:
    return "x" * size if size else str(1 / size)
'''
HTTP_SERVER = """
import sys
from mcp.server.mcpserver import Context, MCPServer
server = MCPServer("remote")

@server.tool()
def whoami(context: Context) -> str:
    return context.request_context.request.headers["x-name"]

server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
"""


async def results_of(stage, *calls):
    stage.backend.will(*calls)
    stage.backend.will(Say("Done."))
    thread = await stage.open_thread(stage.alice, "go")
    await stage.sees(thread, "Done.", 30)
    return thread, [m["content"] for m in stage.backend.requests[-1].body["messages"] if m["role"] == "tool"]


@pytest.fixture
async def remote():
    port = free_port()
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", HTTP_SERVER, str(port))
    yield f"http://127.0.0.1:{port}/mcp"
    process.kill()
    await process.wait()


@pytest.mark.embedded
async def test_the_responses_api_runs_our_tools_and_records_its_own(stage):
    configure(stage, "responses", agent='tools = ["calculator"]')
    await stage.start()
    searched = Tool("web_search", "tides", "https://example.org/tides")
    stage.backend.will(searched, Think("sums"), Tool("calculator", '{"expression":"6*7"}'))
    thread = await stage.opened()
    await stage.until(lambda: stage.card(thread, "web_search", "tides", "run by the provider"), "the provider's card")
    *_, reasoning, call, output = stage.backend.requests[1].body["input"]
    assert (reasoning["encrypted_content"], call["name"], output["output"]) == ("sealed", "calculator", "42")
    await stage.slash(stage.alice, thread, "agent", name="anthropic")
    assert "sealed" not in (await stage.exchange(stage.alice, thread, "and?"))[1].text


async def test_the_owners_functions_run_together_within_limits(stage):
    (stage.folder / "mine.py").write_text(FUNCTIONS)
    configure(stage, agent='tools = ["mine:meet", "mine:stall", "mine:crash"]')
    stage.env = {"TOOL_TIMEOUT": "1"}
    await stage.start()
    crashes = (Tool("crash", json.dumps({"size": size})) for size in (0, "many", 99_999))
    thread, results = await results_of(stage, Tool("meet", ""), Tool("meet", "{}"), Tool("stall", "{}"), *crashes)
    assert results[:2] == ["met", "met"] and "timed out" in results[2] and "ZeroDivisionError" in results[3]
    assert "schema" in results[4] and len(results[5]) == 20_000 and "[cut" in results[5]
    await stage.until(lambda: "-# " in stage.shown(thread) and not stage.with_button(thread, "Stop"), "the signature")
    assert [e["color"] == RED for m in stage.replies(thread) for e in m["embeds"]] == [0, 0, 1, 1, 1, 0]


async def test_a_mistyped_tool_stops_the_start(stage):
    configure(stage, agent='tools = ["calculator"]\napprove = ["calculater"]')
    status, printed = await stage.cli("run")
    assert status == 1 and "Did you mean `calculator`" in printed


@pytest.mark.embedded
async def test_a_model_that_refuses_tools_names_the_setting(bot):
    bot.backend.will(Refuse(400, "this model does not support tools"))
    assert "tools = []" in bot.shown(await bot.opened())


async def test_the_real_time_server_works_beside_a_missing_one(stage):
    time_server = f'[mcp.time]\ncommand = "{sys.executable}"\nargs = ["-I", "-m", "mcp_server_time"]'
    configure(stage, agent='tools = ["time.*", "gone.*"]', extra=f'{time_server}\n[mcp.gone]\ncommand = "no-such"')
    await stage.start()
    await stage.until(lambda: "time is connected" in stage.log(), "the server", 40)
    thread, (result,) = await results_of(stage, Tool("time__get_current_time", '{"timezone":"Asia/Tokyo"}'))
    assert "+09:00" in result and stage.card(thread, "time.get_current_time") and "gone is unavailable" in stage.log()


async def test_an_mcp_server_that_dies_is_reconnected_and_its_pictures_are_attached(stage):
    configure(stage, agent='tools = ["clock.*"]', extra=clock_table(stage))
    await stage.start()
    assert "clock failed" in (await results_of(stage, Tool("clock__strike", '{"hour":-13}')))[1][0]
    thread, results = await results_of(stage, *(Tool("clock__strike", f'{{"hour":{n}}}') for n in (-14, -15)))
    (file,) = (await stage.until(lambda: stage.card(thread, "bong x-15"), "the card"))["attachments"]
    assert results[0] == "Error: bong x-14" and stage.world.files[file["id"]].startswith(b"\x89PNG")
    assert strikes(stage) == 3


async def test_an_mcp_server_over_http_gets_its_headers(stage, remote):
    configure(
        stage, agent='tools = ["far.*"]', extra=f'[mcp.far]\nurl = "{remote}"\nheaders = {{ x-name = "${{WHO}}" }}'
    )
    stage.env = {"WHO": "alice"}
    await stage.start()
    await stage.until(lambda: "far is connected" in stage.log(), "the server", 40)
    assert (await results_of(stage, Tool("far__whoami", "{}")))[1] == ["alice"]


@pytest.mark.parametrize(
    ("dialect", "field"), [("openai", "tools"), ("assistive", "custom_tools"), ("anthropic", "tools")]
)
@pytest.mark.embedded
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


@pytest.mark.slow
@pytest.mark.embedded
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


@pytest.mark.embedded
async def test_a_model_that_calls_tools_forever_is_stopped(stage):
    configure(stage, agent='tools = ["calculator"]\nmax_tool_rounds = 3')
    await stage.start()
    stage.backend.otherwise = lambda request: [Tool("calculator", '{"expression":"1+1"}')]
    thread = await stage.open_thread(stage.alice, "go")
    await stage.until(lambda: stage.card(thread, "calculator"), "an embed")
    await stage.settled()
    assert 3 <= len(stage.backend.requests) <= 5
    stage.backend.will(Say("Fine."))
    stage.say(stage.alice, thread, "never mind")
    await stage.sees(thread, "Fine.")


@pytest.mark.embedded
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
