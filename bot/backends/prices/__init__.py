"""Providers' list prices, from the offline table of `genai-prices`. Only a child process ever loads it."""

import asyncio
import json
import re
import sys
from pathlib import Path
from subprocess import DEVNULL, PIPE
from urllib.parse import urlsplit

from bot.domain.money import Price

_SECONDS = 20
# Nobody but their makers can run these, so any other address that offers one is a gateway to them.
_CLOSED_MODEL = re.compile(r"gpt-(?!oss)|o\d|claude|gemini|grok", re.IGNORECASE)
_OWN_MACHINE = re.compile(r"[^.]*|[\d.]+")  # a name without a domain, or a bare address


class ListPrices:
    """The PriceList."""

    def __init__(self) -> None:
        self._one_at_a_time = asyncio.Lock()

    async def look_up(self, base_url: str, model: str) -> Price | None:
        """Raises OSError or TimeoutError if the table cannot be read."""
        name = model.rpartition("/")[2]
        closed_name = name if _CLOSED_MODEL.match(name) else ""
        address = urlsplit(base_url)
        if not model or (_OWN_MACHINE.fullmatch(address.hostname or "") and not closed_name):
            return None
        question = {"url": f"{address.scheme}://{address.hostname}{address.path}", "model": model, "name": closed_name}
        async with asyncio.timeout(_SECONDS), self._one_at_a_time:
            rates = json.loads(await _ask_the_table(json.dumps(question)))
        return Price(**rates) if rates else None


async def _ask_the_table(question: str) -> bytes:
    script = Path(__file__).with_name("table.py")
    process = await asyncio.create_subprocess_exec(sys.executable, script, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
    try:
        answer, _ = await process.communicate(question.encode())
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        raise OSError(f"its process ended with status {process.returncode}")
    return answer
