"""Sends prompts to providers. Requests queue where a provider has a limit, and are retried after temporary errors."""

import asyncio
import logging
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace

from bot.core.live import LiveTurn
from bot.core.model.patience import Patience
from bot.core.model.provider_health import ProviderHealth
from bot.core.model.turn_builder import TurnBuilder
from bot.core.tasks import Locks
from bot.domain.agents import Provider
from bot.domain.errors import ProviderError, Refusal
from bot.domain.phrases import Phrase
from bot.domain.prompts import Backend, Prompt, UsageReport
from bot.domain.turns import Activity
from bot.store import conversations
from bot.store.database import Database

log = logging.getLogger(__name__)
BACKOFF = (0.5, 1.0, 2.0)
LONGEST_RETRY_AFTER = 120
LONGEST_REQUEST = 3600  # queueing included; it also ends a stream that sends nothing but keep-alives
_RETRYING_BEFORE_A_FALLBACK = 5  # seconds
_NO_WAIT = 0.05  # seconds, within which a prompt's passages and notes are not looked at again
Save = Callable[[], Awaitable[None]]


async def _save_nothing() -> None:
    """Stand in for `save` where the answer is no part of the turn."""


class Outdated(Refusal):
    """Reports that a prompt was not sent, because its history was edited or erased after it was built."""


class Requests:
    """Sends a turn's requests to the Backend, with queueing, retries and a time limit.

    Nothing else calls the Backend during a turn.
    """

    def __init__(self, backend: Backend, db: Database, health: ProviderHealth) -> None:
        self.queued = 0
        self._health = health
        self._db = db
        self._backend = backend
        self._slots: dict[str, asyncio.Semaphore] = {}
        self._member_queues = Locks()

    async def ask(self, live: LiveTurn, prompt: Prompt, builder: TurnBuilder, save: Save = _save_nothing) -> None:
        """Sends a prompt, passes each event of the response to `builder`, and then closes the builder.

        `save` is called whenever the turn has to be stored.
        """
        complete = False
        try:
            async with self._in_time(live, prompt.agent.provider):
                await self._ask_until_answered(live, prompt, builder, save)
            complete = True
        finally:
            builder.close(complete=complete)

    async def is_accepted(self, live: LiveTurn, prompt: Prompt) -> bool:
        """Says whether the provider accepts a prompt. The request is closed at the first sign of an answer."""
        try:
            async with self._in_time(live, prompt.agent.provider):
                await self._check_current(live)
                async with Patience(live, prompt.agent), aclosing(self._backend.stream(prompt)) as events:
                    return await anext(events, None) is not None
        except ProviderError:
            return False

    async def _ask_until_answered(self, live: LiveTurn, prompt: Prompt, builder: TurnBuilder, save: Save) -> None:
        """Streams the response, and retries after temporary errors.

        A request is repeated only if it has produced nothing, and cannot have set a remote agent to work.
        """
        acts_remotely = prompt.agent.acts_at_its_provider
        began = time.monotonic()
        for backoff in (*BACKOFF, None):
            produced = False
            if live.may_fall_back:  # here, since the provider may have failed while this request was in its queue
                self._health.check(prompt.agent.provider.name, prompt.model)
            await self._check_current(live)
            if acts_remotely:
                live.turn = replace(live.turn, at_provider=True)
                live.note_action()
                await save()
            builder.meter.sent()
            try:
                patience = Patience(live, prompt.agent)
                async with patience, aclosing(self._backend.stream(prompt, patience.note_read)) as events:
                    async for event in events:
                        produced = produced or not isinstance(event, UsageReport)
                        must_be_saved = builder.take(event)
                        patience.renew()
                        if must_be_saved:
                            await save()
                if acts_remotely:
                    live.turn = replace(live.turn, at_provider=False)
                return
            except ProviderError as error:
                if produced:
                    raise error.as_final() from error  # whatever its kind, it is too late to try again
                builder.meter.came_to_nothing()
                if acts_remotely:
                    if error.in_doubt:
                        raise error.as_final() from error
                    live.turn = replace(live.turn, at_provider=False)
                    await save()
                if not error.transient or backoff is None or (error.retry_after or 0) > LONGEST_RETRY_AFTER:
                    raise
                delay = max(error.retry_after or 0, backoff * random.uniform(0.6, 0.9))
                if live.may_fall_back and time.monotonic() + delay > began + _RETRYING_BEFORE_A_FALLBACK:
                    raise
                log.info("%s is busy or unreachable. Trying again in %.1f s.", prompt.agent.provider.name, delay)
                await asyncio.sleep(delay)

    async def _check_current(self, live: LiveTurn) -> None:
        """Raises Outdated if the prompt's content has changed since it was built.

        A prompt may have waited for a slot, a summary or a busy provider.
        """
        has_waited = time.monotonic() > live.prompt_built_at + _NO_WAIT
        is_revised = await self._db.read(conversations.revised_since, live.conversation.id, live.revision)
        if is_revised or (has_waited and not all([await still_stands() for still_stands in live.prompt_checks])):
            raise Outdated(Phrase("This thread's messages kept changing while I waited to ask the model."))

    @asynccontextmanager
    async def _in_time(self, live: LiveTurn, provider: Provider) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(LONGEST_REQUEST), self._slot(live, provider):
                yield
        except TimeoutError:
            raise ProviderError(
                Phrase("{provider} had not finished after an hour.", {"provider": provider.name})
            ) from None

    @asynccontextmanager
    async def _slot(self, live: LiveTurn, provider: Provider) -> AsyncIterator[None]:
        if provider.max_concurrent is None:
            yield
            return
        slots = self._slots.setdefault(provider.name, asyncio.Semaphore(provider.max_concurrent))
        before = live.turn.activity
        if slots.locked():
            live.set_activity(Activity.QUEUED)
        self.queued += 1
        try:
            # A member holds one place in the line at a time, however many threads they have.
            async with self._member_queues[provider.name, live.turn.payer.id]:
                await slots.acquire()
        finally:
            self.queued -= 1
        try:
            live.set_activity(before)
            yield
        finally:
            slots.release()
