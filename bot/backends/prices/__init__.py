"""Finds models' list prices, mostly in the table of `genai-prices`, which only a child process loads."""

import asyncio
import json
import re
import sys
from pathlib import Path
from urllib.parse import urlsplit

from bot.domain.money import Price, is_private
from bot.parsing.processes import run_process

_SECONDS = 20
# Nobody but their makers can run these, so any other address that offers one is a gateway to them.
_CLOSED_MODEL = re.compile(r"gpt-(?!oss)|o\d|claude|gemini|grok", re.IGNORECASE)
# The default models that the table may lack. Where it has one, its price is taken.
_BESIDE_THE_TABLE = {
    "claude-sonnet-5-6": Price(2, 10, cache_read=0.1, cache_write=2.5),
    "gpt-4-turbo-tools": Price(10, 30),  # OpenAI's price for GPT-4 Turbo, which Assistive offers under this name
}
_DOLLARS_A_MINUTE = {
    ("api.openai.com", "whisper-1"): 0.006,
    ("api.openai.com", "gpt-transcribe"): 0.0045,
    ("api.groq.com", "whisper-large-v3"): 0.111 / 60,
    ("api.groq.com", "whisper-large-v3-turbo"): 0.04 / 60,
}


class ListPrices:
    """Implements `PriceList` with the offline table. Each lookup starts a process, so callers should cache it."""

    def __init__(self) -> None:
        self._one_at_a_time = asyncio.Lock()

    async def look_up(self, base_url: str, model: str) -> Price | None:
        """Return the model's list price at this address. Raises OSError or TimeoutError if the table cannot be read."""
        name = model.rpartition("/")[2]
        closed_name = name if _CLOSED_MODEL.match(name) else ""
        if not model or (is_private(base_url) and not closed_name):
            return None
        address = urlsplit(base_url)
        question = {"url": f"{address.scheme}://{address.hostname}{address.path}", "model": model, "name": closed_name}
        async with self._one_at_a_time:
            rates = json.loads(await _ask_the_table(json.dumps(question)))
        return Price(**rates) if rates else _BESIDE_THE_TABLE.get(name)


def transcription_price(base_url: str, model: str) -> float | None:
    """Return a well-known transcription model's list price in dollars a minute, but only at its vendor's address."""
    return _DOLLARS_A_MINUTE.get((urlsplit(base_url).hostname or "", model))


async def _ask_the_table(question: str) -> bytes:
    command = [sys.executable, str(Path(__file__).with_name("table.py"))]
    done = await run_process(command, question.encode(), seconds=_SECONDS)
    if done.returncode:
        raise OSError(f"its process ended with status {done.returncode}")
    return done.stdout
