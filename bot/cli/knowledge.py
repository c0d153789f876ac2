"""This module has `knowledge sync` and `knowledge search`, which need no Discord and work beside a running bot."""

import asyncio
import json
import sys
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace

from rich.console import Console

from bot.app import open_for_the_terminal
from bot.cli.terminal import harmless
from bot.config.load import Config
from bot.core.wiring import Core
from bot.domain.errors import ProviderError, SetupError
from bot.domain.knowledge import OWNER, KnowledgeSource, Passage
from bot.domain.text import one_line
from bot.features.knowledge.findings import Findings
from bot.features.knowledge.indexer import Indexer
from bot.features.knowledge.service import Knowledge
from bot.features.knowledge.sync import KnowledgeSync, Progress
from bot.parsing.worker.losses import is_thin

_PROBLEMS_SHOWN = 20
_MODEL_SECONDS = 600
_NONE = "There is no knowledge. Set KNOWLEDGE, or add a [knowledge.NAME] table to threadwise.toml."


async def sync(config: Config) -> bool:
    """True if every source was read."""
    console = Console(highlight=False, soft_wrap=True, markup=False)
    async with _opened(config) as core:
        await core.features.get(KnowledgeSync).settle(prune=True)
        for warning in config.warnings:
            console.print(warning, style="yellow")
        stored = await core.features.get(Knowledge).all_sources()
        if not stored:
            console.print(_NONE)
        return all([await sync_one(core, source, console) for source in stored])


async def sync_one(core: Core, source: KnowledgeSource, console: Console) -> bool:
    name = harmless(source.name) + (f" (server {source.guild_id})" if source.guild_id != OWNER else "")
    progress = Progress()
    problem = ""

    shown = 0

    def show(now: Progress) -> None:
        nonlocal shown
        spinner.update(f"{name}: {_in_words(now)}".replace("[", "\\["))
        if not console.is_terminal and now.read + now.embedded >= shown + 1000:
            shown = now.read + now.embedded
            console.print(f"{name}: {_in_words(now)}…")

    def count_vectors(count: int) -> None:
        progress.embedded += count
        show(progress)

    with console.status("") as spinner:
        if not source.kind.is_in_discord:  # the running bot keeps those
            progress = await core.features.get(KnowledgeSync).sync(source, show)
        try:
            await core.features.get(Indexer).complete(source, count_vectors)
        except ProviderError as error:
            words_alone = f"{name} is searched by its words alone. {error}"
            if core.features.get(Indexer).needs_its_model:
                problem = words_alone
            else:
                console.print(harmless(core.masker.mask(words_alone)), style="yellow")
    status = await core.features.get(Knowledge).status_of(source)
    console.print(
        f"{name}: {status.source.pages:,} pages, {status.source.passages:,} passages ({_in_words(progress)})."
    )
    for key, why in list(status.problems.items())[:_PROBLEMS_SHOWN]:
        console.print(harmless(f"  {key}: {why}"), style="yellow")
    if len(status.problems) > _PROBLEMS_SHOWN:
        console.print(
            f"  and {len(status.problems) - _PROBLEMS_SHOWN:,} more that were not read in full", style="yellow"
        )
    if thin := sum(map(is_thin, status.problems.values())):
        console.print(f"  Much of the text of {thin:,} of its pages was not kept.", style="yellow")
    if status.source.problem:
        problem = f"{name} was not read in full, and keeps its old pages: {status.source.problem}."
    if problem:
        console.print(harmless(core.masker.mask(problem)), style="red")
    return not problem


async def search(config: Config, text: str | None, top: int, *, as_json: bool) -> None:
    """Among all of the owner's collections. Without a text, each line of the input is one."""

    async def answer(question: str) -> None:
        hits = await core.features.get(Findings).search(among, question, top, _MODEL_SECONDS)
        print(json.dumps({"hits": list(map(_as_json, hits))}) if as_json else _listed(hits), flush=True)

    async with _opened(config) as core:
        await core.features.get(KnowledgeSync).settle()
        for source in filter(
            core.features.get(KnowledgeSync).is_in_use, await core.features.get(Knowledge).sources_of(OWNER)
        ):
            if not source.synced_at:
                await sync_one(core, source, Console(stderr=True, highlight=False, markup=False))
        among = list(
            filter(core.features.get(KnowledgeSync).is_in_use, await core.features.get(Knowledge).sources_of(OWNER))
        )
        if not among:
            raise SetupError(_NONE)
        if text is not None:
            return await answer(text)
        while line := await asyncio.to_thread(sys.stdin.buffer.readline):
            await answer(line.decode("utf-8-sig", "replace"))
        return None


def _opened(config: Config) -> AbstractAsyncContextManager[Core]:
    return open_for_the_terminal(replace(config, mcp={}, agents={}))  # which starts no tool


def _in_words(progress: Progress) -> str:
    return ", ".join(f"{count:,} {what}" for what, count in vars(progress).items() if count) or "nothing to read"


def _as_json(hit: Passage) -> dict[str, object]:
    return {"source": hit.key, "title": hit.heading, "text": hit.text, "link": hit.url, "score": hit.score}


def _listed(hits: Sequence[Passage]) -> str:
    blocks = (
        f"[{n}] {hit.heading} ({', '.join(filter(None, (hit.key, hit.url)))})\n    {one_line(hit.text, 300)}"
        for n, hit in enumerate(hits, 1)
    )
    return harmless("\n".join(blocks) or "Nothing was found.") + "\n"
