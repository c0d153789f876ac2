"""The health port and the logs."""

import json

import aiohttp

from rig.config import configure
from rig.postgres import free_port
from rig.script import Tool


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
    (line,) = (line for line in map(json.loads, stage.log().splitlines()) if "turn" in line)
    assert line["conversation"] == thread["id"] and "private matter" not in stage.log()
