"""The health port and the logs."""

import asyncio
import json
import re

import aiohttp
import pytest

from rig.config import configure
from rig.ports import free_port
from rig.script import Tool
from rig.world import new_user


async def test_health_metrics_and_json_logs(stage):
    configure(stage, agent='tools = ["calculator"]')
    port = free_port()
    stage.env = {"HEALTH_PORT": str(port), "LOG_FORMAT": "json", "LOG_LEVEL": "debug"}
    await stage.start()
    stage.backend.will(Tool("calculator", '{"expression":"1+1"}'))
    thread = await stage.opened("a private matter")
    await stage.until(lambda: "Ready as" in stage.log(), "the connection")
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session:
        assert (await session.get("/health")).status == 200
        metrics = await (await session.get("/metrics")).text()
    assert 'threadwise_turns_total{agent="openai",state="done"} 1.0' in metrics
    assert 'threadwise_tool_calls_total{state="done",tool="calculator"} 1.0' in metrics
    assert 'threadwise_tokens_total{agent="openai"} 240.0' in metrics and "first_text_seconds_count 1.0" in metrics
    for queue in ("files", "large_files", "parser", "python", "chart", "knowledge_long"):
        assert f'threadwise_queue_length{{queue="{queue}"}} 0.0' in metrics
    (line,) = (line for line in map(json.loads, stage.log().splitlines()) if "turn" in line)
    assert line["conversation"] == thread["id"] and "private matter" not in stage.log()


@pytest.mark.slow
@pytest.mark.embedded
async def test_the_metrics_show_what_waits_for_discord(stage):
    configure(stage)
    port = free_port()
    stage.env = {"HEALTH_PORT": str(port), "DISCORD_REQUESTS_PER_SECOND": "5"}
    await stage.start()
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session, asyncio.timeout(30):
        empty = 'threadwise_queue_length{queue="discord"} 0.0'
        while empty not in await (await session.get("/metrics")).text():
            await asyncio.sleep(0.05)
        for number in range(20):
            stage.say(stage.guild.add_member(new_user(f"person{number}")), stage.general, f"{stage.mention} hello")
        while empty in (metrics := await (await session.get("/metrics")).text()):
            await asyncio.sleep(0.05)
    assert re.search(r'threadwise_queue_length\{queue="discord"\} [1-9]', metrics)
