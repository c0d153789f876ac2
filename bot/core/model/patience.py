"""Gives up on a silent provider early, where another agent can answer in its place."""

import asyncio
from types import TracebackType

from bot.core.live import LiveTurn
from bot.domain.agents import Agent
from bot.domain.errors import ProviderError
from bot.domain.outages import Fault
from bot.domain.phrases import Phrase
from bot.domain.prompts import Valve


class Patience:
    """Spans one request, and ends it with a ProviderError after the turn's `fallback_after` seconds without a byte.

    It ends none that cannot fall back. Nor does it end one that is not streamed, since that is silent until it is done.
    """

    def __init__(self, live: LiveTurn, agent: Agent) -> None:
        self._live = live
        self._provider = agent.provider.name
        self._seconds = live.fallback_after if live.may_fall_back and agent.stream else None
        self._timer = asyncio.timeout(self._seconds)

    async def __aenter__(self) -> None:
        await self._timer.__aenter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            await self._timer.__aexit__(kind, error, traceback)
        except TimeoutError:
            text = Phrase(
                "{provider} sent nothing for {seconds} seconds.",
                {"provider": self._provider, "seconds": f"{self._seconds:g}"},
            )
            raise ProviderError(text, fault=Fault.DOWN) from None

    def note_read(self, valve: Valve | None) -> None:
        """Take note of bytes that have arrived, and pass that on to the turn's pace."""
        self.renew()
        self._live.pace.note_read(valve)

    def renew(self) -> None:
        if self._seconds is not None and not self._timer.expired():
            if not self._live.may_fall_back:
                self._seconds = None
            self._timer.reschedule(self._seconds and asyncio.get_running_loop().time() + self._seconds)
