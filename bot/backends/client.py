"""Speaks to every provider over one shared HTTP client."""

import json
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager

import aiohttp
import httpx
from httpx_aiohttp import HttpxAiohttpClient

from bot.backends.anthropic import Anthropic
from bot.backends.assistive import Assistive
from bot.backends.demo import demo_reply
from bot.backends.dialect import Dialect, parse
from bot.backends.failures import http_failure
from bot.backends.framing import Framing
from bot.backends.holoworld import Holoworld
from bot.backends.openai_chat import OpenAIChat
from bot.backends.openai_responses import OpenAIResponses
from bot.domain.agents import Kind, Provider
from bot.domain.errors import ProviderError
from bot.domain.prompts import Event, Prompt
from bot.domain.text import Json

DIALECTS: dict[Kind, type[Dialect]] = {
    "holoworld": Holoworld,
    "assistive": Assistive,
    "openai": OpenAIChat,
    "openai-responses": OpenAIResponses,
    "anthropic": Anthropic,
}
MAX_BODY = 64_000_000  # bytes
_CONNECT_TIMEOUT = 10


def http_client() -> httpx.AsyncClient:
    """aiohttp under the httpx API costs half the CPU per token. Streams are long, so the pool has no cap."""
    return HttpxAiohttpClient(limits=httpx.Limits(max_connections=None), headers={"User-Agent": "Threadwise"})


class Decoder:
    """From the bytes of a response to events."""

    def __init__(self, dialect: Dialect, *, whole: bool) -> None:
        self._dialect, self._whole = dialect, whole
        self._framing = Framing() if whole else dialect.framing()
        self._size = 0

    def feed(self, data: bytes, *, final: bool = False) -> Iterator[Event]:
        dialect = self._dialect
        self._size += len(data)
        if self._size > MAX_BODY:
            raise ProviderError(f"The reply was too long: it passed the limit of {MAX_BODY // 10**6} MB.")
        try:
            for frame in () if dialect.over else self._framing.feed(data, final=final):
                yield from dialect.read_whole(parse(frame)) if self._whole else dialect.read(frame)
                if dialect.over:
                    break
        except (AttributeError, LookupError, TypeError) as error:
            raise ProviderError("The provider's reply is not in the format of its `kind`.") from error
        if final and not (dialect.complete or self._whole):
            raise ProviderError("The provider's reply was cut off before its end.", transient=True)
        if final:
            yield from dialect.finish()


class Backends:
    def __init__(self, client: httpx.AsyncClient) -> None:
        self._client = client

    def stream(self, prompt: Prompt) -> AsyncGenerator[Event, None]:
        return demo_reply(prompt) if prompt.agent.provider.kind == "demo" else self._post(prompt)

    async def _post(self, prompt: Prompt) -> AsyncGenerator[Event, None]:
        agent, provider = prompt.agent, prompt.agent.provider
        dialect = DIALECTS[provider.kind](prompt)
        body = _with_params(dialect.request(), agent.params)
        request = self._client.stream(
            "POST",
            provider.base_url + dialect.path,
            content=json.dumps(body, default=str).encode(),
            headers=_headers(provider, {"Content-Type": "application/json"}),
            timeout=httpx.Timeout(agent.idle_timeout, connect=_CONNECT_TIMEOUT),
        )
        with _translated(provider, agent.idle_timeout):
            async with request as response:
                await _check_status(provider, response)
                # Some servers ignore `stream`, or answer an error with status 200.
                is_json = "application/json" in response.headers.get("Content-Type", "")
                whole = "stream" in body and (is_json or not body["stream"])
                decoder = Decoder(dialect, whole=whole)
                async for data in response.aiter_bytes():
                    for event in decoder.feed(data):
                        yield event
                    if dialect.over:
                        break
        for event in decoder.feed(b"", final=True):
            yield event

    async def models(self, provider: Provider) -> list[str]:
        path = DIALECTS[provider.kind].models_path if provider.kind in DIALECTS else ""
        if not path:
            return []
        with _translated(provider, _CONNECT_TIMEOUT):
            response = await self._client.get(provider.base_url + path, headers=_headers(provider), timeout=10)
        await _check_status(provider, response)
        try:
            listing = response.json()
            return [str(model["id"]) for model in (listing if isinstance(listing, list) else listing["data"] or ())]
        except (ValueError, LookupError, TypeError):
            raise ProviderError(f"{provider.name} did not answer with a list of models. Check its address.") from None


def _headers(provider: Provider, extra: dict[str, str] | None = None) -> httpx.Headers:
    headers = httpx.Headers(DIALECTS[provider.kind].headers(provider) | (extra or {}))
    headers.update(provider.headers)
    return headers


def _with_params(body: Json, params: Json) -> Json:
    """TOML has no null, so `false` removes a field whose value would be a table or a list."""
    removed = {name for name, value in params.items() if value is False and isinstance(body.get(name), dict | list)}
    return {name: value for name, value in (body | params).items() if name not in removed}


async def _check_status(provider: Provider, response: httpx.Response) -> None:
    if not response.is_success:
        body = b""
        async for data in response.aiter_bytes():
            body += data
            if len(body) > 20_000:
                break
        text = body.decode(errors="replace")
        raise http_failure(provider.name, response.status_code, text, response.headers.get("Retry-After"))


@contextmanager
def _translated(provider: Provider, idle_timeout: float) -> Iterator[None]:
    # The libraries' own texts name hosts and ports, which members need not learn.
    try:
        yield
    except httpx.ReadTimeout as error:
        raise ProviderError(f"{provider.name} timed out: it sent nothing for {idle_timeout:g} seconds.") from error
    except (httpx.HTTPError, aiohttp.ClientError, OSError) as error:
        text = f"The connection to {provider.name} failed or was cut off."
        raise ProviderError(text, transient=True) from error
