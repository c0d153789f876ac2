"""What grows with use: a search among a million tool calls, and the start of a turn in a long thread.

python -m rig.bench_storage search [--calls 1000000] [--postgres]
python -m rig.bench_storage history
python -m rig.bench_storage render
"""

import argparse
import asyncio
import itertools
import json
import random
import statistics
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from bot.discord_ui.render.replies import Renderer
from bot.domain.audit import STATUSES, Selection, Visibility
from bot.domain.history import Conversation, Member, Message, Text, Turn, TurnState
from bot.domain.ids import id_at, new_id
from bot.engines.urls import open_database
from bot.store import audit, conversations, messages, turns

from .config import configure
from .postgres import running_server
from .stage import staged

_COLUMNS = (
    "id, guild_id, channel_id, conversation_id, private, turn_id, member_id, member_name, agent, model, name, "
    "call_key, by_provider, state, started_at, flagged, arguments, query, result"
)
_SEARCHES = {
    "no filter": Selection(),
    "a common word": Selection("word1"),
    "a rare word": Selection("word19999"),
    "an absent word": Selection("nowhere"),
    "three words": Selection("word1 word50 word3000"),
    "a member": Selection(member_id=77),
    "a member, a tool and a word": Selection("word300", 77, "tool3"),
    **{status: Selection(status=status) for status in STATUSES},
    "an absent member": Selection(member_id=5000),
    "an absent tool": Selection(tool="nothing"),
    "unreviewed and a word": Selection("word2", status="unreviewed"),
    "a state that no call has": Selection("word1", status="expired"),
    "a day": Selection("word9", since=id_at(time.time() - 86_400)),
    "absent punctuation": Selection("%%"),
    "an absent Japanese word": Selection("日本語"),
}


async def search(url: str, count: int) -> None:
    """All calls are in one server, with 40 words each, drawn from 20,000 by Zipf's law."""
    chance, start = random.Random(1), time.time() - 300 * 86_400
    words, weights = [f"word{n}" for n in range(1, 20_001)], list(itertools.accumulate(1 / n for n in range(1, 20_001)))

    def row(n: int) -> tuple[object, ...]:
        at, text = start + n * 300 * 86_400 / count, chance.choices(words, cum_weights=weights, k=40)
        where = (id_at(at) + n % 1000, 1, n % 50 + 1, n // 10, 0, n, chance.randrange(1000), "someone")
        what = ("agent", "model", f"tool{n % 7}", "key", 0, "failed" if n % 20 == 0 else "done", at, n % 5000 == 0)
        return (*where, *what, "{}", " ".join(text[:6]), " ".join(text[6:]))

    async def add(sql, numbers: range) -> None:
        await sql.execute_many(f"INSERT INTO tool_calls ({_COLUMNS}) VALUES ({', '.join('?' * 19)})", map(row, numbers))

    async with open_database(url) as db:
        for first in range(0, count, 10_000):
            await db.write(add, range(first, min(count, first + 10_000)))
        if url.startswith("postgres"):
            await db.write(lambda sql: sql.execute("ANALYZE"))
        for name, selection in _SEARCHES.items():
            times = []
            for _ in range(5):
                began, visibility = time.perf_counter(), Visibility(1, 5, frozenset(range(1, 41)))
                hits = await db.read(audit.search, visibility, selection, before=2**63 - 1, limit=6)
                times.append((time.perf_counter() - began) * 1000)
            print(json.dumps({"search": name, "hits": len(hits), "slowest_ms": round(max(times), 1)}), flush=True)


async def history(folder: Path) -> None:
    """From a member's message to the request's arrival, once the thread's first summary is written."""

    async def fill(sql, conversation: Conversation, count: int) -> None:
        await conversations.add(sql, conversation)
        for _ in range(count // 2):
            question = Message(new_id(), Member(1, "someone"), "an earlier question of ordinary length " * 3)
            await messages.add(sql, conversation, [question])
            turn = Turn(new_id(), conversation.id, question.id, question.author, "openai", "small", "openai")
            await turns.add(sql, turn)
            turn = replace(turn, state=TurnState.DONE, parts=(Text("an earlier answer " * 20),))
            await turns.save(sql, conversation, turn, ())
            await turns.mark_delivered(sql, turn)

    async with staged(folder) as stage:
        configure(stage)
        stage.env = {"TURNS_PER_MINUTE": "1000"}
        threads = {n: stage.world.add_thread(stage.general, stage.world.bot, "long") for n in (100, 10_000)}
        async with open_database(str(folder / "data" / "threadwise.db")) as db:
            for count, thread in threads.items():
                place = map(int, (thread["id"], thread["guild_id"], thread["parent_id"]))
                await db.write(fill, Conversation(*place, 1, "openai", "small"), count)
        await stage.start()
        for count, thread in threads.items():
            times = []
            for _ in range(12):
                await stage.quiet(1.2)
                began, seen = time.monotonic(), len(stage.backend.requests)
                stage.say(stage.alice, thread, "and now?")
                await stage.until(lambda seen=seen: stage.backend.requests[seen:], "the request")
                times.append((stage.backend.requests[seen].at - began) * 1000)
            print(json.dumps({"messages": count, "median_start_ms": round(statistics.median(times[2:]), 1)}))


def render() -> None:
    """The time to render one edit of 40 new words, early and late in a reply."""
    renderer, text, times = Renderer(), "", []
    for _ in range(70):
        text += "word " * 39 + "end.\n\n"
        turn = Turn(1, 1, 1, Member(1, "someone"), "agent", "model", "provider", parts=(Text(text),))
        began = time.perf_counter()
        renderer.render(turn)
        times.append((time.perf_counter() - began) * 1e6)
    print(
        json.dumps(
            {"first_page_us": round(statistics.median(times[:9])), "last_page_us": round(statistics.median(times[-9:]))}
        )
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["search", "history", "render"])
    parser.add_argument("--calls", type=int, default=1_000_000)
    parser.add_argument("--postgres", action="store_true")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        place = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        database = stack.enter_context(running_server()).new_database() if arguments.postgres else str(place / "big.db")
        if arguments.what == "render":
            render()
        else:
            asyncio.run(search(database, arguments.calls) if arguments.what == "search" else history(place))
