"""Heavy libraries are loaded on first use, so that a bot without tools stays small."""

import asyncio
import importlib


async def preload(module: str) -> None:
    """An import can take a second, so it happens off the event loop. A plain `import` afterwards is instant."""
    await asyncio.to_thread(importlib.import_module, module)
