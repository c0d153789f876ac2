"""What grows with use: searches and the review queue at a million turns, and the start of a turn in a long thread.

python -m benchmarks.storage search [--turns 1000000] [--postgres | --database KEPT_FOR_THE_NEXT_RUN]
python -m benchmarks.storage forget [--turns 100000] [--key]
python -m benchmarks.storage history
python -m benchmarks.storage render
"""

import argparse
import asyncio
import itertools
import json
import re
import statistics
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

from benchmarks.big_server import CHANNELS, CHINESE, GUILD, LATIN, MEMBERS, fill
from bot.core.feature import Features
from bot.core.services.eraser import Eraser
from bot.core.tasks import Tasks
from bot.discord_ui.render.replies import Renderer
from bot.domain.audit import STATUSES, ResultPage, Selection, Visibility
from bot.domain.history import Conversation, Message
from bot.domain.ids import DAY, id_at, new_id
from bot.domain.keys import Keys
from bot.domain.members import Member
from bot.domain.turns import Text, Turn, TurnState
from bot.engines.urls import open_database
from bot.store import conversations, messages, turns
from bot.store.moderation import audit, queue, records
from rig.config import configure
from rig.postgres import running_server
from rig.stage import staged

_WORDS = LATIN.items
_COMMON = _WORDS[0]
_RARE = _WORDS[-1]
_TEXTS = {
    "no filter": "",
    "the commonest word": _COMMON,
    "the 100th word": _WORDS[99],
    "the 3,000th word": _WORDS[2999],
    "a rare word": _RARE,
    "an absent word": "nowhere",
    "three common words": " ".join(_WORDS[:3]),
    "three words": f"{_COMMON} {_WORDS[49]} {_WORDS[2999]}",
    "a common and an absent word": f"{_COMMON} nowhere",
    **{f"the commonest beginning of {length} letters": "cococo"[:length] for length in (2, 3, 4, 5)},
    "a rare beginning": _RARE[:-2],
    "a beginning and a rare word": f"co {_RARE}",
    "a Chinese character": CHINESE.items[0][0],
    "a common Chinese word": CHINESE.items[0],
    "a rare Chinese word": CHINESE.items[-1],
    "a Chinese phrase": "".join(CHINESE.items[:3]),
    "an absent Japanese word": "ひらがな",
    "absent punctuation": "%%",
}
_OF_BOTH = {
    **{name: Selection(text) for name, text in _TEXTS.items()},
    "a member": Selection(member_id=MEMBERS[-1]),
    "an absent member": Selection(member_id=1),
    "a member and a beginning": Selection("co", MEMBERS[-1]),
    "a busy member and a rare word": Selection(_RARE, MEMBERS[0]),
    "a day and a word": Selection(_WORDS[8], since=id_at(time.time() - DAY)),
}
_OF_CALLS = {
    **{status: Selection(status=status) for status in STATUSES},
    "a member, a tool and a word": Selection(_WORDS[299], MEMBERS[76], "tool3"),
    "an absent tool": Selection(tool="nothing"),
    "unreviewed and a word": Selection(_WORDS[1], status="unreviewed"),
    "a state that no call has": Selection(_COMMON, status="expired"),
}
_VIEWERS = {
    "an administrator": Visibility(GUILD, MEMBERS[5], None),
    "40 channels": Visibility(GUILD, MEMBERS[5], frozenset(CHANNELS[:40])),
    "the quietest channel": Visibility(GUILD, MEMBERS[5], frozenset(CHANNELS[-1:])),
}


async def _next_in_queue(sql, visibility: Visibility) -> list[int]:
    """What one click in `/audit review` reads."""
    front = await queue.front(sql, visibility, not_of=visibility.member_id, except_for=(), limit=1)
    for subject_id in front:
        await records.get(sql, subject_id)
    await queue.count(sql, visibility, not_of=visibility.member_id)
    return front


async def _measure(db, command: str, kinds: dict[str, tuple], query) -> None:
    """Each kind, as each viewer, counts with the slowest of five tries."""
    slowest = []
    for (kind, arguments), (viewer, visibility) in itertools.product(kinds.items(), _VIEWERS.items()):
        times = []
        for _ in range(5):
            began = time.perf_counter()
            hits = await db.read(query, visibility, *arguments)
            times.append(round((time.perf_counter() - began) * 1000, 1))
        slowest.append(max(times))
        print(json.dumps({"command": command, "kind": kind, "viewer": viewer, "hits": len(hits), "ms": times}))
    summary = {"cases": len(slowest), "median_ms": round(statistics.median(slowest), 1), "slowest_ms": max(slowest)}
    print(json.dumps({"command": command} | summary), flush=True)


async def search(url: str, count: int) -> None:
    def first_pages(selections: dict[str, Selection]) -> dict[str, tuple]:
        return {kind: (selection, ResultPage(6)) for kind, selection in selections.items()}

    async with open_database(url) as db:
        if not await db.read(lambda sql: sql.fetch("SELECT 1 FROM exchanges LIMIT 1")):
            await fill(db, count)
        if url.startswith("postgres"):
            await db.write(lambda sql: sql.execute("ANALYZE"))
        await _measure(db, "messages", first_pages(_OF_BOTH), audit.search_exchanges)
        await _measure(db, "search", first_pages(_OF_BOTH | _OF_CALLS), audit.search_calls)
        await _measure(db, "review", {"the next item": ()}, _next_in_queue)


async def forget(url: str, count: int, keys: Keys) -> None:
    """The CPU time and the bytes written for one /forget, of a stranger and of a member with one exchange."""

    def bytes_written() -> int:
        return int(re.search(r"wchar: (\d+)", Path("/proc/self/io").read_text())[1])

    async with open_database(url, None, keys) as db:
        await fill(db, count)
        give_away = "UPDATE exchanges SET member_id = 2 WHERE id = (SELECT min(id) FROM exchanges)"
        await db.write(lambda sql: sql.execute(give_away))
        await db.empty_journal()
        eraser = Eraser(db, None, SimpleNamespace(live=()), Features(), Tasks())
        for kind, member_id in (("nothing stored", 1), ("one exchange", 2)):
            began, written = time.process_time(), bytes_written()
            await eraser.forget(member_id)
            cost = {"cpu_ms": round((time.process_time() - began) * 1000), "kb": (bytes_written() - written) // 1000}
            print(json.dumps({"turns": count, "kind": kind} | cost))


async def history(folder: Path) -> None:
    """From a member's message to the request's arrival, once the thread's first summary is written."""

    async def add_thread(sql, conversation: Conversation, count: int) -> None:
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
                await db.write(add_thread, Conversation(*place, 1, "openai", "small"), count)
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
    parser.add_argument("what", choices=["search", "forget", "history", "render"])
    parser.add_argument("--turns", type=int, default=1_000_000)
    parser.add_argument("--key", action="store_true", help="encrypt, for SQLCipher's newer SQLite")
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--database", help="a path or an address; it is filled if it is empty, and kept")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        place = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        database = arguments.database or str(place / "big.db")
        if arguments.postgres:
            database = stack.enter_context(running_server()).new_database()
        if arguments.what == "render":
            render()
        elif arguments.what == "forget":
            asyncio.run(forget(database, arguments.turns, Keys("key" if arguments.key else "")))
        else:
            asyncio.run(search(database, arguments.turns) if arguments.what == "search" else history(place))
