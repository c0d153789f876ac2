"""Runs the bot of a scenario in the test's own process, where it starts ten times faster than in a new one."""

import asyncio
import logging
import os
import signal
import threading
from collections.abc import Callable
from contextlib import ExitStack, chdir
from pathlib import Path
from unittest import mock

import discord
import yarl

from bot import app
from bot.config.load import load_config
from bot.core.masking import Masker
from bot.monitoring.logs import LineFormatter
from harness import bot_tasks
from rig.limits import RateLimits
from rig.stage import Stage


class EmbeddedStage(Stage):
    """Runs the bot as a task, over the same sockets as a process would use.

    Since it can see the bot's tasks, it offers `settled` and `caught_up`, which hold however slow the machine is.
    """

    def __init__(self, folder: Path, limits: RateLimits, round_trip: float) -> None:
        super().__init__(folder, limits, round_trip)
        self._surroundings = ExitStack()
        self._serving: asyncio.Task[None] | None = None
        self._stopping = asyncio.Event()
        self._events_read: dict[str, int] = {}  # by gateway session

    def launch_here(self) -> asyncio.Task[None]:
        enter = self._surroundings.enter_context
        enter(chdir(self.folder))
        enter(mock.patch.dict(os.environ, self._environment(), clear=True))
        enter(mock.patch.object(discord.http.Route, "BASE", f"{self.world.base_url}/api/v10"))
        enter(mock.patch.object(discord.gateway.DiscordWebSocket, "DEFAULT_GATEWAY", yarl.URL(self.world.gateway_url)))
        self._count_the_events_read()
        config = load_config()
        self._log_to_the_file(Masker(config.secrets))
        self._stopping = asyncio.Event()
        self._serving = asyncio.create_task(app.serve(config, self._stopping))
        return self._serving

    async def start(self) -> None:
        seen = self.gateway.identifies
        serving = self.launch_here()
        await self.until(lambda: self.gateway.identifies > seen or serving.done(), "the bot's login", 40)
        assert not serving.done(), f"the bot exited: {serving.exception()}"
        await self.until(lambda: self.world.commands, "the slash commands to be synced")

    async def stop(self, how: signal.Signals = signal.SIGTERM, within: float = 30) -> int:
        """Stop the bot. With SIGKILL, its tasks are cancelled and nothing gets time to finish."""
        if how is not signal.SIGKILL:
            self._stopping.set()
        self._serving.cancel()
        while self._stopping.is_set() and self.gateway.sockets and not self._serving.done():
            await asyncio.sleep(0)  # a process has its handlers until it hangs up
        for task in asyncio.all_tasks():
            if task.get_name().startswith("discord.py: "):  # an event's handler
                task.cancel()
        await asyncio.wait([self._serving], timeout=within)
        _end_what_a_process_would_take_along()
        self._surroundings.close()
        self._serving = None
        return 0

    async def close(self) -> None:
        if self._serving:
            await self.stop(signal.SIGKILL)
        await super().close()

    async def settled(self) -> None:
        """Wait until the bot has read every event so far, and has finished all the work that they led to.

        The log channel is polled, so wait for its entries with `until`.
        """
        await self._until_none(bot_tasks.unfinished)

    async def caught_up(self) -> None:
        """Wait until the bot has read every event so far, and has done all that needs no timer and no network.

        Use it in place of `settled` while the test holds up a reply, a file or a request to Discord.
        """
        await self._until_none(bot_tasks.running)

    async def _finish_interaction(self) -> None:
        await self._until_none(lambda: bot_tasks.answering_interactions() or bot_tasks.running())

    async def _until_none(self, tasks: Callable[[], list[str]]) -> None:
        try:
            await self.until(lambda: self._has_read_every_event() and not tasks(), "the bot's work to end", 60)
        except AssertionError as error:
            error.add_note(f"Still at work: {tasks()}")
            raise

    def _has_read_every_event(self) -> bool:
        connections = self.gateway.connections.values()
        return all(self._events_read.get(each.id, 0) == len(each.frames) for each in connections)

    def _count_the_events_read(self) -> None:
        receive = discord.gateway.DiscordWebSocket.received_message

        async def receive_and_count(socket: discord.gateway.DiscordWebSocket, frame: str) -> None:
            await receive(socket, frame)
            self._events_read[socket.session_id] = socket.sequence

        self._surroundings.enter_context(
            mock.patch.object(discord.gateway.DiscordWebSocket, "received_message", receive_and_count)
        )

    def _log_to_the_file(self, masker: Masker) -> None:
        handler = logging.FileHandler(self.folder / "bot.log")
        handler.setFormatter(LineFormatter(masker, as_json=False))
        self._surroundings.callback(handler.close)
        for name, level in (("bot", logging.INFO), ("discord", logging.WARNING), ("asyncio", logging.ERROR)):
            logger = logging.getLogger(name)
            self._surroundings.callback(logger.setLevel, logger.level)
            self._surroundings.callback(logger.removeHandler, handler)
            logger.setLevel(level)
            logger.addHandler(handler)


def _end_what_a_process_would_take_along() -> None:
    for task in filter(bot_tasks.belongs_to_discord_py, asyncio.all_tasks()):
        task.cancel()
    for thread in threading.enumerate():
        if isinstance(thread, discord.gateway.KeepAliveHandler):
            thread.stop()
