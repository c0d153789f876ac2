"""Measures what a 20-turn thread sends to a model, and how much of each request repeats the one before it.

python -m benchmarks.tokens [--show]

The agent is the one that the environment gives, with its default tools, and with this project's docs as knowledge.
"""

import argparse
import asyncio
import json
import os
import tempfile
from itertools import pairwise
from pathlib import Path

from bot.domain.text import estimate_tokens
from rig.backend import API_KEY, Request
from rig.script import Say, Tool
from rig.stage import staged

DOCS = Path(__file__).parents[2] / "docs"
ANSWER = "Here is how that works, in a few plain sentences [1]. " * 10
TOPICS = ("back up the database", "limit what members spend", "approve a tool call", "add a forum as knowledge")
FOLLOW_UPS = (
    "How do I {}?",
    "Also on PostgreSQL?",
    "And who may do that?",
    "What is 365 * 24?",
    "Thanks!",
)


def as_cached(request: Request) -> str:
    """Return a request in the order in which providers cache it: the tools, and then each message."""
    parts = (request.body["tools"], *request.body["messages"])
    return "\n".join(json.dumps(part, ensure_ascii=False) for part in parts)


async def thread_of_twenty_turns(folder: Path) -> list[str]:
    async with staged(folder) as stage:
        stage.env = {"OPENAI_BASE_URL": f"{stage.world.base_url}/openai/v1", "OPENAI_API_KEY": API_KEY}
        stage.env |= {"OPENAI_MODEL": "small", "KNOWLEDGE": str(DOCS), "TURNS_PER_MINUTE": "100"}
        await stage.cli("knowledge", "sync")
        await stage.start()
        thread = None
        for number, question in enumerate(each.format(topic) for topic in TOPICS for each in FOLLOW_UPS):
            if "*" in question:
                stage.backend.will(Tool("calculator", '{"expression": "365 * 24"}'))
            stage.backend.will(Say(f"{ANSWER}That was answer {number}."))
            if thread:
                stage.say(stage.alice, thread, question)
            thread = thread or await stage.open_thread(stage.alice, question)
            await stage.sees(thread, f"That was answer {number}.")
        return [as_cached(request) for request in stage.backend.requests]


def figures(requests: list[str]) -> dict[str, object]:
    repeated = [len(os.path.commonprefix(pair)) for pair in pairwise(requests)]
    return {
        "requests": len(requests),
        "tokens_sent": sum(map(estimate_tokens, requests)),
        "tokens_of_the_first": estimate_tokens(requests[0]),
        "tokens_of_the_last": estimate_tokens(requests[-1]),
        "tokens_of_tools_and_system": estimate_tokens("\n".join(requests[0].split("\n")[:2])),
        "share_of_each_that_repeats": [
            round(same / len(own), 2) for same, own in zip(repeated, requests[1:], strict=True)
        ],
        "share_of_all_that_repeats": round(sum(repeated) / sum(map(len, requests)), 3),
        "least_share_of_the_earlier_one": min(same / len(own) for same, own in zip(repeated, requests, strict=False)),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--show", action="store_true", help="print the first request")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        sent = asyncio.run(thread_of_twenty_turns(Path(temporary)))
    print(sent[0] if arguments.show else "", json.dumps(figures(sent)), sep="\n")
