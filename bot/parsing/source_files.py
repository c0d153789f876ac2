"""Reads the source files of documentation in a worker process, and hands it the files that they include."""

import base64
import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from bot.domain import phrase_json
from bot.domain.knowledge import Chunk
from bot.domain.phrases import Phrase
from bot.domain.text import Json
from bot.parsing.worker import Unreadable
from bot.parsing.worker.markup import INCLUDES_TOO_MUCH, AnchorStyle
from bot.parsing.worker_pool import WorkerPool

MAX_INCLUDED_BYTES = 5_000_000  # of all the files that one page includes
_MOST_PATHS = 2000  # at which one page's includes are looked for
_SECONDS = 60

Opener = Callable[[str], Awaitable[bytes]]  # raises Unreadable for a path in the folder that may not be included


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
    problem: Phrase | None
    front_matter: Mapping[str, str]
    depends_on: tuple[str, ...]


async def cut_source_file(workers: WorkerPool, file: SourceFile, open_other: Opener) -> SourcePage:
    """Cut a file into passages, or raise Unreadable. The worker opens no file, so `open_other` decides what it gets."""
    included: dict[str, str] = {}
    refused: dict[str, Json] = {}
    options = {name: value for name, value in vars(file).items() if name != "data"}
    options |= {"included": included, "refused": refused}
    room = MAX_INCLUDED_BYTES
    while True:  # once more for each level of includes
        answer = json.loads(await workers.run("source_files", options, file.data, seconds=_SECONDS))
        wanted = answer["wanted"][: _MOST_PATHS - len(included) - len(refused)]
        if not wanted:
            chunks = tuple(Chunk(*piece) for piece in answer["chunks"])
            problem = answer["problem"] and phrase_json.loaded(answer["problem"])
            return SourcePage(answer["title"], chunks, problem, answer["front_matter"], (*included, *refused))
        for path in wanted:
            try:
                data = await open_other(path)
                if len(data) > room:
                    raise Unreadable(INCLUDES_TOO_MUCH)
                room -= len(data)
                included[path] = base64.b64encode(data).decode()
            except Unreadable as reason:
                refused[path] = phrase_json.dumped(reason.phrase)
