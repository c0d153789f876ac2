"""Hands files and pages to worker processes, a few at a time and within a time limit."""

import asyncio
import json
from dataclasses import dataclass
from typing import Literal

from bot.domain import phrase_json
from bot.domain.errors import QueueFull
from bot.domain.fairness import FairQueue
from bot.domain.knowledge import Chunk
from bot.domain.phrases import Phrase
from bot.domain.text import Json
from bot.parsing.source_files import Opener, SourceFile, SourcePage, cut_source_file
from bot.parsing.worker import Unreadable
from bot.parsing.worker_process import WorkerProcess

__all__ = ["ChunkedPage", "Parser", "Unreadable"]
SECONDS = 20
_IDLE_SECONDS = 30

Job = Literal["document", "image", "html", "seconds"]
PageKind = Literal["file", "html", "message"]


@dataclass(frozen=True)
class ChunkedPage:
    """Holds a page of the knowledge base, cut into passages, with the links that it contains."""

    title: str
    chunks: tuple[Chunk, ...]
    links: tuple[str, ...]
    problem: Phrase | None = None  # why that is not all of it
    is_listing: bool = False  # a sitemap
    is_login: bool = False
    fingerprint: str = ""  # of the wording of a page from the web
    canonical: str = ""  # the address that a web page names as its own
    redirect: str = ""  # the address to which it sends a browser at once
    wishes: str = ""  # what its robots tags say
    is_overview: bool = False  # it only lists or discusses other pages


class _Workers:
    """Runs the jobs that a queue admits, each in a process of its own. A job's time begins when it is admitted."""

    def __init__(self, queue: FairQueue) -> None:
        self._queue = queue
        self._all = [WorkerProcess(idle_seconds=_IDLE_SECONDS, isolated=True) for _ in range(queue.at_once)]
        self._free = list(self._all)

    async def run(self, job: str, options: Json, data: bytes, *, seconds: float) -> bytes:
        async with self._queue.slot():
            worker = self._free.pop()  # the one that was used last, so that the others start only under load
            try:
                return await worker.run(job, options, data, seconds=seconds)
            finally:
                self._free.append(worker)

    async def close(self) -> None:
        await asyncio.gather(*(worker.close() for worker in self._all))


class Parser:
    """Parses files outside the bot's process.

    Each file of a member's gets a process of its own, while the knowledge base's other pages share a long-lived one.
    """

    def __init__(self) -> None:
        self._for_files = _Workers(FairQueue("parser", at_once=3, per_server=2, per_member=1))
        # Charts have their own, since matplotlib in a worker's memory would make every fork slower.
        self._for_charts = _Workers(FairQueue("chart", at_once=3, per_server=2, per_member=1))
        self._page_worker = WorkerProcess(idle_seconds=10)

    async def aclose(self) -> None:
        await asyncio.gather(self._for_files.close(), self._for_charts.close(), self._page_worker.close())

    async def cut(
        self, data: bytes, name: str, *, url: str = "", kind: PageKind = "file", is_a_members: bool = False
    ) -> ChunkedPage:
        """Cut a page into passages, or raise Unreadable. `name` serves as the title of a page that has none."""
        run = self._run_alone if is_a_members else self._page_worker.run
        answer = json.loads(await run("pages", {"kind": kind, "name": name, "url": url}, data, seconds=3 * SECONDS))
        chunks = tuple(Chunk(*chunk) for chunk in answer.pop("chunks"))
        if problem := answer.get("problem"):
            answer["problem"] = phrase_json.loaded(problem)
        return ChunkedPage(chunks=chunks, links=tuple(answer.pop("links")), **answer)

    async def cut_source(self, file: SourceFile, open_other: Opener) -> SourcePage:
        """Cut a source file of a folder into passages, with the files that it includes, or raise Unreadable."""
        return await cut_source_file(self._page_worker, file, open_other)

    async def parse(self, kind: Job, data: bytes, limit: int, **options: object) -> bytes:
        """Run one job in a new process. Raises Unreadable, with a reason that completes "It was not read: …"."""
        return await self._run_alone(kind, {"limit": limit, **options}, data, seconds=SECONDS)

    async def draw(self, chart: Json) -> bytes:
        """Return a chart as a PNG. Raises Unreadable or QueueFull."""
        return await self._for_charts.run("chart", {}, json.dumps(chart).encode(), seconds=SECONDS)

    async def _run_alone(self, job: str, options: Json, data: bytes, *, seconds: float) -> bytes:
        try:
            return await self._for_files.run(job, options, data, seconds=seconds)
        except QueueFull as reason:
            raise Unreadable(reason.phrase) from None
