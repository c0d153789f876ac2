"""Reads the source files of documentation in a worker process, and hands it the files that they include."""

import base64
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from bot.domain.knowledge import Chunk
from bot.parsing.worker import Unreadable
from bot.parsing.worker.markup import AnchorStyle
from bot.parsing.worker_process import WorkerProcess

MAX_INCLUDED_BYTES = 5_000_000  # of all the files that one page includes
_MOST_PATHS = 2000  # at which one page's includes are looked for
_SECONDS = 60


@dataclass(frozen=True)
class SourceFile:
    """Holds a file of a folder, with what the worker needs to know about its place."""

    data: bytes
    path: str  # within the folder
    name: str  # the title, if the file gives none
    folder_name: str
    anchors: AnchorStyle
    title: str = ""  # which wins over the file's own


@dataclass(frozen=True)
class SourcePage:
    """Holds a source file cut into passages. `depends_on` has each path at which an include was looked for."""

    title: str
    chunks: tuple[Chunk, ...]
    problem: str
    front_matter: Mapping[str, str]
    depends_on: tuple[str, ...]


class SourceFileParser:
    """Cuts source files into passages. Its worker opens no file, so the caller decides what may be included."""

    def __init__(self) -> None:
        self._worker = WorkerProcess("source_files", idle_seconds=10)

    async def aclose(self) -> None:
        await self._worker.close()

    async def cut(self, file: SourceFile, open_other: Callable[[str], Awaitable[bytes]]) -> SourcePage:
        """Raises Unreadable. So does `open_other` for a path within the folder that may not be included."""
        included: dict[str, str] = {}
        refused: dict[str, str] = {}
        place = {name: value for name, value in vars(file).items() if name != "data"}
        room = MAX_INCLUDED_BYTES
        while True:  # once more for each level of includes
            answer = await self._worker.ask(
                place | {"included": included, "refused": refused}, file.data, seconds=_SECONDS
            )
            wanted = answer["wanted"][: _MOST_PATHS - len(included) - len(refused)]
            if not wanted:
                chunks = tuple(Chunk(*piece) for piece in answer["chunks"])
                return SourcePage(
                    answer["title"], chunks, answer["problem"], answer["front_matter"], (*included, *refused)
                )
            for path in wanted:
                try:
                    data = await open_other(path)
                    if len(data) > room:
                        raise Unreadable("the page includes too much")
                    room -= len(data)
                    included[path] = base64.b64encode(data).decode()
                except Unreadable as reason:
                    refused[path] = str(reason)
