"""Sends requests to every provider over one shared HTTP client, and turns the responses into events."""

from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager, aclosing, suppress
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

import httpx

from bot.backends import downloads, windows
from bot.backends.a2a.client import A2AClient
from bot.backends.a2a.dialect import A2A
from bot.backends.demo import demo_reply
from bot.backends.dialect import Dialect, address_of
from bot.backends.exchange import CONNECT_TIMEOUT, check_status, headers_for, post, translated
from bot.domain.agents import Provider
from bot.domain.errors import ProviderError
from bot.domain.kinds import Kind
from bot.domain.phrases import Phrase
from bot.domain.prompts import (
    Event,
    FileLost,
    FileMade,
    FilesPending,
    OnRead,
    Prompt,
)
from bot.domain.text import Json, json_object
from bot.parsing.files import is_picture, read_picture
from bot.parsing.parser import Parser, Unreadable

# Each is imported on first use, since most bots speak only one.
DIALECTS: dict[Kind, str] = {
    "holoworld": "bot.backends.holoworld:Holoworld",
    "assistive": "bot.backends.assistive:Assistive",
    "openai": "bot.backends.openai_chat:OpenAIChat",
    "openai-responses": "bot.backends.openai_responses:OpenAIResponses",
    "anthropic": "bot.backends.anthropic:Anthropic",
    "ag-ui": "bot.backends.ag_ui.dialect:AgUi",
    "a2a": "bot.backends.a2a.dialect:A2A",
}
MAX_DOWNLOADS = 30  # for one response
_CALL_SECONDS = 120


def dialect_for(kind: Kind) -> type[Dialect]:
    dialect: type[Dialect] = resolve_name(DIALECTS[kind])
    return dialect


class Backends:
    """Implements `Backend` for all providers: picks a provider's dialect, and does the I/O for that dialect."""

    def __init__(self, client: httpx.AsyncClient, parser: Parser) -> None:
        self.client = client
        self.parser = parser
        self._a2a = A2AClient(client)

    def stream(self, prompt: Prompt, on_read: OnRead | None = None) -> AsyncGenerator[Event, None]:
        return demo_reply(prompt) if prompt.agent.provider.kind == "demo" else self._answer(prompt, on_read)

    async def _answer(self, prompt: Prompt, on_read: OnRead | None) -> AsyncGenerator[Event, None]:
        dialect = dialect_for(prompt.agent.provider.kind)(prompt)
        events = self._a2a.ask(dialect, on_read) if isinstance(dialect, A2A) else post(self.client, dialect, on_read)
        failure = None
        try:
            async with aclosing(events):
                async for event in events:
                    yield await self._with_picture(event) if isinstance(event, FileMade) else event
        except ProviderError as error:
            failure = error  # the files that were made before it are still worth having
        async with aclosing(self._download(dialect)) as files:
            async for file in files:
                yield file
        if failure:
            raise failure

    async def _download(self, dialect: Dialect) -> AsyncGenerator[Event, None]:
        provider = dialect.prompt.agent.provider

        def get(path: str) -> AbstractAsyncContextManager[httpx.Response]:
            timeout = httpx.Timeout(downloads.SECONDS, connect=CONNECT_TIMEOUT)
            return self.client.stream("GET", address_of(provider, path), headers=_headers(provider), timeout=timeout)

        wanted = list(dict.fromkeys(dialect.downloads))
        for number, download in enumerate(wanted, 1):
            if number > MAX_DOWNLOADS:
                yield FileLost(
                    download.name, Phrase("only {limit} files are fetched for one answer", {"limit": MAX_DOWNLOADS})
                )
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
        path = dialect_for(provider.kind).models_path if provider.kind in DIALECTS else ""
        if not path:
            return []
        with translated(provider, CONNECT_TIMEOUT):
            response = await self.client.get(address_of(provider, path), headers=_headers(provider), timeout=10)
        await check_status(provider, response)
        try:
            listing = response.json()
            if not isinstance(listing, list):
                listing = listing["data"] or []
            return [str(model["id"]) for model in listing]
        except (ValueError, LookupError, TypeError):
            raise ProviderError(
                Phrase(
                    "{provider} did not answer with a list of models. Check its address.", {"provider": provider.name}
                )
            ) from None

    async def window(self, provider: Provider, model: str) -> int | None:
        return (
            await windows.ask(self.client, provider, model, _headers(provider))
            if windows.looks_self_hosted(provider)
            else None
        )

    async def call(self, provider: Provider, path: str, **body: Any) -> Json:
        """Send a request other than a chat, such as one for embeddings or a transcript."""
        timeout = httpx.Timeout(_CALL_SECONDS, connect=CONNECT_TIMEOUT)
        with translated(provider, _CALL_SECONDS):
            address = address_of(provider, path)
            response = await self.client.post(address, headers=_headers(provider), timeout=timeout, **body)
        await check_status(provider, response)
        return json_object(response.text) or {}


def _headers(provider: Provider) -> httpx.Headers:
    return headers_for(provider, dialect_for(provider.kind).headers(provider))
