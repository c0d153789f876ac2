"""Tells the owner in the log when a file of settings has changed, since the bot reads those only at its start."""

import asyncio
import logging
from collections.abc import Sequence
from pathlib import Path

log = logging.getLogger(__name__)
SECONDS_BETWEEN_LOOKS = 15


async def keep_watching(paths: Sequence[Path]) -> None:
    """Warn once for each change to one of these files, which includes its appearing or going."""
    known = await asyncio.to_thread(_fingerprints, paths)
    while True:
        await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
        found = await asyncio.to_thread(_fingerprints, paths)
        for path in paths:
            if found.get(path) != known.get(path):
                log.warning("%s has changed. Restart the bot to apply the change.", path)
        known = found


def _fingerprints(paths: Sequence[Path]) -> dict[Path, int]:
    """Return a hash of each file that can be read, so that saving a file unchanged is no change."""
    found = {}
    for path in paths:
        try:
            found[path] = hash(path.read_bytes())
        except OSError:
            continue
    return found
