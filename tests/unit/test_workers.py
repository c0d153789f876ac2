"""Each file is read by a process of its own, which has no secrets and never outlives the wait for it."""

import asyncio
import json
import os
from pathlib import Path

import pytest

from bot.domain.fairness import FairQueue, working_for
from bot.parsing import worker_process
from bot.parsing.worker import Unreadable
from bot.parsing.worker_pool import WorkerPool
from bot.parsing.worker_process import WorkerProcess, worker_environment
from harness.in_process import until

# The real loop, with one job that tells where it runs, or hangs, or crashes.
WORKER = """
import json, os, pathlib, sys, time
from bot.parsing.worker import jobs, serving

seen = []

def probe(data, note=""):
    seen.append(data.decode())
    if note:
        pathlib.Path(note).write_text(str(os.getpid()))
        time.sleep(600)
    if data == b"crash":
        os._exit(9)
    print("what a library prints", flush=True)
    return json.dumps({"pid": os.getpid(), "parent": os.getppid(), "seen": seen, "env": dict(os.environ)}).encode()

jobs.JOBS["probe"] = lambda: probe
serving.serve(sys.argv[1])
"""
linux = pytest.mark.skipif(not worker_process.CAN_FORK, reason="only Linux forks")


@pytest.fixture(params=[pytest.param(True, marks=linux), False], ids=["fork", "no fork"])
async def worker(request, monkeypatch):
    monkeypatch.setattr(worker_process, "CAN_FORK", request.param)
    monkeypatch.setattr(worker_process, "WORKER_COMMAND", (worker_process.WORKER_COMMAND[0], "-c", WORKER))
    yield (own := WorkerProcess(idle_seconds=60, isolated=True))
    await own.close()


async def probe(worker, data=b"", **options):
    return json.loads(await worker.run("probe", options, data, seconds=100))


def is_gone(pid):
    return not Path(f"/proc/{pid}").exists()


@pytest.mark.slow
async def test_nothing_of_one_job_is_left_for_the_next(worker):
    first, second = await probe(worker, b"Alpha" * 100_000), await probe(worker, b"Bravo")
    assert second["seen"] == ["Bravo"] and first["pid"] != second["pid"]
    assert first["parent"] == second["parent"] and (first["parent"] != os.getpid()) == worker_process.CAN_FORK


@pytest.mark.slow
async def test_a_crash_costs_only_its_own_job(worker):
    with pytest.raises(Unreadable, match="damaged"):
        await probe(worker, b"crash")
    assert (await probe(worker, b"next"))["seen"] == ["next"]


@pytest.mark.slow
@linux
async def test_a_job_that_is_given_up_leaves_no_process(worker, tmp_path):
    (note := tmp_path / "pid").touch()
    hanging = asyncio.create_task(probe(worker, note=str(note)))
    pid = await until(note.read_text)
    hanging.cancel()
    await asyncio.wait([hanging])
    assert is_gone(pid) and (await probe(worker, b"next"))["seen"] == ["next"]


@linux
async def test_an_idle_worker_ends_and_another_starts_when_needed(monkeypatch):
    monkeypatch.setattr(worker_process, "WORKER_COMMAND", (worker_process.WORKER_COMMAND[0], "-c", WORKER))
    worker = WorkerProcess(idle_seconds=0.01, isolated=True)
    parent = (await probe(worker))["parent"]
    await until(lambda: is_gone(parent))
    assert (await probe(worker))["parent"] != parent
    await worker.close()


async def test_no_token_or_key_reaches_a_worker(worker, monkeypatch):
    for name in ("DISCORD_TOKEN", "OPENAI_API_KEY", "DATABASE_URL", "ANY_NAME", "HF_TOKEN", "HTTPS_PROXY"):
        monkeypatch.setenv(name, "Zulu")
    assert "Zulu" not in (await probe(worker))["env"].values()
    for_a_download = worker_environment(downloads_a_model=True)
    assert {name for name, value in for_a_download.items() if value == "Zulu"} == {"HF_TOKEN", "HTTPS_PROXY"}


async def test_one_servers_slow_page_does_not_keep_another_servers_waiting(worker, tmp_path):
    pool = WorkerPool(FairQueue("pages", at_once=2, per_server=1, per_member=1), idle_seconds=5, isolated=False)
    note = tmp_path / "note"
    with working_for(1, "site"):
        slow = asyncio.create_task(pool.run("probe", {"note": str(note)}, b"", seconds=60))
    await until(note.exists)
    with working_for(2, "site"):
        assert json.loads(await pool.run("probe", {}, b"page", seconds=60))["seen"] == ["page"]
    assert not slow.done()
    slow.cancel()
    await asyncio.wait([slow])
    await pool.close()
