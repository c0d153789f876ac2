"""A child process never outlives the wait for it."""

import asyncio
import os
import sys

import pytest

from bot.parsing.processes import run_process


def python(code, *arguments):
    return [sys.executable, "-c", code, *map(str, arguments)]


@pytest.mark.parametrize("data", [b"", b"words"])
async def test_the_child_reads_its_input_and_its_status_comes_back(data):
    done = await run_process(python("import sys; print(len(sys.stdin.read()), end=''); exit(3)"), data, seconds=60)
    assert (done.returncode, int(done.stdout)) == (3, len(data))


async def test_a_slow_child_times_out():
    with pytest.raises(TimeoutError):
        await run_process(python("import time; time.sleep(600)"), b"", seconds=0.05)


async def test_a_child_that_ends_before_it_has_read_is_a_broken_pipe():
    with pytest.raises(BrokenPipeError):
        await run_process(python("pass"), bytes(5_000_000), seconds=60)


@pytest.mark.skipif(sys.platform == "win32", reason="signal 0 is POSIX")
async def test_cancelling_the_task_kills_the_child(tmp_path):
    note = tmp_path / "pid"
    note.touch()
    code = "import os, pathlib, sys, time; pathlib.Path(sys.argv[1]).write_text(str(os.getpid())); time.sleep(60)"
    task = asyncio.create_task(run_process(python(code, note), b"x", seconds=600))
    while not note.read_text():
        await asyncio.sleep(0.01)
    task.cancel()
    await asyncio.wait([task], timeout=20)
    assert task.cancelled()
    with pytest.raises(ProcessLookupError):
        os.kill(int(note.read_text()), 0)
