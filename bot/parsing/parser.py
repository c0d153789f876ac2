"""Runs the worker, a few at a time and within a time limit."""

import asyncio
import os
import sys
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Literal

from bot.parsing import worker
from bot.parsing.worker import Unreadable

__all__ = ["Parser", "Unreadable"]
SECONDS = 20


class Parser:
    """Starts a worker process for each file."""

    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(2)

    async def parse(self, kind: Literal["document", "image", "html"], data: bytes, limit: int) -> bytes:
        """Raises Unreadable, with a reason that completes "It was not read: …"."""
        try:
            async with asyncio.timeout(3 * SECONDS), self._slots, asyncio.timeout(SECONDS):
                process = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-m", "worker", kind, str(limit)),
                    cwd=Path(__file__).parent,
                    env=os.environ | {"PYTHONSAFEPATH": ""},  # so that it is found there
                    stdin=PIPE,
                    stdout=PIPE,
                    stderr=DEVNULL,
                )
                try:
                    output, _ = await process.communicate(data)
                finally:
                    if process.returncode is None:
                        process.kill()
                        await process.wait()
        except TimeoutError:
            raise Unreadable(f"reading it took more than {SECONDS} seconds") from None
        if process.returncode:
            refused = process.returncode == worker.REFUSED
            raise Unreadable(output.decode().strip() if refused else "it is damaged, or not what it seems to be")
        return output
