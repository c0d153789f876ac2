"""Servers and members take turns in a FairQueue, whose waits count as no timeout and whose length is bounded."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.domain import fairness
from bot.domain.errors import QueueFull
from bot.domain.fairness import FairQueue, queue_lengths, timeout_of_work, working_for


class Jobs:
    """Starts jobs named like "a1", for member 1 of server a, each of which runs until it is cancelled."""

    def __init__(self, at_once=1, per_server=1, per_member=1):
        self.queue = FairQueue("test", at_once=at_once, per_server=per_server, per_member=per_member)
        self.started, self.running, self.tasks = [], {}, []

    async def _job(self, name):
        with working_for(ord(name[0]), name[1]):
            async with self.queue.slot():
                self.started.append(name)
                self.running[asyncio.current_task()] = name
                try:
                    await asyncio.Event().wait()
                finally:
                    del self.running[asyncio.current_task()]

    async def add(self, *names):
        self.tasks += [asyncio.create_task(self._job(name)) for name in names]
        await settled()

    async def finish_all(self):
        while self.running:
            next(iter(self.running)).cancel()
            await settled()


async def settled():
    for _ in range(4):
        await asyncio.sleep(0)


async def test_servers_rotate_and_within_each_its_members_do():
    jobs = Jobs()
    await jobs.add("z1", "a1", "a1", "a1", "a2", "a2", "b1", "b1")
    assert queue_lengths()["test"] == 7
    await jobs.finish_all()
    assert jobs.started == ["z1", "a1", "b1", "a2", "b1", "a1", "a2", "a1"]


async def test_neither_a_server_nor_a_member_holds_every_slot():
    jobs = Jobs(at_once=4, per_server=3, per_member=2)
    await jobs.add(*["a1"] * 5, *["a2"] * 5, "b1")
    assert jobs.started == ["a1", "a1", "a2", "b1"]
    await jobs.finish_all()


@pytest.mark.parametrize(
    ("bound", "refused", "admitted"),
    [("WAITING_PER_MEMBER", "a1", "a2"), ("WAITING_PER_SERVER", "a2", "b1"), ("WAITING_IN_ALL", "a2", "b1")],
)
async def test_past_a_bound_the_refusal_comes_at_once_and_spares_others(bound, refused, admitted, monkeypatch):
    monkeypatch.setattr(fairness, bound, 2)
    jobs = Jobs()
    await jobs.add("a1", "a1", "a1", refused, admitted)
    assert isinstance(jobs.tasks[3].exception(), QueueFull)
    await jobs.finish_all()
    assert sorted(jobs.started) == ["a1", "a1", "a1", admitted]


@given(st.lists(st.lists(st.sampled_from(["a1", "a2", "b1", "c1"]) | st.integers(0, 30), max_size=4), max_size=20))
def test_no_slot_is_lost_or_exceeded_whichever_jobs_are_cancelled(steps):
    async def run():
        jobs = Jobs(at_once=3, per_server=2, per_member=1)
        for step in steps:
            for number in (own for own in step if isinstance(own, int) and own < len(jobs.tasks)):
                jobs.tasks[number].cancel()
            await jobs.add(*(own for own in step if isinstance(own, str)))
            assert len(set(jobs.running.values())) == len(jobs.running) <= 3
        await jobs.finish_all()
        assert jobs.queue.waiting == 0 and all(task.cancelled() for task in jobs.tasks)
        await jobs.add("a1", "a2", "b1")
        assert len(jobs.running) == 3

    asyncio.run(run())


async def test_a_time_limit_stands_still_while_its_task_waits_and_then_runs_on():
    jobs, reached = Jobs(), []
    await jobs.add("a1")

    async def limited():
        async with timeout_of_work(0.01), jobs.queue.slot():
            reached.append("its slot")
            await asyncio.Event().wait()

    waiting = asyncio.create_task(limited())
    await asyncio.sleep(0.05)
    assert not waiting.done()
    await jobs.finish_all()
    with pytest.raises(TimeoutError):
        await waiting
    assert reached == ["its slot"]
