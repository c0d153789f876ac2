"""Reading a stream in step with its edits, and the HTTP client that makes that possible."""

import asyncio
import itertools
import sys
from functools import partial
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from bot.backends.transport import http_client, valve_of
from bot.core.lookout import Lookout
from bot.core.pace import Pace
from harness.in_process import until


class Valve:
    is_shut = False

    def shut(self):
        self.is_shut = True

    def open(self):
        self.is_shut = False

    def held_bytes(self):
        self.looks.append(self.is_shut)
        return min(len(self.looks), 3)  # as if the stream went on for two looks after the first


async def test_a_watched_stream_is_read_once_it_has_fallen_silent_and_no_sooner():
    pace, valve = Pace(), Valve()
    valve.looks = []
    pace.hold(600, Lookout())
    pace.note_read(valve)
    await until(lambda: not valve.is_shut)
    assert valve.looks == [True] * 4


async def test_one_lookout_ends_each_watch_for_its_own_reason():
    lookout, ended = Lookout(), []
    for name, longest, sizes in [
        ("cancelled", 0, itertools.repeat(0)),
        ("silent", 600, itertools.repeat(7)),
        ("overdue", 0, itertools.count()),
        ("flowing", 600, itertools.count()),
    ]:
        watch = lookout.watch(SimpleNamespace(held_bytes=sizes.__next__), longest, partial(ended.append, name))
        if name == "cancelled":
            watch.cancel()
    await until(lambda: watch.held_bytes and watch.held_bytes >= 3)
    watch.cancel()
    assert ended == ["overdue", "silent"]


async def test_only_a_held_stream_with_bytes_waiting_has_unread_text():
    pace, valve = Pace(), Valve()
    valve.looks = []
    pace.note_read(valve)
    assert not pace.has_unread_text
    pace.hold(600)
    assert pace.has_unread_text
    valve.held_bytes = lambda: 0
    assert not pace.has_unread_text
    pace.release()


async def test_a_display_that_never_holds_gets_every_token():
    pace, valve = Pace(), Valve()
    pace.note_read(valve)
    assert not valve.is_shut


@pytest.mark.parametrize("cause", ["waiting for more", "about to edit", "no longer text", "time"])
async def test_what_opens_the_valve(cause):
    pace, valve = Pace(), Valve()
    pace.hold(0.01 if cause == "time" else 60)
    pace.note_read(valve)
    assert valve.is_shut
    if cause == "waiting for more":
        pace.release()
    elif cause == "about to edit":
        await asyncio.sleep(0.02)
        await pace.catch_up()
    elif cause == "no longer text":
        pace.note_read(None)
    else:
        await asyncio.sleep(0.05)
    assert not valve.is_shut


@pytest.fixture
async def dripping():
    """A server that sends what is put in its queue, and hangs up at None."""

    async def drip(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while piece := await server.pieces.get():
            await response.write(piece)
        request.transport.close()
        return response

    app = web.Application()
    app.router.add_get("/", drip)
    async with TestServer(app) as server:
        server.pieces = asyncio.Queue()
        yield server


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the valve is always open")
@pytest.mark.parametrize("cause", ["opening", "hang-up", "burst"])
async def test_a_shut_socket_collects_tokens_and_loses_none(dripping, cause):
    async with http_client() as client, client.stream("GET", str(dripping.make_url("/"))) as response:
        with valve_of(response) as valve:
            valve.shut()
            reading = asyncio.ensure_future(anext(pieces := response.aiter_bytes()))
            for word in (b"one ", b"two"):
                dripping.pieces.put_nowait(word)
                assert not (await asyncio.wait([reading], timeout=0.05))[0]
            await until(lambda: valve.held_bytes() >= len(b"one two"))
            if cause == "opening":
                valve.open()
            else:
                dripping.pieces.put_nowait(b"x" * 100_000 if cause == "burst" else None)
            assert (await reading).startswith(b"one two")
            await pieces.aclose()
    dripping.pieces.put_nowait(None)


@pytest.mark.parametrize(
    ("variables", "by_proxy"),
    [({}, False), ({"http_proxy": ""}, True), ({"ALL_PROXY": ""}, True), ({"https_proxy": ""}, False)]
    + [({"HTTP_PROXY": "", "NO_PROXY": "example.org,127.0.0.1"}, False)],
)
async def test_the_environments_proxy_is_used(monkeypatch, variables, by_proxy):
    def serving(name):
        async def answer(request):
            return web.Response(text=name)

        app = web.Application()
        app.router.add_get("/", answer)
        return TestServer(app)

    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    async with serving("proxy") as proxy, serving("origin") as origin:
        for name, value in variables.items():
            monkeypatch.setenv(name, value or f"127.0.0.1:{proxy.port}")
        async with http_client() as client:
            assert (await client.get(str(origin.make_url("/")))).text == ("proxy" if by_proxy else "origin")
