"""Connecting to PostgreSQL with the addresses that hosts hand out, and through PgBouncer."""

import asyncio
import shutil
import socket
from contextlib import suppress

import pytest

from bot.domain.rules import Shards
from bot.engines.urls import open_database
from harness.in_process import until
from rig.ports import free_port

pytestmark = pytest.mark.slow


async def plan_cache_mode(sql):
    return (await sql.fetch("SHOW plan_cache_mode"))[0]["plan_cache_mode"]


@pytest.fixture
async def pooled_url(postgres_server):
    if not (program := shutil.which("pgbouncer", path="/usr/sbin:/usr/bin:/usr/local/bin")):
        pytest.skip("PgBouncer is not installed")
    folder, port = postgres_server.folder, free_port()
    (folder / "users").write_text('"rig" ""\n')
    (folder / "pooler.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres_server.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        "pool_mode = session\nauth_type = trust\nauth_file = users\n"
    )

    def is_listening():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True
        return False

    user = ["--user", postgres_server.user] if postgres_server.user else []
    pooler = await asyncio.create_subprocess_exec(program, *user, "pooler.ini", cwd=folder)
    try:
        await until(is_listening)
        yield postgres_server.new_database().replace(f":{postgres_server.port}/", f":{port}/")
    finally:
        pooler.terminate()
        await pooler.wait()


async def test_options_that_only_libpq_knows_are_ignored_and_others_hold(postgres_server):
    options = "connect_timeout=5&sslmode=disable&channel_binding=prefer&keepalives_idle=30&lock_timeout=7s"
    async with open_database(f"{postgres_server.new_database()}?{options}") as db:
        assert (await db.read(lambda sql: sql.fetch("SHOW lock_timeout")))[0]["lock_timeout"] == "7s"


async def test_through_pgbouncer_the_settings_hold_and_the_shards_pass_to_the_next_process(pooled_url):
    for _ in range(2):
        async with asyncio.timeout(60), open_database(pooled_url, Shards()) as db:
            assert await db.read(plan_cache_mode) == await db.write(plan_cache_mode) == "force_custom_plan"


async def test_an_erasure_and_another_processs_write_never_overlap(postgres_server):
    async def held(sql):
        events.append("a write begins")
        await may_end.wait()
        events.append("it ends")

    async def erasure(sql):
        events.append("the erasure")

    async def is_waiting(sql):
        return await sql.fetch("SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")

    events, may_end, url = [], asyncio.Event(), postgres_server.new_database()
    async with open_database(url, Shards(2, (0,))) as one, open_database(url, Shards(2, (1,))) as other:
        writing = asyncio.create_task(one.write(held))
        await until(lambda: events)
        assert await other.write(plan_cache_mode)  # ordinary writes do overlap
        erasing = asyncio.create_task(other.write_alone(erasure))
        while not (erasing.done() or await one.read(is_waiting)):
            await asyncio.sleep(0.01)
        may_end.set()
        await asyncio.gather(writing, erasing)
    assert events == ["a write begins", "it ends", "the erasure"]
