"""Connections to MCP servers that restart, refuse, print secrets and want a login."""

import asyncio
import logging
import sys
from contextlib import suppress

import httpx
import pytest

from bot.config.schema import McpTable
from bot.core.masking import Masker
from bot.core.model.outages import Outages
from bot.core.tasks import Tasks
from bot.domain.errors import ToolError
from bot.domain.members import Member
from bot.domain.outages import Fault
from bot.domain.tools import TurnContext
from bot.store import logins
from bot.tools.mcp.oauth import Login
from bot.tools.mcp.server import McpServer
from harness.in_process import until
from rig.mcp import CLIENT_ID, CLIENT_SECRET, hosted_server, tool

CONTEXT = TurnContext(Member(1, "Alice"), "agent", "small", 0, 0, 0)
FOUND = "It is on the shelf."
KEY = "first-line-of-a-key\nsecond-line-of-a-key"
MODERN_SERVER = """
from mcp.server.mcpserver import Context, MCPServer
server = MCPServer("modern", instructions="Ask nicely.")

@server.tool()
async def grow(context: Context) -> str:
    server.add_tool(lambda: "new", name="sprout")
    await context.notify_tools_changed()
    return "grown"

server.run()
"""


@pytest.fixture
async def hosted():
    async with hosted_server() as server:
        yield server


@pytest.fixture
async def connect(chat, hosted):
    async def connect(**table):
        table = table if "command" in table else {"url": hosted.url} | table
        server = McpServer("shelf", McpTable(**table), chat.db, Masker([KEY]))
        tasks.spawn(server.keep_connected(connect.outages))
        await asyncio.wait_for(server.tried.wait(), 60)
        return server

    tasks, connect.outages = Tasks(), Outages(chat.db)
    yield connect
    await tasks.close()


async def call(server):
    return (await server.tools[0].run({}, CONTEXT)).text


async def sign_in(db, hosted, scopes=(), **table):
    login = Login("shelf", McpTable(url=hosted.url, oauth=True, **table), db)
    auth = await login.of_a_person("http://127.0.0.1:8976/{issuer_hash}/callback")
    request = await auth.start_authorization(session_id="test", additional_scopes=scopes)
    async with httpx.AsyncClient(trust_env=False) as browser:
        await auth.finish_authorization((await browser.get(request.url)).headers["Location"], session_id="test")


@pytest.mark.slow
async def test_tools_are_mended_or_left_out_one_by_one_on_every_page(hosted, connect):
    sloppy = [tool("bare", inputSchema={}), tool("php", inputSchema={"properties": []}, outputSchema={"type": "array"})]
    unusable = [tool("list", inputSchema={"type": "array"}), tool("slow", execution={"taskSupport": "required"}), 7]
    hosted.pages = {None: {"tools": sloppy, "nextCursor": ""}, "": {"tools": [*unusable, tool("z")], "nextCursor": ""}}
    server = await connect()
    assert [each.name for each in server.tools] == ["shelf.bare", "shelf.php", "shelf.z"]
    assert "inputSchema.type" in server.left_out["list"] and "task" in server.left_out["slow"]


async def test_a_result_without_the_promised_structure_is_no_failure(hosted, connect):
    hosted.pages[None]["tools"] = [tool("look", outputSchema={"type": "object", "required": ["place"]})]
    assert await call(await connect()) == FOUND


@pytest.mark.slow
@pytest.mark.parametrize("status", [404, 400])
async def test_calls_that_meet_an_ended_session_each_run_once_in_the_next(hosted, connect, status):
    server = await connect()
    hosted.unknown_session = status
    for _ in range(3):
        hosted.sessions.clear()
        assert await asyncio.gather(call(server), call(server)) == [FOUND, FOUND]
    assert hosted.methods.count("tools/call") == 6 and not connect.outages.current


@pytest.mark.parametrize("status", [400, 429, 500])
async def test_a_refused_call_names_its_status_and_is_not_made_again(hosted, connect, status):
    server = await connect()
    hosted.refusals["tools/call"] = status
    with pytest.raises(ToolError, match=f"HTTP {status}"):
        await call(server)
    assert hosted.methods.count("refused tools/call") == hosted.methods.count("initialize") == 1


@pytest.mark.parametrize("status", [429, 500])
async def test_a_failed_listing_ends_no_running_call(hosted, connect, status, caplog):
    caplog.set_level(logging.INFO, "bot")
    server = await connect()
    hosted.gates["tools/call"] = gate = asyncio.Event()
    running = asyncio.create_task(call(server))
    await until(lambda: "tools/call" in hosted.methods)
    hosted.refusals = {"tools/call": 500, "tools/list": status}
    with suppress(ToolError):
        await call(server)
    await until(lambda: "did not list" in caplog.text)
    hosted.refusals.clear()
    gate.set()
    assert await running == await call(server) == FOUND and hosted.methods.count("initialize") == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("status", "headers", "cause", "faults"),
    [
        (401, {}, "oauth = true", [Fault.LOGIN]),
        (401, {"Authorization": "Bearer old"}, "`headers`", [Fault.LOGIN]),
        (404, {}, "HTTP 404", [Fault.DOWN]),
        (429, {}, "rate limit", []),
        (503, {}, "HTTP 503", [Fault.DOWN]),
    ],
)
async def test_a_refused_greeting_is_reported_with_its_status(hosted, connect, status, headers, cause, faults):
    hosted.refusals["initialize"] = status
    assert cause in str((await connect(headers=headers)).failure)
    assert [outage.fault for outage in connect.outages.current] == faults


@pytest.mark.slow
async def test_the_sse_transport_works_follows_changes_and_comes_back(hosted, connect):
    server = await connect(url=f"{hosted.origin}/sse")
    hosted.pages[None]["tools"].append(tool("new"))
    hosted.events.put_nowait({"method": "notifications/tools/list_changed"})
    await until(lambda: len(server.tools) == 2)
    hosted.events.put_nowait(None)  # which ends the stream
    await until(lambda: hosted.methods.count("initialize") == 2)
    assert await call(server) == FOUND


@pytest.mark.slow
async def test_a_server_of_the_newest_protocol_gives_instructions_and_notice_of_changes(connect):
    server = await connect(command=sys.executable, args=("-c", MODERN_SERVER))
    assert await call(server) == "grown" and "Ask nicely." in server.tools[0].guidance
    await until(lambda: len(server.tools) == 2)


async def test_what_a_program_prints_is_logged_without_secrets_and_explains_its_end(connect, caplog):
    caplog.set_level(logging.INFO, "bot")
    printed = f'{KEY}\nAuthorization: Bearer its-very-own\n{{"refresh_token": "its-very-own"}}\nNo such folder'
    server = await connect(command=sys.executable, args=("-Ic", f"import sys; sys.exit({printed!r})"))
    assert "No such folder" in str(server.failure) and "shelf says: Authorization: Bearer" in caplog.text
    assert "line-of-a-key" not in caplog.text and "its-very-own" not in caplog.text


@pytest.mark.slow
@pytest.mark.both_engines
async def test_a_login_is_refreshed_until_it_expires_which_is_reported(chat, hosted, connect):
    hosted.scope = "read"
    await sign_in(chat.db, hosted)
    server, other_process = await connect(oauth=True), await connect(oauth=True)
    hosted.login.access_tokens.clear()
    assert await asyncio.gather(call(server), call(other_process)) == [FOUND, FOUND]
    assert hosted.login.grants == ["authorization_code", "refresh_token"]

    hosted.login.access_tokens.clear()
    hosted.login.refresh_tokens.clear()
    with pytest.raises(ToolError, match="threadwise login shelf"):
        await call(server)
    assert [outage.fault for outage in connect.outages.current] == [Fault.LOGIN]
    await sign_in(chat.db, hosted)
    assert await call(server) == FOUND and not connect.outages.current


@pytest.mark.slow
async def test_a_call_that_needs_another_scope_says_how_to_get_it(chat, hosted, connect):
    hosted.scope = "write"
    await sign_in(chat.db, hosted)
    server = await connect(oauth=True)
    with pytest.raises(ToolError, match="threadwise login shelf --scope write"):
        await call(server)
    assert not connect.outages.current
    await sign_in(chat.db, hosted, ["write"])
    assert await call(server) == FOUND


@pytest.mark.slow
@pytest.mark.parametrize("oauth", [False, True])
async def test_client_credentials_need_no_person(hosted, connect, oauth):
    hosted.scope = "read"
    server = await connect(oauth=oauth, client_id=CLIENT_ID, client_secret=CLIENT_SECRET)
    hosted.login.access_tokens.clear()
    assert await call(server) == FOUND and hosted.login.grants == ["client_credentials"] * 2
    assert "`client_secret`" in str((await connect(client_id=CLIENT_ID, client_secret="mistyped")).failure)


@pytest.mark.slow
async def test_a_registered_client_uses_a_persons_login_once_there_is_one(chat, hosted, connect):
    hosted.scope, hosted.login.registers_clients = "read", False
    client = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
    await sign_in(chat.db, hosted, **client)
    server = await connect(oauth=True, **client)
    hosted.login.access_tokens.clear()
    assert await call(server) == FOUND and hosted.login.grants == ["authorization_code", "refresh_token"]


@pytest.mark.slow
async def test_the_secret_goes_to_no_other_issuer_than_the_first(hosted, connect):
    hosted.scope = "read"
    await connect(client_id=CLIENT_ID, client_secret=CLIENT_SECRET)
    hosted.login.issuer = f"{hosted.origin}/other"
    server = await connect(client_id=CLIENT_ID, client_secret=CLIENT_SECRET)
    assert "another login service" in str(server.failure) and len(hosted.login.grants) == 1


@pytest.mark.both_engines
async def test_a_stored_login_is_replaced_only_by_whoever_saw_the_latest(chat):
    async def swap(expected, value, lifetime=None):
        return await chat.db.write(logins.swap, "key", expected, value, lifetime)

    assert await swap(None, "expired", -1) and await chat.db.read(logins.get, "key") is None
    assert await swap(None, "first") and not await swap(None, "rival") and not await swap("rival", None)
    assert await swap("first", "second", 60) and await chat.db.read(logins.get, "key") == "second"
    assert await swap("second", None) and await chat.db.read(logins.get, "key") is None


@pytest.mark.parametrize(
    "table", [{"command": "x", "oauth": True}, {"url": "u", "client_id": "x"}, {"url": "u", "client_secret": "x"}]
)
def test_half_a_login_is_refused(table):
    with pytest.raises(ValueError, match=r"`url`|`client_"):
        McpTable(**table)
