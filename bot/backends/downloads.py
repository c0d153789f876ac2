"""Downloads the files that a model has made and that its provider keeps at the provider's own address."""

import asyncio
import mimetypes
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

import aiohttp
import httpx

from bot.backends.files import Download
from bot.domain.calls import MAX_FILE_BYTES, File
from bot.domain.errors import PhrasedError
from bot.domain.phrases import Phrase
from bot.domain.prompts import FileLost, FileMade
from bot.domain.text import as_text, json_object

SECONDS = 60  # for one file
Get = Callable[[str], AbstractAsyncContextManager[httpx.Response]]


class _Unavailable(PhrasedError):
    """Signals that a file could not be downloaded. If `transient` is set, another try may succeed."""

    def __init__(self, reason: Phrase, *, transient: bool = False) -> None:
        super().__init__(reason)
        self.transient = transient


async def fetch(get: Get, download: Download) -> FileMade | FileLost:
    name = download.name
    try:
        async with asyncio.timeout(SECONDS):
            if download.about_path:
                name = await _real_name(get, download)
            data = await _read_with_retries(get, download.content_path)
    except TimeoutError:
        return FileLost(name, Phrase("fetching it took more than {seconds} seconds", {"seconds": SECONDS}))
    except _Unavailable as reason:
        return FileLost(name, reason.phrase)
    return FileMade(download.key, File(name, mimetypes.guess_type(name)[0] or "application/octet-stream", data))


async def _real_name(get: Get, download: Download) -> str:
    try:
        about = json_object((await _read_with_retries(get, download.about_path)).decode(errors="replace"))
    except _Unavailable:
        return download.name  # the bytes are worth having without it
    return as_text((about or {}).get("filename")) or download.name


async def _read_with_retries(get: Get, path: str) -> bytes:
    for delay in (0.5, 2):
        try:
            return await _read(get, path)
        except _Unavailable as failure:
            if not failure.transient:
                raise
        await asyncio.sleep(delay)
    return await _read(get, path)


async def _read(get: Get, path: str) -> bytes:
    data = bytearray()
    try:
        async with get(path) as response:
            status = response.status_code
            if not response.is_success:
                transient = status in (408, 409, 429) or status >= 500
                raise _Unavailable(
                    Phrase("the provider would not hand it over (HTTP {status})", {"status": status}),
                    transient=transient,
                )
            async for piece in response.aiter_bytes():
                data += piece
                if len(data) > MAX_FILE_BYTES:
                    raise _Unavailable(Phrase("it is larger than {size} MB", {"size": MAX_FILE_BYTES // 10**6}))
    except (httpx.HTTPError, aiohttp.ClientError, OSError):
        raise _Unavailable(Phrase("the connection to the provider failed"), transient=True) from None
    return bytes(data)
