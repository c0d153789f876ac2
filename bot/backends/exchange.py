"""Makes one HTTP exchange with a provider, and translates whatever goes wrong into a ProviderError."""

import json
from collections.abc import AsyncGenerator, Collection, Iterator, Mapping
from contextlib import contextmanager

import aiohttp
import httpx

from bot.backends.decoder import Decoder
from bot.backends.dialect import Dialect
from bot.backends.failures import http_failure
from bot.backends.transport import valve_of
from bot.domain.agents import Provider
from bot.domain.errors import ProviderError
from bot.domain.outages import Fault
from bot.domain.phrases import Phrase
from bot.domain.prompts import Event, OnRead, TextDelta

CONNECT_TIMEOUT = 10
_NEVER_CONNECTED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)


async def post(client: httpx.AsyncClient, dialect: Dialect, on_read: OnRead | None) -> AsyncGenerator[Event, None]:
    """Send the dialect's request, and yield the events of the response."""
    agent = dialect.prompt.agent
    provider = agent.provider
    body = dialect.body()
    asks_for_a_stream = body.get("stream", dialect.may_answer_whole or None)
    request = client.stream(
        "POST",
        dialect.address,
        content=json.dumps(body, default=str).encode(),
        headers=headers_for(provider, dialect.request_headers()),
        timeout=httpx.Timeout(agent.idle_timeout, connect=CONNECT_TIMEOUT),
    )
    del body  # otherwise the body would stay in memory for as long as the answer takes
    with translated(provider, agent.idle_timeout):
        async with request as response:
            await check_status(provider, response, dialect.statuses_in_doubt)
            # Some servers ignore `stream`, or answer an error with status 200.
            is_json = "application/json" in response.headers.get("Content-Type", "")
            whole = asks_for_a_stream is not None and (is_json or not asks_for_a_stream)
            decoder = Decoder(dialect, whole=whole)
            with valve_of(response) as valve:
                async for data in response.aiter_bytes():
                    last = None
                    for last in decoder.feed(data):
                        yield last
                    if dialect.over:
                        break
                    if on_read:
                        on_read(valve if isinstance(last, TextDelta) else None)
    for event in decoder.feed(b"", final=True):
        yield event


def headers_for(provider: Provider, own: Mapping[str, str]) -> httpx.Headers:
    """Lay the owner's headers for a provider over a dialect's own."""
    headers = httpx.Headers(own)
    headers.update(provider.headers)
    return headers


async def check_status(
    provider: Provider, response: httpx.Response, in_doubt: Collection[int] = Dialect.statuses_in_doubt
) -> None:
    """Raise the error of a failing response. After a status in `in_doubt`, the request may have been processed."""
    if not response.is_success:
        body = b""
        async for data in response.aiter_bytes():
            body += data
            if len(body) > 20_000:
                break
        text = body.decode(errors="replace")
        failure = http_failure(provider.name, response.status_code, text, response.headers)
        failure.in_doubt = response.status_code in in_doubt
        raise failure


@contextmanager
def translated(provider: Provider, idle_timeout: float) -> Iterator[None]:
    """Translate the network's errors. The libraries' own texts name hosts and ports, which members need not learn."""
    try:
        yield
    except httpx.ReadTimeout as error:
        text = Phrase(
            "{provider} timed out: it sent nothing for {seconds} seconds.",
            {"provider": provider.name, "seconds": f"{idle_timeout:g}"},
        )
        raise ProviderError(text, in_doubt=True, fault=Fault.DOWN) from error
    except (httpx.HTTPError, aiohttp.ClientError, OSError) as error:
        text = Phrase("The connection to {provider} failed or was cut off.", {"provider": provider.name})
        was_connected = not isinstance(error.__cause__ or error, _NEVER_CONNECTED)
        raise ProviderError(text, transient=True, in_doubt=was_connected, fault=Fault.DOWN) from error
