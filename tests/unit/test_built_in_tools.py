import asyncio
from typing import Annotated, Literal

import httpx
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from pydantic import Field

from bot.domain.errors import ToolError
from bot.parsing.parser import Parser
from bot.tools.functions import function_tool
from bot.tools.sandbox import python
from bot.tools.web_fetch import WebFetch, is_public
from bot.tools.web_search import WebSearch
from bot.web import MAX_BYTES


async def test_python_returns_what_it_prints_and_its_last_expression():
    assert await python("import math\nprint('hi')\nmath.factorial(5)") == "hi\n120"


@pytest.mark.slow
@pytest.mark.parametrize(
    "code",
    ["open('x')", "import socket", "import os\nos.environ['HOME']", "'a' * 10**10", "while 1: print('a' * 999)", "def"],
)
async def test_python_has_limits_and_no_outside_world(code):
    with pytest.raises(ToolError):
        await python(code)


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.0.0.1", "172.16.0.1", "192.168.1.1", "169.254.0.1", "100.64.0.1", "0.0.0.0", "224.0.0.1"),
        *("::1", "::", "fe80::1%eth0", "fd00::1", "::ffff:127.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "0x7f.1"),
    ],
)
def test_the_guard_refuses_what_is_not_public(address):
    assert not is_public(address)


def test_the_guard_lets_public_addresses_through():
    assert is_public("93.184.215.14") and is_public("2606:4700::1111")


@pytest.fixture
async def site():
    async def serve(request):
        visited.append(request.path)
        match request.path:
            case "/away":
                raise web.HTTPFound("/page")
            case "/huge":
                return web.Response(body=b"a" * (MAX_BYTES + 1))
            case "/slow":
                await asyncio.sleep(5)
            case "/search":
                return web.json_response({"results": [{"title": request.query["q"], "url": "u", "content": "text"}]})
        page = "<html><script>code()</script><body><article><p>High tide is at six, café open.</p></article></html>"
        return web.Response(text=page, content_type="text/html")

    app, visited = web.Application(), []
    app.router.add_get("/{path}", serve)
    async with TestServer(app) as server:
        server.visited, server.url = visited, f"http://127.0.0.1:{server.port}"
        yield server


@pytest.mark.slow
async def test_web_fetch_gives_readable_text_within_limits(site, monkeypatch):
    fetch = WebFetch(Parser(), may_reach=lambda address: True).web_fetch
    assert await fetch(f"{site.url}/away") == "High tide is at six, café open."
    with pytest.raises(ToolError, match="larger than"):
        await fetch(f"{site.url}/huge")
    with pytest.raises(ToolError, match="only valid http"):
        await fetch("file:///notes.txt")
    monkeypatch.setattr("bot.web.SECONDS", 0.2)
    with pytest.raises(ToolError, match="took more than"):
        await fetch(f"{site.url}/slow")


async def test_web_fetch_checks_each_connection_after_a_redirect(site):
    async def redirect(request):
        raise web.HTTPFound(f"{site.url}/page")

    app, verdicts = web.Application(), iter([True, False])
    app.router.add_get("/", redirect)
    async with TestServer(app) as first:
        with pytest.raises(ToolError, match="only public"):
            await WebFetch(Parser(), lambda address: next(verdicts)).web_fetch(str(first.make_url("/")))
    assert site.visited == []


async def test_web_search_asks_the_owners_searxng(site):
    async with httpx.AsyncClient(trust_env=False) as client:
        assert await WebSearch(client, site.url).web_search("a & b") == "a & b\nu\ntext"
        with pytest.raises(ToolError, match="SEARXNG_URL"):
            await WebSearch(client, f"{site.url}/wrong").web_search("a")


async def test_web_search_needs_no_key(monkeypatch):
    hit = {"title": "Tides", "href": "https://example.org", "body": "At six."}
    monkeypatch.setattr("ddgs.ddgs.DDGS.text", lambda self, query, max_results: [hit])  # in place of the network
    assert await WebSearch(None, "").web_search("tides") == "Tides\nhttps://example.org\nAt six."


async def test_a_function_becomes_a_tool():
    def roll(sides: Annotated[int, Field(ge=2)], mode: Literal["low", "high"] = "high") -> dict:
        """Roll a die."""
        return {mode: sides}

    tool = function_tool(roll)
    assert (tool.name, tool.description, tool.schema["required"]) == ("roll", "Roll a die.", ["sides"])
    assert (await tool.run({"sides": 6}, None)).text == '{"high": 6}'
    with pytest.raises(ToolError, match="sides"):
        await tool.run({"sides": 1}, None)
