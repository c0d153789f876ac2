"""Hands files and pages to worker processes, a few at a time and within a time limit."""

import asyncio
import json
from dataclasses import dataclass
from typing import Literal

from bot.domain import phrase_json
from bot.domain.fairness import FairQueue
from bot.domain.knowledge import Chunk
from bot.domain.phrases import Phrase
from bot.domain.text import Json
from bot.parsing.source_files import Opener, SourceFile, SourcePage, cut_source_file
from bot.parsing.worker import Unreadable
from bot.parsing.worker_pool import WorkerPool

__all__ = ["ChunkedPage", "Parser", "Unreadable"]
SECONDS = 20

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


class Parser:
    """Parses files outside the bot's process.

    Each file of a member's gets a process of its own, while the knowledge base's other pages share long-lived ones.
    """

    def __init__(self) -> None:
        files = FairQueue("parser", at_once=3, per_server=2, per_member=1)
        charts = FairQueue("chart", at_once=3, per_server=2, per_member=1)
        pages = FairQueue("pages", at_once=3, per_server=2, per_member=1)
        self._for_files = WorkerPool(files, idle_seconds=30, isolated=True)
        # Charts have their own, since matplotlib in a worker's memory would make every fork slower.
        self._for_charts = WorkerPool(charts, idle_seconds=30, isolated=True)
        self._for_pages = WorkerPool(pages, idle_seconds=10, isolated=False)

    async def aclose(self) -> None:
        await asyncio.gather(self._for_files.close(), self._for_charts.close(), self._for_pages.close())

    async def cut(
        self, data: bytes, name: str, *, url: str = "", kind: PageKind = "file", is_a_members: bool = False
    ) -> ChunkedPage:
        """Cut a page into passages, or raise Unreadable. `name` serves as the title of a page that has none."""
        workers = self._for_files if is_a_members else self._for_pages
        options = {"kind": kind, "name": name, "url": url}
        answer = json.loads(await workers.run("pages", options, data, seconds=3 * SECONDS))
        chunks = tuple(Chunk(*chunk) for chunk in answer.pop("chunks"))
        if problem := answer.get("problem"):
            answer["problem"] = phrase_json.loaded(problem)
        return ChunkedPage(chunks=chunks, links=tuple(answer.pop("links")), **answer)

    async def cut_source(self, file: SourceFile, open_other: Opener) -> SourcePage:
        """Cut a source file of a folder into passages, with the files that it includes, or raise Unreadable."""
        return await cut_source_file(self._for_pages, file, open_other)

    async def parse(self, kind: Job, data: bytes, limit: int, **options: object) -> bytes:
        """Run one job in a new process. Raises Unreadable, with a reason that completes "It was not read: …"."""
        return await self._for_files.run(kind, {"limit": limit, **options}, data, seconds=SECONDS)

    async def draw(self, chart: Json) -> bytes:
        """Return a chart as a PNG. Raises Unreadable."""
        return await self._for_charts.run("chart", {}, json.dumps(chart).encode(), seconds=SECONDS)
