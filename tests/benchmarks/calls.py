"""The bot's CPU time for a turn with many tool calls, and when its answer is on show.

python -m benchmarks.calls --calls 10 100
"""

import argparse
import asyncio
import json
import tempfile
import time
from pathlib import Path

from rig.bench import ROUND_TRIP, cpu_seconds, report
from rig.config import configure
from rig.limits import Json
from rig.script import Say, Tool
from rig.stage import Stage, staged


async def _turn(stage: Stage, thread: Json, count: int) -> float:
    stage.backend.will(*(Tool("calculator", json.dumps({"expression": f"{n} * {count}"})) for n in range(count)))
    stage.backend.will(Say(f"That makes {count}."))
    asked = time.monotonic()
    stage.say(stage.alice, thread, "some sums")
    await stage.sees(thread, f"That makes {count}.", 120)
    seconds = time.monotonic() - asked
    await stage.quiet(6)
    return seconds


async def measure(count: int) -> Json:
    with tempfile.TemporaryDirectory() as folder:
        async with staged(Path(folder), round_trip=ROUND_TRIP) as stage:
            configure(stage, agent='tools = ["calculator"]')
            await stage.start()
            thread = await stage.opened()
            await _turn(stage, thread, 1)  # which loads the calculator
            before = cpu_seconds(stage.processes[-1].pid)
            seconds = await _turn(stage, thread, count)
            return {"calls": count, "cpu_s": cpu_seconds(stage.processes[-1].pid) - before, "answer_s": seconds}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, nargs="+", default=[10, 100])
    for number in parser.parse_args().calls:
        print(report(asyncio.run(measure(number))), flush=True)
