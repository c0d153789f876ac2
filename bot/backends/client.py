"""Sends requests to every provider over one shared HTTP client, and turns the responses into events."""

import json
from collections.abc import AsyncGenerator, Iterator
from contextlib import AbstractAsyncContextManager, aclosing, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import aiohttp
import httpx

from bot.backends import downloads, windows
from bot.backends.anthropic import Anthropic
from bot.backends.assistive import Assistive
from bot.backends.demo import demo_reply
from bot.backends.dialect import Dialect, parse
from bot.backends.failures import http_failure
from bot.backends.framing import Framing
from bot.backends.holoworld import Holoworld
from bot.backends.openai_chat import OpenAIChat
from bot.backends.openai_responses import OpenAIResponses
from bot.backends.pictures_in_text import PicturesInText
from bot.backends.transport import valve_of
from bot.domain.agents import Provider
from bot.domain.errors import ProviderError
from bot.domain.kinds import Kind
from bot.domain.prompts import (
    Event,
    FileLost,
    FileMade,
    FilesPending,
    OnRead,
    Prompt,
    SourcesOffered,
    TextDelta,
    UsageReport,
)
from bot.domain.text import Json, json_object
from bot.parsing.files import is_picture, read_picture
from bot.parsing.parser import Parser, Unreadable

DIALECTS: dict[Kind, type[Dialect]] = {
    "holoworld": Holoworld,
    "assistive": Assistive,
    "openai": OpenAIChat,
    "openai-responses": OpenAIResponses,
    "anthropic": Anthropic,
}
MAX_BODY = 128_000_000  # bytes; a picture comes up to three times
MAX_DOWNLOADS = 30  # for one response
_CONNECT_TIMEOUT = 10
_CALL_SECONDS = 120
_GATEWAY_GAVE_UP = (502, 504, 520, 524)  # on a request that it may have passed on
_NEVER_CONNECTED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)


class Decoder:
    """Turns the bytes of one response into events, by way of the dialect's framing and reading."""

    def __init__(self, dialect: Dialect, *, whole: bool) -> None:
        self._dialect = dialect
        self._whole = whole
        self._framing = Framing() if whole else dialect.framing()
        self._size = 0
        self._pictures = PicturesInText()
        self._downloads = 0  # that have been announced

    def feed(self, data: bytes, *, final: bool = False) -> Iterator[Event]:
        for event in _with_text_joined(self._read(data, final=final)):
            if isinstance(event, TextDelta):
                yield from self._pictures.feed(event)
                continue
            if not isinstance(event, UsageReport | SourcesOffered):  # which some servers send with every token
                yield from self._pictures.flush()
            yield event
        if final:
            yield from self._pictures.flush()

    def _read(self, data: bytes, *, final: bool) -> Iterator[Event]:
        dialect = self._dialect
        self._size += len(data)
        if self._size > MAX_BODY:
            raise ProviderError(f"The reply was too long: it passed the limit of {MAX_BODY // 10**6} MB.")
        try:
            frames = () if dialect.over else self._framing.feed(data, final=final)
            for frame in frames:
                if self._whole:
                    yield from dialect.read_whole(parse(frame))
                else:
                    yield from dialect.read(frame)
                if len(dialect.downloads) > self._downloads:
                    self._downloads = len(dialect.downloads)
                    yield FilesPending(tuple(download.name for download in dialect.downloads))
                if dialect.over:
                    break
        except (AttributeError, LookupError, TypeError) as error:
            raise ProviderError("The provider's reply is not in the format of its `kind`.") from error
        if final and not (dialect.complete or self._whole):
            raise ProviderError("The provider's reply was cut off before its end.", transient=True, in_doubt=True)
        if final:
            yield from dialect.finish()


def _with_text_joined(events: Iterator[Event]) -> Iterator[Event]:
    """Join neighbouring text events, since each later step costs about as much for a token as for a sentence."""
    pieces: list[str] = []
    failure = None
    try:
        for event in events:
            if isinstance(event, TextDelta):
                pieces.append(event.text)
                continue
            if pieces:
                yield TextDelta("".join(pieces))
                pieces.clear()
            yield event
    except ProviderError as error:
        failure = error  # what came before it is still shown
    if pieces:
        yield TextDelta("".join(pieces))
    if failure:
        raise failure


@dataclass(frozen=True)
class Backends:
    """Implements `Backend` for all providers: picks a provider's dialect, and does the I/O for that dialect."""

    client: httpx.AsyncClient
    parser: Parser

    def stream(self, prompt: Prompt, on_read: OnRead | None = None) -> AsyncGenerator[Event, None]:
        return demo_reply(prompt) if prompt.agent.provider.kind == "demo" else self._answer(prompt, on_read)

    async def _answer(self, prompt: Prompt, on_read: OnRead | None) -> AsyncGenerator[Event, None]:
        dialect = DIALECTS[prompt.agent.provider.kind](prompt)
        failure = None
        try:
            async with aclosing(self._post(dialect, on_read)) as events:
                async for event in events:
                    yield await self._with_picture(event) if isinstance(event, FileMade) else event
        except ProviderError as error:
            failure = error  # the files that were made before it are still worth having
        async with aclosing(self._download(dialect)) as files:
            async for file in files:
                yield file
        if failure:
            raise failure

    async def _post(self, dialect: Dialect, on_read: OnRead | None) -> AsyncGenerator[Event, None]:
        agent = dialect.prompt.agent
        provider = agent.provider
        body = _with_params(dialect.request(), agent.params)
        asks_for_a_stream = body.get("stream")
        request = self.client.stream(
            "POST",
            _address(provider, dialect.path),
            content=json.dumps(body, default=str).encode(),
            headers=_headers(provider, {"Content-Type": "application/json"}),
            timeout=httpx.Timeout(agent.idle_timeout, connect=_CONNECT_TIMEOUT),
        )
        del body  # otherwise the body would stay in memory for as long as the answer takes
        with _translated(provider, agent.idle_timeout):
            async with request as response:
                await _check_status(provider, response)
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

    async def _download(self, dialect: Dialect) -> AsyncGenerator[Event, None]:
        provider = dialect.prompt.agent.provider

        def get(path: str) -> AbstractAsyncContextManager[httpx.Response]:
            timeout = httpx.Timeout(downloads.SECONDS, connect=_CONNECT_TIMEOUT)
            return self.client.stream("GET", _address(provider, path), headers=_headers(provider), timeout=timeout)

        wanted = list(dict.fromkeys(dialect.downloads))
        for number, download in enumerate(wanted, 1):
            if number > MAX_DOWNLOADS:
                yield FileLost(download.name, f"only {MAX_DOWNLOADS} files are fetched for one answer")
            else:
                file = await downloads.fetch(get, download)
                yield await self._with_picture(file) if isinstance(file, FileMade) else file
            yield FilesPending(tuple(later.name for later in wanted[number:]))

    async def _with_picture(self, made: FileMade) -> FileMade:
        if is_picture(made.file.data):
            with suppress(Unreadable):  # members still get it
                return replace(made, picture=await read_picture(self.parser, made.file.name, made.file.data))
        return made

    async def models(self, provider: Provider) -> list[str]:
        path = DIALECTS[provider.kind].models_path if provider.kind in DIALECTS else ""
        if not path:
            return []
        with _translated(provider, _CONNECT_TIMEOUT):
            response = await self.client.get(_address(provider, path), headers=_headers(provider), timeout=10)
        await _check_status(provider, response)
        try:
            listing = response.json()
            if not isinstance(listing, list):
                listing = listing["data"] or []
            return [str(model["id"]) for model in listing]
        except (ValueError, LookupError, TypeError):
            raise ProviderError(f"{provider.name} did not answer with a list of models. Check its address.") from None

    async def window(self, provider: Provider, model: str) -> int | None:
        return (
            await windows.ask(self.client, provider, model, _headers(provider))
            if windows.looks_self_hosted(provider)
            else None
        )

    async def call(self, provider: Provider, path: str, **body: Any) -> Json:
        """Send a request other than a chat, such as one for embeddings or a transcript."""
        timeout = httpx.Timeout(_CALL_SECONDS, connect=_CONNECT_TIMEOUT)
        with _translated(provider, _CALL_SECONDS):
            address = _address(provider, path)
            response = await self.client.post(address, headers=_headers(provider), timeout=timeout, **body)
        await _check_status(provider, response)
        return json_object(response.text) or {}


def _address(provider: Provider, path: str) -> str:
    """Join a path to the provider's address. If that address has a query, the query goes after the whole path."""
    base, _, base_query = provider.base_url.partition("?")
    path, _, own_query = path.partition("?")
    query = "&".join(filter(None, (base_query, own_query)))
    return base.rstrip("/") + path + (f"?{query}" if query else "")


def _headers(provider: Provider, extra: dict[str, str] | None = None) -> httpx.Headers:
    headers = httpx.Headers(DIALECTS[provider.kind].headers(provider) | (extra or {}))
    headers.update(provider.headers)
    return headers


def _with_params(body: Json, params: Json) -> Json:
    """Lay the owner's `params` over a request. TOML has no null, so `false` removes a table or a list."""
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
        failure = http_failure(provider.name, response.status_code, text, response.headers)
        failure.in_doubt = response.status_code in _GATEWAY_GAVE_UP
        raise failure


@contextmanager
def _translated(provider: Provider, idle_timeout: float) -> Iterator[None]:
    # The libraries' own texts name hosts and ports, which members need not learn.
    try:
        yield
    except httpx.ReadTimeout as error:
        raise ProviderError(f"{provider.name} timed out: it sent nothing for {idle_timeout:g} seconds.") from error
    except (httpx.HTTPError, aiohttp.ClientError, OSError) as error:
        text = f"The connection to {provider.name} failed or was cut off."
        was_connected = not isinstance(error.__cause__ or error, _NEVER_CONNECTED)
        raise ProviderError(text, transient=True, in_doubt=was_connected) from error
