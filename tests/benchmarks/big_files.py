"""Measures the bot's peak memory for one 15 MB log, and then for ten that ten members send at once.

python -m benchmarks.big_files
"""

import asyncio
import tempfile
from pathlib import Path

from rig.bench import peak_megabytes
from rig.config import configure
from rig.stage import staged
from rig.world import new_user

LOG = b"12:00:01 INFO the server has started a job, and all is well\n" * 250_000


async def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        async with staged(Path(folder)) as stage:
            people = [stage.guild.add_member(new_user(f"person{number}")) for number in range(11)]
            configure(stage, agent='tools = ["python"]')
            await stage.start()
            await stage.opened()
            pid = stage.processes[-1].pid
            print(f"no file: {peak_megabytes(pid):.0f} MB")
            for senders in (people[:1], people[1:]):
                answered = len(stage.backend.requests) + len(senders)
                for person in senders:
                    stage.say(person, stage.general, f"{stage.mention} why?", files=[("app.log", LOG, "text/plain")])
                await stage.until(lambda count=answered: len(stage.backend.requests) >= count, "the requests", 120)
                await stage.quiet()
                assert "all is well" in stage.backend.requests[-1].text
                print(f"{len(senders)} at once: {peak_megabytes(pid):.0f} MB")


if __name__ == "__main__":
    asyncio.run(main())
