"""Checks that no answer or reminder is lost or repeated while the bot is killed and Discord and the provider misbehave.

python -m rig.chaos --turns 1000 --threads 50 --kills 50 --outages 6
python -m rig.chaos --turns 5000 --threads 50 --kills 0 --outages 0     # do memory and tasks level off?
"""

import argparse
import asyncio
import json
import math
import random
import re
import signal
import sqlite3
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import aiohttp

from .backend import Request
from .clock import clock_table
from .config import configure
from .limits import Json, RateLimits
from .ports import free_port
from .rest import LOST, Fault
from .script import Fail, HangUp, Pause, Refuse, Say, Step, Tool
from .stage import Stage, button_of, staged
from .world import embed_text, new_user

FAULT_RATE = 0.05
_SECRET = r"secret-(\d+)"
_SHAKY_ROUTES = ("create_message", "edit_message", "delete_message", "create_thread", "typing", "history", "get_member")
_LONGEST_REMINDER = 20  # seconds
_SCHEDULES = 25
_PATIENCE = 600  # seconds for one answer


class Chaos:
    """Drives one run: it plays the members, causes the faults, and counts what became of each question."""

    def __init__(self, stage: Stage, seed: int) -> None:
        self.stage, self.random = stage, random.Random(seed)
        self.asked: list[tuple[int, Json]] = []  # each question's number, and its message
        self.tally = Counter[str]()
        self.forum = stage.add_help_forum()
        self.handed_over: set[str] = set()  # the posts whose members have been told so
        self.news = stage.world.add_channel(stage.guild, "news")
        self.scheduled: dict[str, datetime] = {}  # by name
        self.samples: list[Json] = []
        self.taken_back: dict[int, float] = {}  # the questions whose secret was edited out or deleted, and when
        self._ended: list[tuple[int, Json]] = []
        self._seed, self._hours, self._out_until = seed, 0, 0.0

    def reply(self, request: Request) -> list[Step]:
        messages = request.body["messages"]
        question = re.findall(r"question-(\d+)", [m for m in messages if m["role"] == "user"][-1]["content"])
        if "Summarise" in messages[0]["content"]:
            return [Say("Questions were asked, about " + " ".join(re.findall(r"secret-\d+", request.text)[-20:]))]
        if not question:
            return [Pause(0.1), Say("The news.")]  # to a schedule
        number = int(question[-1])
        if self.random.random() < FAULT_RATE:
            self.tally["provider_faults"] += 1
            return self.random.choice([[Refuse(429)], [Refuse(503)], [HangUp()], [Say("Half"), Fail("it broke")]])
        plan = random.Random(f"{self._seed} {number}").random()
        may_hand_over = "hand_over" in json.dumps(request.body.get("tools"))
        if 0.3 <= plan < 0.35 and may_hand_over and messages[-1]["role"] != "tool":
            return [Tool("hand_over", '{"reason": "Stuck."}')]
        if 0.35 <= plan < 0.5 and messages[-1]["role"] != "tool":
            when = datetime.now(UTC) + timedelta(seconds=self.random.uniform(3, _LONGEST_REMINDER))
            return [Tool("remind", json.dumps({"when": when.isoformat(), "text": f"reminder-{number}"}))]
        if plan < 0.3 and messages[-1]["role"] != "tool":
            self._hours += 1  # every call that the model makes is unique, so one that ran twice shows
            name = "clock__strike" if plan < 0.2 else "guarded__strike"
            return [Say("Checking."), Tool(name, json.dumps({"hour": self._hours}))]
        filler = "word " * (500 if plan > 0.95 else 20)
        return [Pause(0.1), Say(f"begin-{number} {filler}end-{number}", rate=300 if plan > 0.95 else 40)]

    def discord_fault(self, route: str) -> Fault | None:
        if time.monotonic() < self._out_until:
            return Fault(route, self.random.choice([503, LOST]), applied=self.random.random() < 0.05)
        if route not in _SHAKY_ROUTES or self.random.random() >= FAULT_RATE:
            return None
        self.tally["discord_faults"] += 1
        return Fault(route, self.random.choice([500, 503, LOST]), applied=self.random.random() < 0.5)

    async def member(self, person: Json, numbers: range, *, in_forum: bool) -> None:
        """Ask one question after another, each once the one before has ended."""
        stage, thread = self.stage, None
        for number in numbers:
            if thread is None and in_forum:
                thread = stage.post(person, self.forum, "A title", f"question-{number} secret-{number}")
                message = stage.world.messages[thread["id"]][thread["id"]]
                self.tally["forum_posts"] += 1
            elif thread is None:
                message = stage.say(person, stage.general, f"{stage.mention} question-{number} secret-{number}")
                thread = await stage.until(lambda m=message: stage.world.channels.get(m["id"]), "a thread", _PATIENCE)
            else:
                message = stage.say(person, thread, f"question-{number} secret-{number}")
            self.asked.append((number, message))
            deadline = time.monotonic() + _PATIENCE
            while not _endings(posts := self._posts_after(thread, message)) and time.monotonic() < deadline:
                await asyncio.sleep(0.2)
                if waiting := next((post for post in posts if button_of(post, "Approve")), None):
                    with suppress(AssertionError):  # a click gets no answer while the bot is down
                        await stage.press(stage.mod, dict(waiting), self.random.choice(["Approve"] * 4 + ["Deny"]))
                        self.tally["decisions"] += 1
            self._ended.append((number, message))
            if in_forum and await self._leaves_to_people(person, thread):
                thread = None

    async def _leaves_to_people(self, person: Json, post: Json) -> bool:
        """Once a person has been asked for or has joined in, what the member writes must get no answer."""
        stage, luck = self.stage, self.random.random()
        calls = [embed for reply in stage.replies(post) for embed in reply["embeds"] if "hand_over" in embed["title"]]
        is_agents_doing = any("have been called" in embed_text(call) for call in calls)
        if luck < 0.15:
            stage.say(stage.helper, post, "I will take this one.")
            self.tally["helpers_joined"] += 1
        elif luck < 0.3 and (answer := stage.with_button(post, "Ask a person")):
            with suppress(AssertionError):
                if "I have called" in stage.answer(await stage.press(person, dict(answer), "Ask a person")):
                    self.handed_over.add(post["id"])
            return True  # whether or not the click was heard
        elif not calls:
            return False
        if is_agents_doing:
            self.handed_over.add(post["id"])
        if is_agents_doing or luck < 0.15:
            stage.say(person, post, "for-people-only")
        return True

    async def save_schedules(self, count: int) -> None:
        """Save a daily schedule for each of the next minutes."""
        stage = self.stage
        first = (datetime.now(UTC) + timedelta(seconds=65)).replace(second=0, microsecond=0)
        for number in range(count):
            name, due = f"schedule-{number:02}", first + timedelta(minutes=number)
            options = {"name": name, "when": f"daily {due:%H:%M}", "channel": self.news}
            await stage.submit(
                stage.mod, await stage.slash(stage.mod, stage.general, "server schedule", **options), "Go"
            )
            self.scheduled[name] = due

    async def wait_for_what_is_due(self) -> None:
        """Let the last reminders and at least one schedule come due, and expect no run after those."""
        await asyncio.sleep(_LONGEST_REMINDER)
        await self.stage.until(lambda: datetime.now(UTC) > min(self.scheduled.values()), "the first schedule", 70)
        self.scheduled = {name: due for name, due in self.scheduled.items() if due < datetime.now(UTC)}
        with suppress(AssertionError):  # the verdict names what is missing
            await self.stage.until(lambda: not (self._wrong_runs() or self._wrong_reminders()), "what is due", 90)

    def _wrong_runs(self) -> list[str]:
        stage, wrong = self.stage, []
        for name in self.scheduled:
            openings = [post for post in stage.replies(self.news) if name in post["content"]]
            threads = filter(None, (stage.world.channels.get(post["id"]) for post in openings))
            if len(openings) != 1 or [len(_endings(stage.replies(thread))) for thread in threads] != [1]:
                wrong.append(name)
        return wrong

    def _reminders_posted(self) -> Counter[str]:
        posts = (post for channel in self.stage.world.channels.values() for post in self.stage.replies(channel))
        return Counter(name for post in posts for name in re.findall(r"reminder-\d+", post["content"]))

    def _wrong_reminders(self) -> list[str]:
        """A call that a kill has interrupted may have set its reminder or not, but none may come twice."""
        posts = (post for channel in self.stage.world.channels.values() for post in self.stage.replies(channel))
        cards = (embed_text(embed) for post in posts for embed in post["embeds"])
        promised = {name for card in cards if "Set for" in card for name in re.findall(r"reminder-\d+", card)}
        posted = self._reminders_posted()
        return sorted(name for name in {*promised, *posted} if posted[name] != 1)

    def _stray_pings(self) -> list[str]:
        """Return who was pinged more often than they were reminded, besides the helpers."""
        askers = {f"reminder-{number}": message["author"]["id"] for number, message in self.asked}
        expected = Counter(askers[name] for name in self._reminders_posted())
        return sorted(set(Counter(self.stage.world.pings) - expected) - {self.stage.helpers["id"]})

    async def wreck(self, kills: int, turns: int) -> None:
        stage = self.stage
        for at in sorted(self.random.sample(range(1, turns), kills)):
            await stage.until(lambda at=at: len(self.asked) >= at, "the members to get on", 2 * _PATIENCE)
            await asyncio.sleep(self.random.uniform(0.2, 2))
            if self.random.random() < 0.3:
                await stage.gateway.drop(resumable=self.random.random() < 0.5)
                self.tally["gateway_drops"] += 1
                await asyncio.sleep(self.random.uniform(0, 10))
            await stage.stop(signal.SIGKILL)
            self.tally["kills"] += 1
            self._take_back()
            seen = stage.gateway.identifies
            process = await stage.launch()
            while stage.gateway.identifies == seen:  # which an outage can put off
                await asyncio.sleep(0.05)
                if process.returncode is not None:  # as a supervisor would
                    self.tally["failed_starts"] += 1
                    process = await stage.launch()

    async def black_out(self, outages: int, turns: int, seconds: tuple[float, float]) -> None:
        """Discord fails every request, or Cloudflare turns them all away. Sometimes the gateway's session goes too."""
        stage = self.stage
        for at in sorted(self.random.sample(range(1, turns * 9 // 10), outages)):
            await stage.until(lambda at=at: len(self.asked) >= at, "the members to get on", 2 * _PATIENCE)
            length = self.random.uniform(*seconds)
            if self.random.random() < 0.3:
                stage.rest.block(length)
            else:
                self._out_until = time.monotonic() + length
            if self.random.random() < 0.5:
                await stage.gateway.drop(resumable=False)
            self.tally["outages"] += 1
            self.tally["outage_seconds"] += round(length)
            await asyncio.sleep(length)

    def _take_back(self) -> None:
        """While the bot is down, members edit and delete some of their latest questions."""
        latest = [asked for asked in self._ended[-100:] if asked[0] not in self.taken_back]
        for number, message in self.random.sample(latest, min(4, len(latest))):
            self.taken_back[number] = time.monotonic()
            if len(self.taken_back) % 2:  # by turns, so that even a short run has both
                self.stage.amend(message, f"question-{number}")
                self.tally["offline_edits"] += 1
            else:
                self.stage.world.delete(message)
                self.tally["offline_deletions"] += 1

    def _leaks(self) -> list[int]:
        sent = ((r.at, int(number)) for r in self.stage.backend.requests for number in re.findall(_SECRET, r.text))
        return sorted({number for at, number in sent if at > self.taken_back.get(number, math.inf)})

    async def watch(self, port: int, turns: int) -> None:
        async with aiohttp.ClientSession() as session:
            for tenth in range(1, 11):
                await self.stage.until(lambda n=tenth: len(self.asked) >= turns * n // 10, "more turns", 3600)
                text = await (await session.get(f"http://127.0.0.1:{port}/metrics")).text()
                figures = dict(re.findall(r"(?m)^(process_resident_memory_bytes|threadwise_tasks) (\S+)", text))
                memory, tasks = map(float, figures.values())
                self.samples.append({"turns": len(self.asked), "mb": round(memory / 2**20, 1), "tasks": int(tasks)})

    def verdict(self) -> Json:
        stage, wrong = self.stage, []
        for index, (number, message) in enumerate(self.asked):
            thread = stage.world.channels.get(message["id"]) or stage.world.channels[message["channel_id"]]
            later = (int(m["id"]) for _, m in self.asked[index + 1 :] if m["channel_id"] == thread["id"])
            posts = self._posts_after(thread, message, next(later, 1 << 63))
            text = "\n".join(post["content"] for post in posts)
            marks = re.findall(r"(?:begin|end)-\d+", text)
            # In a forum, only the newest answer keeps its buttons.
            may_retry = posts and (button_of(posts[-1], "Retry") or thread["parent_id"] == self.forum["id"])
            noticed = len(_endings(posts)) == 1 and may_retry and "⚠️" in text and len(set(marks)) == len(marks)
            answered = len(_endings(posts)) == 1 and marks == [f"begin-{number}", f"end-{number}"]
            stale = any(button_of(post, label) for post in posts for label in ("Stop", "Approve"))
            self.tally["notices" if noticed else "answers"] += bool(noticed or answered)
            if stale or not (answered or noticed):
                wrong.append((number, text[:300]))
        runs = Counter(re.findall(r'"hour": ?(\d+)', (stage.folder / "strikes").read_text()))
        pings = Counter(
            m["channel_id"] for c in stage.world.channels.values() for m in stage.replies(c) if "🙋" in m["content"]
        )
        self.tally["handovers"] = pings.total()
        self.tally["reminders"] = len(self._reminders_posted())
        self.tally["scheduled_runs"] = len(self.scheduled)
        with closing(sqlite3.connect(stage.folder / "data" / "threadwise.db")) as db:
            integrity = db.execute("PRAGMA integrity_check").fetchone()[0]
            db.execute("INSERT INTO call_index (call_index, rank) VALUES ('integrity-check', 1)")
        return dict(self.tally, turns=len(self.asked), tool_runs=len(runs), samples=self.samples) | {
            "not_answered_exactly_once": wrong,
            "tools_run_twice": [hour for hour, count in runs.items() if count > 1],
            "sent_after_being_taken_back": self._leaks(),
            "not_pinged_exactly_once": [post for post in {*pings, *self.handed_over} if pings[post] != 1],
            "not_reminded_exactly_once": self._wrong_reminders(),
            "not_run_exactly_once": self._wrong_runs(),
            "pinged_without_cause": self._stray_pings(),
            "answered_after_a_handover": sum("for-people-only" in request.text for request in stage.backend.requests),
            "refused_by_provider": stage.backend.refusals,
            "integrity": integrity,
            "tracebacks": stage.log().count("Traceback"),
        }

    def _posts_after(self, thread: Json, message: Json, before: int = 1 << 63) -> list[Json]:
        answers = (post for post in self.stage.replies(thread) if not re.search("🙋|⏰", post["content"]))
        return [post for post in answers if int(message["id"]) < int(post["id"]) < before]


def _endings(posts: list[Json]) -> list[Json]:
    return [post for post in posts if "-# openai · small" in post["content"]]


async def run(
    folder: Path,
    *,
    turns: int,
    threads: int,
    kills: int,
    outages: int,
    seed: int,
    seconds: tuple[float, float] = (30, 120),
) -> Json:
    limits = RateLimits()
    limits.routes["create_thread"] = (10 * threads, 300)  # retries after faults count too
    async with staged(folder, limits) as stage:
        chaos, port = Chaos(stage, seed), free_port()
        agent = 'tools = ["clock.*", "guarded.*", "remind"]\napprove = ["guarded.*"]\ncontext_tokens = 4000'
        configure(stage, agent=agent, extra=f"{clock_table(stage)}\n{clock_table(stage, 'guarded')}")
        stage.env = {"TURNS_PER_MINUTE": "1000", "HEALTH_PORT": str(port)}
        people = [stage.guild.add_member(new_user(f"person{n}")) for n in range(threads)]
        stage.world.nonce_seconds = seconds[0] / 2  # shorter than any outage
        await stage.start()
        await stage.opened("a first question")
        settings = {"answers": "everything", "helpers": stage.helpers}
        await stage.slash(stage.mod, stage.general, "server channel", channel=chaos.forum, **settings)
        await chaos.save_schedules(min(_SCHEDULES, 1 + turns // 40))
        stage.backend.otherwise, stage.rest.chance = chaos.reply, chaos.discord_fault
        (folder / "strikes").touch()
        members = (
            chaos.member(person, range(n, turns, threads), in_forum=n % 3 == 1) for n, person in enumerate(people)
        )
        trouble = chaos.wreck(kills, turns) if kills else chaos.watch(port, turns)
        await asyncio.gather(trouble, chaos.black_out(outages, turns, seconds), *members)
        stage.rest.chance = lambda route: None
        await chaos.wait_for_what_is_due()
        await stage.quiet(6)
        await stage.stop()
        return chaos.verdict()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"turns": 1000, "threads": 50, "kills": 50, "outages": 6, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    place = Path(tempfile.mkdtemp(prefix="chaos-"))
    print(f"The bot's log and database are in {place}")
    print(json.dumps(asyncio.run(run(place, **vars(parser.parse_args())))))
