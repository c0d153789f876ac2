"""Does the I/O for A2A, where one answer can take several requests: for the card, the message, the task or its end."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing

import httpx
from cachetools import TTLCache

from bot.backends.a2a.cards import Endpoint, card_addresses, endpoint_in
from bot.backends.a2a.dialect import A2A
from bot.backends.exchange import CONNECT_TIMEOUT, check_status, headers_for, post, translated
from bot.domain.agents import Provider
from bot.domain.errors import ProviderError
from bot.domain.phrases import Phrase
from bot.domain.prompts import Event, OnRead
from bot.domain.text import json_object

log = logging.getLogger(__name__)
_CARD_SECONDS = 300
_CANCEL_SECONDS = 2  # Stop and a shutdown wait for this
_FIRST_POLL = 0.2  # seconds, which double from one look at a task to the next
_SLOWEST_POLL = 2


class A2AClient:
    """Sends a message to an A2A agent, follows its task to the end, and cancels the task if nobody waits for it."""

    def __init__(self, client: httpx.AsyncClient) -> None:
        self._client = client
        self._endpoints: TTLCache[str, Endpoint] = TTLCache(1000, _CARD_SECONDS)

    async def ask(self, dialect: A2A, on_read: OnRead | None) -> AsyncGenerator[Event, None]:
        provider = dialect.prompt.agent.provider
        dialect.endpoint = self._endpoints.get(provider.name) or await self._discover(provider)
        pause = _FIRST_POLL
        try:
            while True:
                async with aclosing(post(self._client, dialect, on_read)) as events:
                    async for event in events:
                        yield event
                if dialect.over:
                    return
                if dialect.silent_seconds > (limit := dialect.prompt.agent.idle_timeout):  # as after a crash in 0.3
                    raise ProviderError(
                        Phrase(
                            "{provider} timed out: its task has not changed for {seconds} seconds.",
                            {"provider": provider.name, "seconds": f"{limit:g}"},
                        )
                    )
                await asyncio.sleep(pause)
                pause = min(2 * pause, _SLOWEST_POLL)
        except ProviderError as error:
            self._endpoints.pop(provider.name, None)  # the agent may have been changed
            if dialect.has_accepted and not dialect.over:  # whatever failed, the message must not be sent again
                raise ProviderError(error.phrase, in_doubt=True) from error
            raise
        finally:
            if dialect.running_task:
                await self._cancel(dialect)

    async def _discover(self, provider: Provider) -> Endpoint:
        headers = headers_for(provider, A2A.headers(provider))
        for address in card_addresses(provider):
            try:
                with translated(provider, CONNECT_TIMEOUT):
                    response = await self._client.get(address, headers=headers, timeout=CONNECT_TIMEOUT)
                if response.status_code in (404, 405):
                    continue
                await check_status(provider, response)
            except ProviderError as error:  # which set the agent to no work, and is no objection to the history
                failure = error.as_final()
                failure.transient, failure.in_doubt = error.transient, False
                raise failure from error
            if card := json_object(response.text):
                try:
                    endpoint = self._endpoints[provider.name] = endpoint_in(card, provider, address)
                except (AttributeError, TypeError, ValueError):
                    raise ProviderError(
                        Phrase("The card of {provider} is not in the format of A2A.", {"provider": provider.name})
                    ) from None
                return endpoint
        raise ProviderError(
            Phrase(
                "{provider} has no A2A card at /.well-known/agent-card.json. Check its address.",
                {"provider": provider.name},
            )
        )

    async def _cancel(self, dialect: A2A) -> None:
        """Tell the agent to stop, since hanging up does not."""
        provider = dialect.prompt.agent.provider
        headers = headers_for(provider, dialect.request_headers())
        try:
            with translated(provider, _CANCEL_SECONDS):
                async with asyncio.timeout(_CANCEL_SECONDS):
                    response = await self._client.post(dialect.address, json=dialect.cancellation(), headers=headers)
            is_cancelled = "result" in (json_object(response.text) or {})
        except ProviderError:
            is_cancelled = False
        if not is_cancelled:
            log.warning("%s did not confirm that it has cancelled a task.", provider.name)
