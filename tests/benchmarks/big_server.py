"""A server with a long past, written straight into the tables that moderators search."""

import itertools
import random
import time
from collections.abc import Iterable

from bot.domain.ids import DAY, id_at
from bot.store.database import Database, Sql, placeholders
from bot.store.spacing import spaced

GUILD = id_at(1_600_000_000)
CHANNELS = [GUILD + n for n in range(1, 51)]
MEMBERS = [GUILD + n for n in range(1000, 2000)]
_DAYS = 300
_BATCH = 10_000


class Zipf:
    """Draws the nth item 1/n as often as the first."""

    def __init__(self, items: Iterable) -> None:
        self.items = list(items)
        self._weights = list(itertools.accumulate(1 / n for n in range(1, len(self.items) + 1)))

    def draw(self, chance: random.Random, count: int) -> list:
        return chance.choices(self.items, cum_weights=self._weights, k=count)


def _vocabulary(pieces: Iterable[str], shortest: int, longest: int, size: int) -> Zipf:
    """Some pieces are commoner than others, so that many words begin alike."""
    chance = random.Random(1)
    common_first = Zipf(pieces)
    words = {}
    while len(words) < size:
        words["".join(common_first.draw(chance, chance.randint(shortest, longest)))] = None
    return Zipf(words)


LATIN = _vocabulary((consonant + vowel for vowel in "oeaiu" for consonant in "crtnslmpdbgfvhk"), 2, 5, 50_000)
CHINESE = _vocabulary(map(chr, range(0x4E00, 0x4E00 + 3000)), 2, 2, 20_000)
_CHANNELS = Zipf(CHANNELS)
_MEMBERS = Zipf(MEMBERS)


def _text(chance: random.Random, number: int, words: int) -> str:
    if number % 10 == 3:
        return "".join(CHINESE.draw(chance, words))
    return " ".join(LATIN.draw(chance, words))


def _turn(chance: random.Random, number: int, at: float) -> tuple[dict, dict]:
    """Its exchange, and its one tool call."""
    shared = {
        "guild_id": GUILD,
        "channel_id": _CHANNELS.draw(chance, 1)[0],
        "conversation_id": number // 10 + 1,
        "private": number // 10 % 20 == 0,
        "member_id": _MEMBERS.draw(chance, 1)[0],
        "member_name": "someone",
        "agent": "agent",
        "model": "model",
        "flagged": number % 5000 == 0,
    }
    question = _text(chance, number, 12)
    reply = _text(chance, number, 48)
    exchange = {"id": id_at(at), "question": question, "reply": reply, "spaced": spaced(f"{question} {reply}")}
    query = _text(chance, number, 6)
    result = _text(chance, number, 34)
    call = {
        "id": id_at(at) + 1,
        "turn_id": id_at(at),
        "name": f"tool{number % 7}",
        "call_key": "key",
        "by_provider": False,
        "state": "failed" if number % 20 == 1 else "done",
        "started_at": at,
        "arguments": "{}",
        "query": query,
        "result": result,
        "spaced": spaced(f"{query} {result}"),
    }
    return shared | exchange, shared | call


async def _insert(sql: Sql, table: str, rows: tuple[dict, ...]) -> None:
    query = f"INSERT INTO {table} ({', '.join(rows[0])}) VALUES {placeholders(rows[0])}"
    await sql.execute_many(query, [list(row.values()) for row in rows])


async def fill(db: Database, count: int) -> None:
    chance = random.Random(1)
    start = time.time() - _DAYS * DAY
    for first in range(0, count, _BATCH):
        numbers = range(first, min(count, first + _BATCH))
        exchanges, calls = zip(*(_turn(chance, n, start + n * _DAYS * DAY / count) for n in numbers), strict=True)
        await db.write(_insert, "exchanges", exchanges)
        await db.write(_insert, "tool_calls", calls)
