"""Hands files and pages to worker processes, a few at a time and within a time limit."""

import asyncio
from dataclasses import dataclass
from typing import Literal

from bot.domain.knowledge import Chunk
from bot.parsing import worker
from bot.parsing.processes import run_process
from bot.parsing.worker import Unreadable
from bot.parsing.worker_process import WORKER_COMMAND, WORKER_FOLDER, WorkerProcess, worker_environment

__all__ = ["ChunkedPage", "Parser", "Unreadable"]
SECONDS = 20
_DAMAGED = "it is damaged, or not what it seems to be"

Job = Literal["document", "data", "image", "html", "seconds", "chart"]  # data is a document that tools get too
PageKind = Literal["file", "html", "message"]


@dataclass(frozen=True)
class ChunkedPage:
    """Holds a page of the knowledge base, cut into passages, with the links that it contains."""

    title: str
    chunks: tuple[Chunk, ...]
    links: tuple[str, ...]
    problem: str  # why that is not all of it
    is_listing: bool  # a sitemap
    is_login: bool
    fingerprint: str  # of the wording of a page from the web


class Parser:
    """Parses files outside the bot's process.

    Each file of a member's gets a new worker process, while the pages of the knowledge base share a long-lived one.
    """

    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(2)
        self._page_worker = WorkerProcess("pages", idle_seconds=10)

    async def aclose(self) -> None:
        await self._page_worker.close()

    async def cut(self, data: bytes, name: str, *, url: str = "", kind: PageKind = "file") -> ChunkedPage:
        """Cut a page into passages, or raise Unreadable. `name` serves as the title of a page that has none."""
        answer = await self._page_worker.ask({"kind": kind, "name": name, "url": url}, data, seconds=3 * SECONDS)
        chunks = tuple(Chunk(*chunk) for chunk in answer["chunks"])
        return ChunkedPage(
            answer["title"],
            chunks,
            tuple(answer["links"]),
            answer["problem"],
            answer["is_listing"],
            answer["is_login"],
            answer["fingerprint"],
        )

    async def parse(self, kind: Job, data: bytes, limit: int) -> bytes:
        """Run one job in a new worker. Raises Unreadable, with a reason that completes "It was not read: …"."""
        command = (*WORKER_COMMAND, kind, str(limit))
        try:
            async with asyncio.timeout(3 * SECONDS), self._slots:
                done = await run_process(command, data, seconds=SECONDS, cwd=WORKER_FOLDER, env=worker_environment())
        except TimeoutError:
            raise Unreadable(f"reading it took more than {SECONDS} seconds") from None
        except BrokenPipeError:
            raise Unreadable(_DAMAGED) from None
        if done.returncode:
            raise Unreadable(done.stdout.decode().strip() if done.returncode == worker.REFUSED else _DAMAGED)
        return done.stdout
