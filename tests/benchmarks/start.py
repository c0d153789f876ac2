"""Whether looking for deleted threads holds up replies, right after a start with many stored conversations.

python -m benchmarks.start --stored 0 10000
"""

import argparse
import asyncio
import json
import statistics
import tempfile
import time
from pathlib import Path

from bot.domain.history import Conversation
from bot.engines.urls import open_database
from bot.store import conversations
from bot.store.database import Sql
from rig.bench import ROUND_TRIP
from rig.config import configure
from rig.limits import Json
from rig.stage import Stage, staged
from rig.world import new_user

QUESTIONS = 40  # two a second


async def _store(stage: Stage, count: int) -> None:
    """Archived threads, of which one in ten has been deleted."""

    async def add(sql: Sql) -> None:
        for thread_id in ids:
            place = (int(thread_id), int(stage.guild.id), int(stage.general["id"]))
            await conversations.add(sql, Conversation(*place, starter_id=1, agent="openai", model="small"))

    stage.world.max_active_threads = 2 * count + 1000
    ids = [stage.world.add_thread(stage.general, stage.world.bot, "old")["id"] for _ in range(count)]
    for number, thread_id in enumerate(ids):
        stage.world.channels[thread_id]["thread_metadata"]["archived"] = True
        if number % 10 == 0:
            del stage.world.channels[thread_id]
    async with open_database(str(stage.folder / "data" / "threadwise.db")) as db:
        await db.write(add)


async def _seconds_to_answer(stage: Stage, person: Json, delay: float) -> float:
    await asyncio.sleep(delay)
    asked = time.monotonic()
    await stage.sees(await stage.open_thread(person, "hello"), "Fine.")
    return time.monotonic() - asked


async def measure(stored: int) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        async with staged(Path(folder), round_trip=ROUND_TRIP) as stage:
            configure(stage)
            await _store(stage, stored)
            people = [stage.guild.add_member(new_user(f"person{n}")) for n in range(QUESTIONS)]
            await stage.start()
            await stage.ready()
            began = time.monotonic()
            waits = await asyncio.gather(*(_seconds_to_answer(stage, p, n / 2) for n, p in enumerate(people)))
            looks = sum(route == "get_channel" for _, route, _ in stage.rest.calls)
            return {
                "stored": stored,
                "mean_answer_seconds": round(statistics.mean(waits), 2),
                "slowest": round(max(waits), 2),
                "looks_a_second": round(looks / (time.monotonic() - began), 1),
            }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stored", type=int, nargs="+", default=[0, 10_000])
    for number in parser.parse_args().stored:
        print(json.dumps(asyncio.run(measure(number))), flush=True)
