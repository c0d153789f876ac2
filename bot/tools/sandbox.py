"""Runs a model's Python in Monty, an interpreter that has no files, network or environment."""

import ast
import asyncio

from bot.domain.errors import ToolCrash, ToolError
from bot.domain.text import clip
from bot.domain.tools import TurnContext
from bot.tools.blocking import preload

SECONDS = 5
MEMORY = 64_000_000
MAX_OUTPUT = 100_000
MAX_CODE = 50_000
# What code gets on top for the files that it uses.
_CHARACTERS_A_SECOND = 1_500_000
_BYTES_A_CHARACTER = 20


class Sandbox:
    """Provides the `python` tool, and limits how many programs run at once."""

    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(4)

    async def python(self, code: str, context: TurnContext | None = None) -> str:
        """Run Python code and return what it prints and its last expression. The dict `files` has the whole text of
        each attached file by name, and a spreadsheet's sheets as CSV (`name/sheet`). No disk, network or packages; only
        math, statistics, decimal, random, json, re, datetime, itertools, functools, collections, hashlib and csv."""
        if len(code) > MAX_CODE:
            raise ToolError(f"the code is longer than {MAX_CODE:,} characters.")
        await preload("pydantic_monty")
        from pydantic_monty import AsyncMonty, CollectString, MontyError

        program = await asyncio.to_thread(_showing_result, code)
        files = dict(context.files) if context and "files" in code else {}
        size = sum(map(len, files.values()))
        seconds = SECONDS + size / _CHARACTERS_A_SECOND
        memory = MEMORY + _BYTES_A_CHARACTER * size
        printed = CollectString(max_bytes=MAX_OUTPUT)
        try:
            # A worker starts in milliseconds, so every call gets a fresh one and nothing passes between members.
            async with (
                self._slots,
                AsyncMonty(max_processes=1, request_timeout=seconds + SECONDS + 1) as pool,
                pool.checkout(
                    limits={"max_feed_duration_secs": seconds, "max_memory": memory, "max_total_sleep_secs": SECONDS}
                ) as session,
            ):
                await session.feed_run(program, inputs={"files": files}, print_callback=printed)
        except MontyError as error:
            before = f"\nPrinted before that:\n{printed.output}" if printed.output else ""
            raise ToolCrash(clip(str(error), 2000) + before) from None
        return printed.output.rstrip() or "The code ran and printed nothing."


def _showing_result(code: str) -> str:
    """Have the code print its last expression. A value handed back to us would escape the sandbox's limits."""
    try:
        tree = ast.parse(code)
        if tree.body and isinstance(last := tree.body[-1], ast.Expr):
            tree.body[-1:] = ast.parse(f"_ = ({ast.unparse(last.value)})\nif _ is not None: print(_)").body
        return ast.unparse(tree)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise ToolCrash(f"{type(error).__name__}: {error}") from None
