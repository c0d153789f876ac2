"""A stage whose bot runs in the test's own process. The wire is the same, and a start costs a tenth of the time."""

import asyncio
import logging
import os
import signal
import threading
from contextlib import ExitStack, chdir
from pathlib import Path
from unittest import mock

import discord
import yarl

from bot import app
from bot.config.load import load_config
from bot.core.masking import Masker
from bot.monitoring.logs import LineFormatter
from rig.limits import RateLimits
from rig.stage import Stage


class EmbeddedStage(Stage):
    def __init__(self, folder: Path, limits: RateLimits, round_trip: float) -> None:
        super().__init__(folder, limits, round_trip)
        self._surroundings = ExitStack()
        self._serving: asyncio.Task[None] | None = None
        self._stopping = asyncio.Event()

    def launch_here(self) -> asyncio.Task[None]:
        enter = self._surroundings.enter_context
        enter(chdir(self.folder))
        enter(mock.patch.dict(os.environ, self._environment(), clear=True))
        enter(mock.patch.object(discord.http.Route, "BASE", f"{self.world.base_url}/api/v10"))
        enter(mock.patch.object(discord.gateway.DiscordWebSocket, "DEFAULT_GATEWAY", yarl.URL(self.world.gateway_url)))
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
        """With SIGKILL, its tasks are cancelled and nothing gets time to finish."""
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
    for task in asyncio.all_tasks():
        code = getattr(task.get_coro(), "cr_code", None)
        if code and Path(code.co_filename).is_relative_to(Path(discord.__file__).parent):
            task.cancel()
    for thread in threading.enumerate():
        if isinstance(thread, discord.gateway.KeepAliveHandler):
            thread.stop()
