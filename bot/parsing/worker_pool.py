"""Shares a few worker processes fairly between servers and members."""

import asyncio

from bot.domain.errors import QueueFull
from bot.domain.fairness import FairQueue
from bot.domain.text import Json
from bot.parsing.worker import Unreadable
from bot.parsing.worker_process import WorkerProcess


class WorkerPool:
    """Runs the jobs that a queue admits, with a worker for each of its slots. A job's time begins at its admission."""

    def __init__(self, queue: FairQueue, *, idle_seconds: float, isolated: bool) -> None:
        self._queue = queue
        self._all = [WorkerProcess(idle_seconds=idle_seconds, isolated=isolated) for _ in range(queue.at_once)]
        self._free = list(self._all)

    async def run(self, job: str, options: Json, data: bytes, *, seconds: float) -> bytes:
        """Run a job and return its result. Raises Unreadable if that fails, or if too many jobs are waiting."""
        try:
            async with self._queue.slot():
                worker = self._free.pop()  # the one that was used last, so that the others start only under load
                try:
                    return await worker.run(job, options, data, seconds=seconds)
                finally:
                    self._free.append(worker)
        except QueueFull as reason:
            raise Unreadable(reason.phrase) from None

    async def close(self) -> None:
        await asyncio.gather(*(worker.close() for worker in self._all))
