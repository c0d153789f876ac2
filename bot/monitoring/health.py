"""Serves `/health` and Prometheus's `/metrics` over HTTP, if HEALTH_PORT is set."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client import generate_latest as exposition

from bot.core.live import LiveTurn
from bot.core.wiring import Core
from bot.domain.errors import SetupError, StorageError
from bot.domain.fairness import queue_lengths
from bot.domain.turns import TurnState
from bot.store import metadata
from bot.store.database import Database


class Metrics(logging.Handler):
    """Collects the bot's Prometheus metrics. The class is also a log handler, in order to count logged errors."""

    def __init__(self, core: Core, discord_queue: Callable[[], int]) -> None:
        super().__init__(logging.ERROR)
        self._core = core
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._turns = Counter("threadwise_turns", "Turns that ended", ["agent", "state"], registry=registry)
        self._tokens = Counter("threadwise_tokens", "Tokens used", ["agent"], registry=registry)
        self._calls = Counter("threadwise_tool_calls", "Tool calls", ["tool", "state"], registry=registry)
        self._errors = Counter("threadwise_errors", "Failed turns and logged errors", ["kind"], registry=registry)
        self._first_text = Histogram(
            "threadwise_first_text_seconds",
            "From the start of a turn to the model's first text",
            buckets=(0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120),
            registry=registry,
        )
        queues = Gauge("threadwise_queue_length", "What is waiting, and for what", ["queue"], registry=registry)
        queues.labels("turn").set_function(lambda: core.dispatcher.backlog)
        queues.labels("provider").set_function(lambda: core.requests.queued)
        queues.labels("discord").set_function(discord_queue)
        for name in queue_lengths():
            queues.labels(name).set_function(partial(_length_of, name))
        Gauge("threadwise_live_turns", "Turns being written", registry=registry).set_function(
            lambda: len(core.dispatcher.live)
        )
        Gauge("threadwise_tasks", "Asyncio tasks", registry=registry).set_function(lambda: len(asyncio.all_tasks()))
        self._outages = Gauge("threadwise_outage", "1 while a service fails", ["service", "fault"], registry=registry)
        self._outages_seen: set[tuple[str, str]] = set()
        for kind in ("turn", "log"):
            self._errors.labels(kind)

    def emit(self, record: logging.LogRecord) -> None:
        self._errors.labels("log").inc()

    def exposed(self) -> bytes:
        """Return all metrics as Prometheus reads them. An outage that has ended stays, with the value 0."""
        current = {(str(outage.service), outage.fault.value) for outage in self._core.outages.current}
        self._outages_seen |= current
        for labels in self._outages_seen:
            self._outages.labels(*labels).set(1 if labels in current else 0)
        return exposition(self.registry)

    def count(self, live: LiveTurn) -> None:
        turn = live.turn
        self._turns.labels(turn.agent, turn.state).inc()
        self._tokens.labels(turn.agent).inc(turn.tokens)
        if turn.state is TurnState.FAILED:
            self._errors.labels("turn").inc()
        if live.first_text_after is not None:
            self._first_text.observe(live.first_text_after)
        for call in turn.calls:  # a model can make names up, and each label costs memory for good
            known = {*self._core.toolbox.names(), *self._core.agents.configured.server_tools()}
            self._calls.labels(call.name if call.name in known else "other", call.state).inc()


def _length_of(queue: str) -> int:
    return queue_lengths().get(queue, 0)


@asynccontextmanager
async def serve_health(
    host: str, port: int, core: Core, db: Database, connected: Callable[[], bool], discord_queue: Callable[[], int]
) -> AsyncIterator[None]:
    async def health(request: web.Request) -> web.Response:
        try:
            async with asyncio.timeout(3):
                await db.read(metadata.get, "")
        except (StorageError, TimeoutError):
            return web.Response(status=503, text="the database does not answer\n")
        if not connected():
            return web.Response(status=503, text="not connected to Discord\n")
        return web.Response(text="ok\n")

    async def report(request: web.Request) -> web.Response:
        return web.Response(body=metrics.exposed(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    metrics = Metrics(core, discord_queue)
    app = web.Application()
    core.dispatcher.observers.append(metrics.count)
    logging.getLogger().addHandler(metrics)
    app.add_routes([web.get("/health", health), web.get("/metrics", report)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise SetupError(f"Cannot listen on {host}:{port} ({error.strerror}). Change HEALTH_PORT.") from None
        yield
    finally:
        await runner.cleanup()
