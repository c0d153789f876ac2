"""Two shard processes and a standby on PostgreSQL. Under load, one is killed.

python -m benchmarks.shards [--servers 2500] [--threads 60]
"""

import argparse
import asyncio
import json
import re
import tempfile
import time
from pathlib import Path

from rig.bench import peak_megabytes
from rig.config import configure
from rig.limits import Json
from rig.postgres import running_server
from rig.script import Say
from rig.stage import Stage, staged
from rig.world import new_user

ROUNDS = 4


async def start_shard(stage: Stage, shard: int, *, standby: bool = False) -> asyncio.subprocess.Process:
    stage.env |= {"SHARD_COUNT": "2", "SHARD_IDS": str(shard)}
    words = "Standing by" if standby else "Ready as"
    seen, process = stage.log().count(words), await stage.launch()
    await stage.until(lambda: stage.log().count(words) > seen, words, 60)
    return process


def add_server(stage: Stage, number: int) -> tuple[Json, Json]:
    """A server on shard `number % 2`. Returns a member and a channel of it."""
    guild = stage.world.add_guild(str((10**9 + number) << 22))
    channels = [stage.world.add_channel(guild, f"channel{n}") for n in range(10)]
    return guild.add_member(new_user(f"person{number}")), channels[0]


async def measure(folder: Path, url: str, servers: int, threads: int) -> Json:
    async def converse(number: int, person: Json, channel: Json) -> Json:
        await asyncio.sleep(number / 10)
        thread = await stage.open_thread(person, f"q{number}x0", channel=channel)
        for turn in range(ROUNDS):
            if turn:
                stage.say(person, thread, f"q{number}x{turn}")
            await stage.sees(thread, f"end-q{number}x{turn}", 120)
        return thread

    async def kill() -> Json:
        await stage.until(lambda: len(stage.backend.requests) > 2 * threads, "the load", 120)
        memory = [round(peak_megabytes(process.pid)) for process in processes]
        began, seen = time.monotonic(), stage.gateway.identifies
        processes[0].kill()
        await stage.until(lambda: stage.gateway.identifies > seen, "the standby", 60)
        return {"peak_mb_shard0_shard1_standby": memory, "takeover_s": round(time.monotonic() - began, 1)}

    async with staged(folder, round_trip=0.08) as stage:
        configure(stage)
        stage.database_url = url
        stage.backend.otherwise = lambda r: [Say("word " * 80 + "end-" + re.findall(r"q\d+x\d", r.text)[-1], rate=40)]
        places = [add_server(stage, number) for number in range(servers - 1)]
        processes = [
            await start_shard(stage, 0),
            await start_shard(stage, 1),
            await start_shard(stage, 0, standby=True),
        ]
        figures, *opened = await asyncio.gather(kill(), *(converse(n, *places[n]) for n in range(threads)))
        await stage.quiet(3)
        counts = [stage.shown(t).count(f"end-q{n}x{turn}") for n, t in enumerate(opened) for turn in range(ROUNDS)]
        statuses = [status for _, _, status in stage.rest.calls]
        return figures | {"questions": len(counts), "answered_once": counts.count(1), "http_429": statuses.count(429)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", type=int, default=2500)
    parser.add_argument("--threads", type=int, default=60)
    with tempfile.TemporaryDirectory() as place, running_server() as server:
        print(json.dumps(asyncio.run(measure(Path(place), server.new_database(), **vars(parser.parse_args())))))
