"""Fetches a site's pages for a crawl, one at a time and no faster than the site wishes."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING

import aiohttp
from multidict import CIMultiDictProxy
from yarl import URL

from bot.domain import clock
from bot.domain.errors import SourceFailure
from bot.domain.phrases import Phrase
from bot.parsing.files import MAX_BYTES
from bot.web import AGENT, AddressGuard, NotFetched, TooLarge, body_of

if TYPE_CHECKING:
    from protego import Protego

WAITS: tuple[float, ...] = (1, 2, 4, 8, 16)  # seconds before each new try, if a busy site names no time
LONGEST_WAIT = 300  # seconds for one address, in all

_LONGEST_PAUSE = 60  # seconds between two requests that robots.txt may ask for
_SLOWEST_PACE = 5  # seconds between two requests, to which a busy site slows the crawl
_LONGEST_ROBOTS = 500_000  # bytes
_MEDIA = ("image/", "audio/", "video/", "font/")


class Disallowed(NotFetched):
    """Signals that the site's robots.txt rules an address out."""


class Throttled(NotFetched):
    """Signals that the site goes on refusing requests as too many. `seconds` is the pause that it asks for."""

    def __init__(self, seconds: float) -> None:
        super().__init__(Phrase("the site asks for fewer requests"))
        self.seconds = seconds


@dataclass(frozen=True)
class Response:
    """Holds a site's answer. Only status 200 comes with a body."""

    url: URL
    status: int
    headers: CIMultiDictProxy[str]
    body: bytes
    is_html: bool

    @property
    def asks_to_wait(self) -> bool:
        return self.status == 429 or (self.status == 503 and "Retry-After" in self.headers)


class Visitor:
    """Makes a crawl's requests. It obeys robots.txt, and waits when the site says that it is busy."""

    def __init__(self, guard: AddressGuard, session: aiohttp.ClientSession, pause: float) -> None:
        self._guard = guard
        self._session = session
        self._pause = pause
        self._robots: dict[URL, Protego] = {}
        self._next_at = 0.0

    async def get(self, url: URL, headers: dict[str, str] | None = None, *, follows: bool = False) -> Response:
        """Fetch an address, and with `follows` its redirects too. Raises NotFetched or one of its kinds."""
        robots = await self._robots_of(url.origin())
        if not robots.can_fetch(str(url), AGENT):
            raise Disallowed(Phrase("its robots.txt does not allow it"))
        delay = robots.crawl_delay(AGENT) or 0
        if delay > _LONGEST_PAUSE:
            raise SourceFailure(
                Phrase("its robots.txt asks for more than {seconds} seconds between pages", {"seconds": _LONGEST_PAUSE})
            )
        self._pause = max(self._pause, delay)
        return await self._request_patiently(url, headers or {}, follows)

    async def sitemaps(self, url: URL) -> list[str]:
        """Return the sitemaps that the robots.txt of this address's site names."""
        return list((await self._robots_of(url.origin())).sitemaps)

    async def _robots_of(self, origin: URL) -> "Protego":
        from protego import Protego

        if origin not in self._robots:
            response = await self._request_patiently(origin / "robots.txt", {}, follows=True)
            if response.status >= 500:
                raise NotFetched(Phrase("its robots.txt answered with status {status}", {"status": response.status}))
            rules = response.body[:_LONGEST_ROBOTS].decode("utf-8-sig", "replace")
            self._robots[origin] = await asyncio.to_thread(Protego.parse, rules)
        return self._robots[origin]

    async def _request_patiently(self, url: URL, headers: dict[str, str], follows: bool) -> Response:
        waits, waited = iter(WAITS), 0.0
        while (response := await self._request(url, headers, follows)).asks_to_wait:
            asked, usual = _retry_after(response), next(waits, None)
            if usual is None or waited + asked > LONGEST_WAIT:
                raise Throttled(asked)
            if not waited:
                self._pause = max(self._pause, min(2 * self._pause, _SLOWEST_PACE))
            waited += asked or usual
            await asyncio.sleep(asked or usual)
        return response

    async def _request(self, url: URL, headers: dict[str, str], follows: bool) -> Response:
        await asyncio.sleep(self._next_at - time.monotonic())
        try:
            with self._guard.explained():
                async with self._session.get(url, headers=headers, allow_redirects=follows) as response:
                    body = await _body_of(response) if response.status == 200 else b""
                    is_html = "html" in response.content_type
                    return Response(response.url, response.status, response.headers, body, is_html)
        finally:
            self._next_at = time.monotonic() + self._pause


async def _body_of(response: aiohttp.ClientResponse) -> bytes:
    """Read a body, unless it is a download. That raises TooLarge, which is no sign that the site is failing."""
    if response.content_type.startswith(_MEDIA):
        return b""
    try:
        return await body_of(response, MAX_BYTES)
    except TimeoutError:
        if response.content_type.startswith("text/"):
            raise
        raise TooLarge(Phrase("the file takes too long to download")) from None


def _retry_after(response: Response) -> float:
    """Return the seconds for which a response asks to wait, or 0 if it does not say."""
    value = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0, float(value))
    with suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(value).timestamp() - clock.now())
    return 0
