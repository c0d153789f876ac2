"""Asks a self-hosted server for the size of a model's context window. Some servers silently cut a longer request."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

import aiohttp
import httpx

from bot.domain.agents import Provider
from bot.domain.text import Json

_SECONDS = 2


def looks_self_hosted(provider: Provider) -> bool:
    """Tell whether the address looks like that of a server which the owner runs. Hosted ones are not asked."""
    address = urlsplit(provider.base_url)
    is_self_hosted = address.scheme == "http" or address.port is not None
    return provider.may_cut_requests and is_self_hosted and address.path.endswith("/v1")


async def ask(client: httpx.AsyncClient, provider: Provider, model: str, headers: httpx.Headers) -> int | None:
    """Return the window with which the model is loaded, or None if it is not loaded or the server does not say."""
    root = provider.base_url.partition("?")[0].removesuffix("/v1")

    async def read(path: str, window_in: Callable[[Json, str], int]) -> int | None:
        with suppress(httpx.HTTPError, aiohttp.ClientError, OSError, ValueError, LookupError, TypeError):
            async with asyncio.timeout(_SECONDS):
                response = await client.get(root + path, headers=headers)
            return int(window_in(response.raise_for_status().json(), model))
        return None

    found = await asyncio.gather(*(read(path, window_in) for path, window_in in _SERVERS.items()))
    return next(filter(None, found), None)


def _of_ollama(answer: Json, model: str) -> int:
    names = (model.lower(), f"{model}:latest".lower())
    return next((int(own["context_length"]) for own in answer["models"] if str(own["name"]).lower() in names), 0)


def _of_lm_studio(answer: Json, model: str) -> int:
    return next((int(own["loaded_context_length"]) for own in answer["data"] if own["id"] == model), 0)


def _of_llama_cpp(answer: Json, model: str) -> int:
    return int(answer["default_generation_settings"]["n_ctx"])


_SERVERS = {"/api/ps": _of_ollama, "/api/v0/models": _of_lm_studio, "/props": _of_llama_cpp}
