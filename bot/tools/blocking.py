"""Keeps the tools' blocking work off the event loop."""

import asyncio
import importlib
from collections.abc import Callable
from typing import TypeVar

import anyio.to_thread

T = TypeVar("T")


async def preload(module: str) -> None:
    """Load a heavy library on first use, which can take a second. A plain `import` afterwards is instant."""
    await asyncio.to_thread(importlib.import_module, module)


async def in_thread(work: Callable[[], T]) -> T:
    """Run blocking work in a thread outside asyncio's small pool.

    A slow tool in that pool would hold up every DNS lookup, and the exit.
    """
    return await anyio.to_thread.run_sync(work, abandon_on_cancel=True)
