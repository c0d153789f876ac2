"""Runs a model's Python in Monty, an interpreter that has no files, network or environment."""

import asyncio
from collections.abc import Collection
from functools import cache
from importlib.resources import files as package_files

from bot.domain.errors import ToolCrash, ToolError
from bot.domain.text import clip
from bot.domain.tools import TurnContext
from bot.tools.blocking import preload
from bot.tools.sandbox.rewriting import for_monty

SECONDS = 5
MEMORY = 64_000_000
MAX_OUTPUT = 100_000
MAX_CODE = 50_000
# What code gets on top for the files that it uses.
_CHARACTERS_A_SECOND = 1_500_000
_BYTES_A_CHARACTER = 20


async def python(code: str, context: TurnContext | None = None) -> str:
    """Run Python code and return what it prints and its last expression. Each attached file's whole text is in
    `files[name]`, or use `open(name)`. A spreadsheet is CSV, and its other sheets are `name/sheet`. It has csv,
    io.StringIO, json, re, math, statistics, decimal, random, datetime, itertools, functools, collections and
    hashlib. It has no pandas, numpy or other packages, no `yield`, and no disk or network."""
    if len(code) > MAX_CODE:
        raise ToolError(f"the code is longer than {MAX_CODE:,} characters.")
    await preload("pydantic_monty")
    from pydantic_monty import AsyncMonty, CollectString, MontyError

    program = await asyncio.to_thread(for_monty, code)
    files = dict(context.files) if context and ("files" in code or "open" in code) else {}
    size = sum(map(len, files.values()))
    seconds = SECONDS + size / _CHARACTERS_A_SECOND
    memory = MEMORY + _BYTES_A_CHARACTER * size
    printed = CollectString(max_bytes=MAX_OUTPUT)
    try:
        # A worker starts in milliseconds, so every call gets a fresh one and nothing passes between members.
        async with (
            AsyncMonty(max_processes=1, request_timeout=seconds + SECONDS + 1) as pool,
            pool.checkout(
                limits={"max_feed_duration_secs": seconds, "max_memory": memory, "max_total_sleep_secs": SECONDS}
            ) as session,
        ):
            await session.feed_run(await asyncio.to_thread(_prelude), inputs={"files": files})
            await session.feed_run(program, print_callback=printed)
    except MontyError as error:
        before = f"\nPrinted before that:\n{printed.output}" if printed.output else ""
        raise ToolCrash(clip(str(error), 2000) + _hint(str(error), files) + before) from None
    return printed.output.rstrip() or "The code ran and printed nothing."


@cache
def _prelude() -> str:
    return package_files(__name__).joinpath("stand_ins.py").read_text(encoding="utf-8") + "\nopen = _opener(files)"


def _hint(error: str, names: Collection[str]) -> str:
    """Return what a model needs to know to get its next try right."""
    if error.startswith("ModuleNotFoundError"):
        return "\nOnly the modules in this tool's description exist. Read a table with csv.DictReader(open(name))."
    if names and error.startswith(("KeyError", "FileNotFoundError")):
        return clip(f"\nThe files are: {', '.join(names)}", 2000)
    return ""
