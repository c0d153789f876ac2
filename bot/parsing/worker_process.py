"""Keeps a worker process alive between requests, for jobs where starting a process takes longer than the work."""

import asyncio
import json
import os
import struct
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE

from bot.domain.text import Json
from bot.parsing.worker import Unreadable

WORKER_COMMAND = (sys.executable, "-m", "worker")
WORKER_FOLDER = Path(__file__).parent


def worker_environment() -> dict[str, str]:
    """Return an environment in which Python finds the worker, and numpy keeps within the limit on memory."""
    return os.environ | {"PYTHONSAFEPATH": "", "OPENBLAS_NUM_THREADS": "1"}


class WorkerProcess:
    """Sends requests to one long-lived worker, one at a time. The worker starts on first use, and ends when idle."""

    def __init__(self, job: str, *, idle_seconds: float) -> None:
        self._job = job
        self._idle_seconds = idle_seconds
        self._process: asyncio.subprocess.Process | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._in_use = asyncio.Lock()
        self._is_ending = False

    async def ask(self, request: Json, data: bytes = b"", *, seconds: float) -> Json:
        """Send a request to the worker and return its answer.

        Raises Unreadable if the worker refuses, dies or is too slow.
        """
        async with self._in_use:
            if self._timer:
                self._timer.cancel()
            try:
                async with asyncio.timeout(seconds):
                    answer = await self._exchange(json.dumps(request).encode(), data)
            except BaseException as error:
                await self.close()  # otherwise a late answer would be taken for the next request's
                if isinstance(error, TimeoutError):
                    raise Unreadable(f"reading it took more than {seconds:g} seconds") from None
                if isinstance(error, EOFError | ConnectionError):
                    raise Unreadable("it is damaged, or not what it seems to be") from None
                raise
            self._timer = asyncio.get_running_loop().call_later(self._idle_seconds, self._end)
        if "refused" in answer:
            raise Unreadable(answer["refused"])
        return answer

    async def close(self) -> None:
        self._end()
        if process := self._process:
            self._process = None
            await process.communicate()

    def _end(self) -> None:
        self._is_ending = True
        if self._timer:
            self._timer.cancel()
        if self._process:
            with suppress(ProcessLookupError):
                self._process.kill()

    async def _exchange(self, request: bytes, data: bytes) -> Json:
        if self._process is None or self._is_ending or self._process.returncode is not None:
            await self.close()
            self._process = await asyncio.create_subprocess_exec(
                *WORKER_COMMAND,
                self._job,
                cwd=WORKER_FOLDER,
                env=worker_environment(),
                stdin=PIPE,
                stdout=PIPE,
                stderr=DEVNULL,
            )
            self._is_ending = False
        assert self._process.stdin and self._process.stdout
        self._process.stdin.writelines([struct.pack("!II", len(request), len(data)), request, data])
        await self._process.stdin.drain()
        (length,) = struct.unpack("!I", await self._process.stdout.readexactly(4))
        answer: Json = json.loads(await self._process.stdout.readexactly(length))
        return answer
