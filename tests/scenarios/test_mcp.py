"""What members, models, staff and the owner are told of MCP servers, and `threadwise login`."""

import asyncio
import re
import sys
from asyncio.subprocess import PIPE, STDOUT

import httpx
import pytest

from bot.tools import toolbox
from rig.config import configure
from rig.mcp import CLIENT_ID, CLIENT_SECRET, hosted_server, tool
from rig.ports import free_port
from rig.script import Say, Tool


@pytest.fixture
async def hosted():
    async with hosted_server() as server:
        yield server


def with_shelf(stage, hosted, more="", tools='["shelf.*"]'):
    configure(stage, agent=f"tools = {tools}", extra=f'[mcp.shelf]\nurl = "{hosted.url}"\n{more}')


def system_prompt(stage):
    return stage.backend.requests[-1].body["messages"][0]["content"]


async def log_in(stage, *, pasting):
    """Run `threadwise login`, with a browser that is on the same machine unless the owner is `pasting`."""
    process = await asyncio.create_subprocess_exec(
        *(*stage.command[:-1], "login", "shelf", "--port", str(free_port())),
        cwd=stage.folder,
        env=stage._environment(),
        stdin=PIPE,
        stdout=PIPE,
        stderr=STDOUT,
    )
    stage.processes.insert(0, process)
    async with asyncio.timeout(60), httpx.AsyncClient(trust_env=False) as browser:
        address = re.search(r"http\S+", (await process.stdout.readuntil(b"paste")).decode())[0]
        response = await browser.get(address, follow_redirects=not pasting)
        if pasting:
            process.stdin.write(f"{address}\n {response.headers['Location']}\n".encode())
        printed = await process.stdout.read()
        return await process.wait(), printed.decode()


@pytest.mark.embedded
@pytest.mark.slow
async def test_a_turn_without_a_slow_servers_tools_says_so_and_the_next_gets_its_instructions(
    stage, hosted, monkeypatch
):
    monkeypatch.setattr(toolbox, "FIRST_CONNECTION_WAIT", 0.01)
    hosted.gates["initialize"] = download = asyncio.Event()
    hosted.instructions = "Shelves are numbered from the door."
    hosted.pages[None]["tools"].append(tool("count"))
    with_shelf(stage, hosted)
    await stage.start()
    await stage.sees(await stage.opened(), "still starting")
    assert "MCP server shelf are unavailable" in system_prompt(stage)

    download.set()
    await stage.until(lambda: "shelf is connected" in stage.log(), "the server")
    assert "still starting" not in stage.shown(await stage.opened())
    assert system_prompt(stage).count(hosted.instructions) == 1 and "unavailable" not in system_prompt(stage)


@pytest.mark.parametrize("pasting", [True, False])
async def test_a_missing_login_is_told_once_and_the_running_bot_takes_up_a_new_one(stage, hosted, pasting):
    hosted.scope = "read"
    with_shelf(stage, hosted, "oauth = true")
    await stage.start()
    await stage.slash(stage.mod, stage.general, "server log", channel=stage.mod_channel)
    await stage.until(lambda: "threadwise login shelf" in stage.log(), "the report", 40)
    for _ in range(2):
        await stage.sees(await stage.opened(), "which is unavailable")
    await stage.sees(stage.mod_channel, "threadwise login shelf")

    status, printed = await log_in(stage, pasting=pasting)
    assert status == 0 and "signed in to shelf" in printed and ("not the address" in printed) == pasting
    await stage.sees(stage.mod_channel, "works again", 90)
    stage.backend.will(Tool("shelf__look", "{}"))
    stage.backend.will(Say("Found."))
    await stage.sees(await stage.open_thread(stage.alice, "where is it?"), "Found.")
    assert "It is on the shelf." in stage.backend.requests[-1].text
    assert stage.shown(stage.mod_channel).count("login shelf") == stage.log().count("login shelf") == 1
    assert not any(token in stage.log() + printed for token in hosted.login.access_tokens)


async def test_a_program_that_chatters_has_its_secrets_masked_and_causes_no_traceback(stage):
    stage.env["SHELF_KEY"] = key = "the-key-to-the-shelf"
    program = "import os, sys; print('Starting', flush=True); input(); sys.exit('Bad key ' + os.environ['KEY'])"
    table = f'command = "{sys.executable}"\nargs = ["-Ic", "{program}"]\nenv.KEY = "${{SHELF_KEY}}"'
    configure(stage, agent='tools = ["shelf.*"]', extra=f"[mcp.shelf]\n{table}")
    await stage.start()
    await stage.until(lambda: "will be tried again" in stage.log(), "the failure", 40)
    assert "Bad key the•••••" in stage.log() and key not in stage.log() and "Traceback" not in stage.log()


async def test_login_says_what_is_wrong(stage, hosted):
    hosted.scope, hosted.login.registers_clients = "read", False
    with_shelf(stage, hosted, "oauth = true")
    status, printed = await stage.cli("login", "shelf", "--port", str(port := free_port()))
    assert status == 1 and "`client_id`" in printed and f"http://127.0.0.1:{port}/" in printed
    assert "The MCP servers are: shelf" in (await stage.cli("login", "shelves"))[1]


async def test_doctor_signs_in_and_warns_of_too_many_unused_and_mistyped_tools(stage, hosted):
    hosted.scope = "read"
    hosted.pages[None]["tools"] = [tool(f"look{n}") for n in range(129)]
    stage.env["SHELF_SECRET"] = CLIENT_SECRET
    client = f'client_id = "{CLIENT_ID}"\nclient_secret = "${{SHELF_SECRET}}"'
    with_shelf(stage, hosted, f'{client}\n[mcp.spare]\nurl = "{hosted.url}"', '["shelf.*", "shelf.lok"]')
    _, printed = await stage.cli("doctor")
    assert "ok    MCP server shelf" in printed and "MCP server spare: it wants a login (HTTP 401)" in printed
    assert "has 129 tools" in printed and "`shelf.lok`" in printed
    assert re.findall(r"No agent uses the MCP server (\w+)", printed) == ["spare"]


@pytest.mark.embedded
@pytest.mark.slow
async def test_too_many_tools_are_told_at_the_start(stage, hosted):
    hosted.pages[None]["tools"] = [tool(f"look{n}") for n in range(128)]
    with_shelf(stage, hosted, tools='["shelf.*", "calculator"]')
    await stage.start()
    await stage.until(lambda: "has 129 tools" in stage.log(), "the warning", 40)
