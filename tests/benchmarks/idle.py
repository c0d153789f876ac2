"""Whether conversations that have ended cost memory: new ones keep coming, and each is archived after its answer.

python -m benchmarks.idle --conversations 6000
"""

import argparse
import asyncio
import re
import tempfile
import time
from pathlib import Path

from rig.bench import report
from rig.config import configure
from rig.limits import Json
from rig.stage import Stage, staged
from rig.world import new_user

A_SECOND, SAMPLES = 5, 10


async def _converse(stage: Stage, person: Json) -> None:
    thread = stage.world.add_thread(stage.general, person, "a topic", start=stage.say(person, stage.general, "a topic"))
    stage.say(person, thread, f"{stage.mention} hello")
    await asyncio.sleep(3)
    await stage.sees(thread, "-# openai", 120)
    stage.set_thread(thread, archived=True)


async def measure(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        async with staged(Path(folder)) as stage, asyncio.TaskGroup() as group:
            stage.world.max_active_threads = 2 * count
            people = [stage.guild.add_member(new_user(f"person{n}")) for n in range(100)]
            configure(stage)
            await stage.start()
            began = time.monotonic()
            for number in range(1, count + 1):
                group.create_task(_converse(stage, people[number % len(people)]))
                await asyncio.sleep(began + number / A_SECOND - time.monotonic())
                if number % (count // SAMPLES) == 0:
                    status = Path(f"/proc/{stage.processes[-1].pid}/status").read_text()
                    megabytes = int(re.findall(r"VmRSS:\s+(\d+)", status)[0]) / 1024
                    print(report({"conversations": number, "mb": megabytes}), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=6000)
    asyncio.run(measure(parser.parse_args().conversations))
