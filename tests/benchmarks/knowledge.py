"""Syncing and searching a large folder, and what knowledge adds to a reply.

python -m benchmarks.knowledge search --passages 100000
python -m benchmarks.knowledge reply --passages 5000 [--model] [--words 100]
"""

import argparse
import asyncio
import os
import random
import statistics
import tempfile
import time
from functools import partial
from itertools import accumulate
from pathlib import Path

from bot.domain.knowledge import KnowledgeSource, SourceKind
from bot.features.knowledge.findings import Findings
from bot.features.knowledge.service import Knowledge
from bot.features.knowledge.sync import KnowledgeSync
from harness.in_process import chatting
from rig.bench import ROUND_TRIP, peak_megabytes, report
from rig.config import configure
from rig.limits import Json
from rig.stage import Stage, staged
from rig.world import new_user

SECTIONS, WORDS, QUESTION_WORDS, QUESTIONS = 20, 120, 6, 100
# By Zipf's law, less the 50 commonest: those are the stop words, which no query keeps.
_VOCABULARY = [f"w{rank}x" for rank in range(50, 50_000)]
_WEIGHTS = list(accumulate(1 / rank for rank in range(50, 50_000)))
_chance = random.Random(1)


def _words(count: int) -> str:
    return " ".join(_chance.choices(_VOCABULARY, cum_weights=_WEIGHTS, k=count))


def _write_folder(folder: Path, passages: int) -> None:
    folder.mkdir()
    for number in range(passages // SECTIONS):
        sections = (f"## {_words(3)}\n\n{_words(WORDS)}.\n\n" for _ in range(SECTIONS))
        (folder / f"{number}.md").write_text(f"# Page {number}\n\n{''.join(sections)}")


async def _watch_the_loop(stalls: list[float]) -> None:
    while True:
        began = time.monotonic()
        await asyncio.sleep(0.001)
        stalls.append(time.monotonic() - began)


async def search(folder: Path, passages: int) -> Json:
    _write_folder(folder / "pages", passages)
    async with chatting(str(folder / "bench.db")) as chat:
        chat.start(collections=[KnowledgeSource(SourceKind.FOLDER, "pages", str(folder / "pages"))])
        await chat.core.features.get(KnowledgeSync).settle()
        figures = {}
        for name in ("first_sync_s", "unchanged_sync_s"):
            began = time.monotonic()
            await chat.core.features.get(KnowledgeSync).sync(*await chat.core.features.get(Knowledge).all_sources())
            figures[name] = time.monotonic() - began
        sources = await chat.core.features.get(Knowledge).all_sources()
        stalls, times = [], []
        chat.tasks.spawn(_watch_the_loop(stalls))
        for _ in range(QUESTIONS):
            began = time.monotonic()
            assert await chat.core.features.get(Findings).search(sources, _words(QUESTION_WORDS), 6)
            times.append(time.monotonic() - began)
        seconds = {"search_ms": statistics.median(times), "slowest_ms": max(times), "longest_stall_ms": max(stalls)}
        return {"passages": sources[0].passages} | figures | {name: 1000 * own for name, own in seconds.items()}


async def _embed(stage: Stage) -> None:
    """Switch the default model on, and sync. That takes longer than `stage.cli` waits."""
    stage.env |= {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_", "HOME"))}
    stage.env["EMBEDDINGS"] = "default"
    command = [*stage.command[:-1], "knowledge", "sync"]
    process = await asyncio.create_subprocess_exec(*command, cwd=stage.folder, env=stage._environment())
    assert await process.wait() == 0


async def _first_text(folder: Path, passages: int, words: int, with_model: bool) -> tuple[float, float]:
    folder.mkdir()
    async with staged(folder, round_trip=ROUND_TRIP) as stage:
        if passages:
            _write_folder(folder / "pages", passages)
            configure(stage, agent='knowledge = ["pages"]', extra='[knowledge.pages]\npath = "pages"')
            if with_model:
                await _embed(stage)
        else:
            configure(stage)
        await stage.start()
        await stage.quiet(20)  # it reads the folder meanwhile
        times = []
        for number in range(QUESTIONS // 2):
            person = stage.guild.add_member(new_user(f"person{number}"))
            start = stage.say(person, stage.general, "a topic")
            thread = stage.world.add_thread(stage.general, person, "a topic", start=start)
            await stage.exchange(person, thread, f"{stage.mention} hello")
            await stage.quiet(0.2)
            asked, seen = time.monotonic(), len(stage.world.revisions)
            _, request = await stage.exchange(person, thread, f"{stage.mention} {_words(words)}")
            assert ("<passage>" in request.text) == bool(passages)
            times.append(next(at for at, post in stage.world.revisions[seen:] if "Answer" in post["content"]) - asked)
        if with_model:
            assert "by meaning" not in stage.answer(await stage.slash(stage.mod, stage.general, "knowledge list"))
        return statistics.median(times), peak_megabytes(stage.processes[-1].pid)


async def reply(folder: Path, passages: int, words: int, with_model: bool) -> Json:
    seconds, megabytes = await _first_text(folder / "without", 0, words, False)
    seconds_with, megabytes_with = await _first_text(folder / "with", passages, words, with_model)
    return {"added_first_text_ms": 1000 * (seconds_with - seconds), "added_mb": megabytes_with - megabytes}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["search", "reply"])
    parser.add_argument("--passages", type=int, required=True)
    parser.add_argument("--words", type=int, default=QUESTION_WORDS, help="of a question, for `reply`")
    parser.add_argument("--model", action="store_true", help="with the default model for embeddings, for `reply`")
    arguments = parser.parse_args()
    measure = (
        search if arguments.what == "search" else partial(reply, words=arguments.words, with_model=arguments.model)
    )
    with tempfile.TemporaryDirectory() as temporary:
        print(report(asyncio.run(measure(Path(temporary), arguments.passages))))
