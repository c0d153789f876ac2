"""Query functions run whole on SQLite's threads."""

import asyncio
import sys
import threading

import pytest

from bot.core.live import current_ids
from bot.domain.ids import new_id
from bot.engines.urls import open_database
from bot.store import transfer

PATIENCE = 10


@pytest.fixture
async def db(tmp_path):
    async with open_database(str(tmp_path / "test.db")) as database:
        yield database


async def add_fact(sql, name):
    await sql.execute("INSERT INTO facts (name, value) VALUES (?, '')", name)


async def facts(sql):
    return {row["name"] for row in await sql.fetch("SELECT name FROM facts")}


async def test_a_transaction_goes_on_while_the_event_loop_is_busy(db):
    done = threading.Event()

    async def store(sql):
        for name in "abc":
            await add_fact(sql, name)
        done.set()

    writing = asyncio.create_task(db.write(store))
    await asyncio.sleep(0)
    assert done.wait(PATIENCE)  # which holds the loop
    await writing
    assert await db.read(facts) >= set("abc")


async def test_a_cancelled_write_leaves_nothing_and_the_next_one_works(db):
    began, may_go_on = threading.Event(), threading.Event()

    async def store(sql):
        await add_fact(sql, "half")
        began.set()
        may_go_on.wait(PATIENCE)

    writing = asyncio.create_task(db.write(store))
    await asyncio.to_thread(began.wait, PATIENCE)
    writing.cancel()
    await asyncio.sleep(0)
    may_go_on.set()
    with pytest.raises(asyncio.CancelledError):
        await writing
    await db.write(add_fact, "next")
    assert await db.read(facts) & {"half", "next"} == {"next"}


async def test_a_query_that_awaits_something_else_is_refused_and_undone(db):
    async def store(sql):
        await add_fact(sql, "half")
        await asyncio.sleep(0)

    before = await db.read(transfer.count, "facts")
    with pytest.raises(RuntimeError, match="nothing but its own connection"):
        await db.write(store)
    assert await db.write(transfer.count, "facts") == before


async def test_what_a_query_logs_belongs_to_its_callers_turn(db):
    async def ids(sql):
        return current_ids.get()

    current_ids.set((1, 2))
    assert await db.read(ids) == (1, 2)


async def test_queries_that_run_at_once_never_make_the_same_id(db):
    async def ids(sql):
        return [new_id() for _ in range(3000)]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        batches = await asyncio.gather(db.read(ids), db.read(ids), db.write(ids))
    finally:
        sys.setswitchinterval(interval)
    assert len(set().union(*batches)) == 9000
