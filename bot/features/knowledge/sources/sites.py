"""Crawls a site, or reads the pages that its sitemap or its llms.txt lists."""

import asyncio
import hashlib
import time
from collections import deque
from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import aiohttp
from yarl import URL

from bot.domain.errors import SourceFailure
from bot.domain.knowledge import MAX_PAGES, Finding, KeptPage, Known, Page
from bot.features.knowledge.sources import walls
from bot.features.knowledge.sources.addresses import Scope, may_hold_text, normal
from bot.parsing.files import MAX_BYTES
from bot.parsing.parser import ChunkedPage, Parser, Unreadable
from bot.web import AGENT, AddressGuard, NotFetched, body_of

if TYPE_CHECKING:
    from protego import Protego

PAUSE = 0.2  # seconds between two requests, unless the site asks for more
_LONGEST_PAUSE = 60
_FAILURES_IN_A_ROW = 10
_LISTING = "listing"  # in place of a digest, since what a listing leads to is not followed further
_LOGIN = "it asks for a login"
_WALL = "it shows the same page as other addresses, as a login does"


async def read_site(parser: Parser, guard: AddressGuard, address: str, known: Known) -> AsyncGenerator[Finding, None]:
    start = normal(address)
    if start is None:
        raise SourceFailure("only valid http and https addresses can be fetched")
    async with guard.session() as session:
        crawl = _Crawl(parser, _Visitor(guard, session), Scope(start), known)
        while crawl.waiting:
            if finding := await crawl.advance():
                yield finding
        for finding in await crawl.settle():
            yield finding
    if closed := sorted(crawl.closed):
        others = f" and {len(closed) - 1:,} more" if closed[1:] else ""
        raise SourceFailure(f"a login or another stand-in has taken the place of {closed[0]}{others}")
    if crawl.is_cut_short:
        raise SourceFailure(f"it has more than {MAX_PAGES:,} pages, and only that many were read")


@dataclass(frozen=True)
class _Response:
    status: int
    headers: dict[str, str]
    body: bytes
    is_html: bool


class _Visitor:
    """Asks for one page at a time, as the site's robots.txt wishes."""

    def __init__(self, guard: AddressGuard, session: aiohttp.ClientSession) -> None:
        self._guard = guard
        self._session = session
        self._robots: dict[URL, Protego] = {}
        self._next_at = 0.0

    async def get(self, url: URL, headers: dict[str, str]) -> _Response:
        robots = await self._robots_of(url.origin())
        if not robots.can_fetch(str(url), AGENT):
            return _Response(403, {"why": "its robots.txt does not allow it"}, b"", is_html=False)
        pause = max(PAUSE, robots.crawl_delay(AGENT) or 0)
        if pause > _LONGEST_PAUSE:
            raise SourceFailure(f"its robots.txt asks for more than {_LONGEST_PAUSE} seconds between pages")
        await asyncio.sleep(self._next_at - time.monotonic())
        try:
            return await self._request(url, headers, follows=False)
        finally:
            self._next_at = time.monotonic() + pause

    async def _robots_of(self, origin: URL) -> "Protego":
        from protego import Protego

        if origin not in self._robots:
            response = await self._request(origin / "robots.txt", {}, follows=True)
            if response.status >= 500 or response.status == 429:
                raise NotFetched(f"its robots.txt answered with status {response.status}")
            rules = response.body[:500_000].decode("utf-8-sig", "replace")
            self._robots[origin] = await asyncio.to_thread(Protego.parse, rules)
        return self._robots[origin]

    async def _request(self, url: URL, headers: dict[str, str], *, follows: bool) -> _Response:
        with self._guard.explained():
            async with self._session.get(url, headers=headers, allow_redirects=follows) as response:
                wanted = {name: response.headers.get(name, "") for name in ("ETag", "Last-Modified", "Location")}
                body = await body_of(response, MAX_BYTES) if response.status == 200 else b""
                return _Response(response.status, wanted, body, "html" in response.content_type)


class _Crawl:
    """Crawls one site breadth first, so that a site that is cut short keeps its main pages."""

    def __init__(self, parser: Parser, visitor: _Visitor, scope: Scope, known: Known) -> None:
        self.waiting = deque([(scope.start, True)])  # each with whether its links are followed
        self.is_cut_short = False
        self.closed: set[str] = set()  # the known pages in whose place the site shows a login or the like
        self._parser = parser
        self._visitor = visitor
        self._scope = scope
        self._known = known
        self._seen = {scope.start}
        self._digests: set[str] = set()
        self._failures = 0
        self._has_begun = False
        self._first_key = ""  # where the start's redirects end
        self._held: dict[str, walls.PageChange] = {}
        self._logins: set[str] = set()
        self._moves: dict[str, str] = {}  # the start's redirects, and those that are for good

    async def advance(self) -> Finding | None:
        url, follows = self.waiting.popleft()
        stored = self._known.get(str(url))
        try:
            finding = await self._visit(url, follows)
            self._failures = 0
        except (NotFetched, Unreadable) as reason:
            self._failures += isinstance(reason, NotFetched)
            if not self._has_begun or self._failures >= _FAILURES_IN_A_ROW:
                raise SourceFailure(str(reason)) from None
            finding = self._unread(url, str(reason))
        page = finding if isinstance(finding, Page) else stored
        if finding and page:
            self._has_begun = True
            self._first_key = self._first_key or str(url)
            self._follow(page.links, follows=not page.version.startswith(_LISTING))
        return None if str(url) in self._held else finding

    async def settle(self) -> list[Finding]:
        """Return the changes that were held back, once the crawl is over. Those that prove to be a wall are undone."""
        changed = [change.page for change in self._held.values()]
        visited = set(map(str, self._seen))
        unlinked = {key for page in changed for key in walls.worth_a_look(page, self._known, visited)}
        glimpses = [page for key in sorted(unlinked) if (page := await self._glimpse(key))]
        fingerprints = {page.fingerprint for page in changed}
        alike = [page for page in glimpses if page.fingerprint in fingerprints]
        walled = walls.walled([*changed, *alike], self._known, self._first_key)
        sent_to_a_login = {key for key in self._moves if self._was_a_page(URL(key)) and self._ends_at_a_login(key)}
        self.closed |= walled | sent_to_a_login
        return [
            *(change.page for key, change in self._held.items() if key not in walled and not change.is_duplicate),
            *(self._unread(URL(key), _WALL) for key in walled),
            *(self._unread(URL(key), _LOGIN) for key in sent_to_a_login),
        ]

    async def _glimpse(self, key: str) -> Page | None:
        """Fetch a page that is no longer linked to, only to compare its wording. Any failure gives None."""
        with suppress(NotFetched, Unreadable):
            response = await self._visitor.get(URL(key), {})
            if response.status == 200:
                return Page(key, "", fingerprint=(await self._cut(URL(key), response)).fingerprint)
        return None

    def _ends_at_a_login(self, key: str) -> bool:
        for _ in range(_FAILURES_IN_A_ROW):  # redirects may go round in a circle
            key = self._moves.get(key, key)
        return key in self._logins

    def _login(self, url: URL, cut: ChunkedPage) -> KeptPage:
        """Leave a login page unread. It fails the sync only at the start, or where a page of another title was."""
        if not self._has_begun:
            raise NotFetched(_LOGIN)
        self._logins.add(str(url))
        if self._was_a_page(url) and self._known[str(url)].title != cut.title:
            self.closed.add(str(url))
        return self._unread(url, _LOGIN)

    def _unread(self, url: URL, reason: str) -> KeptPage:
        """What is no sure sign that a page is gone leaves it as it is."""
        if not self._was_a_page(url):
            return KeptPage(str(url), reason)
        is_listing = self._known[str(url)].version.startswith(_LISTING)
        return KeptPage(str(url), f"{reason}, so it stays as it was last read", f"{_LISTING}\n\n" if is_listing else "")

    def _was_a_page(self, url: URL) -> bool:
        stored = self._known.get(str(url))
        return bool(stored and (stored.announced or stored.links))

    async def _visit(self, url: URL, follows: bool) -> Finding | None:
        """None if there is no page at this address."""
        key = str(url)
        stored = self._known.get(key)
        digest, etag, modified = stored.version.split("\n") if stored and stored.version else ("", "", "")
        conditions = {"If-None-Match": etag, "If-Modified-Since": modified}
        response = await self._visitor.get(url, {name: value for name, value in conditions.items() if value})
        if response.headers.get("Location") and 300 <= response.status < 400:
            return self._redirect(url, response, follows)
        if response.status == 429:
            raise SourceFailure("the site asks for fewer requests")
        if response.status not in (200, 304):
            reason = response.headers.get("why") or f"the site answered with status {response.status}"
            if response.status >= 500 or response.status == 408 or not self._has_begun:
                raise NotFetched(reason)
            if "why" in response.headers:
                return Page(key, "", problem=reason)
            # A closed part of a site is no failure, which would end the crawl before its open parts.
            return None if response.status in (404, 410) else self._unread(url, reason)
        new_digest = hashlib.sha256(response.body).hexdigest() if response.status == 200 else digest
        is_duplicate = new_digest in self._digests  # the same page under another address
        self._digests.add(new_digest)
        if stored and digest.endswith(new_digest):
            return None if is_duplicate else KeptPage(key)
        cut = await self._cut(url, response)
        if cut.is_login:
            return self._login(url, cut)
        page = self._page(url, response, cut, new_digest, follows)
        if self._was_a_page(url) and walls.may_be_a_wall(page, self._known):
            self._held[key] = walls.PageChange(page, is_duplicate)
        return None if is_duplicate else page

    async def _cut(self, url: URL, response: _Response) -> ChunkedPage:
        name = url.name or url.host or ""
        return await self._parser.cut(response.body, name, url=str(url), kind="html" if response.is_html else "file")

    def _page(self, url: URL, response: _Response, cut: ChunkedPage, digest: str, follows: bool) -> Page:
        is_listing = cut.is_listing or url.name == "llms.txt"
        links = [link for link in map(normal, cut.links if follows or cut.is_listing else ()) if link]
        inside = [link for link in links if self._scope.holds(link) and may_hold_text(link)]
        version = [
            _LISTING + digest if is_listing else digest,
            response.headers["ETag"],
            response.headers["Last-Modified"],
        ]
        page = Page(
            str(url), "\n".join(version), cut.title, str(url), cut.chunks, cut.problem, fingerprint=cut.fingerprint
        )
        if not is_listing:  # a query leads to calendars and search results, of which there is no end
            return replace(page, links=tuple(str(link) for link in inside if not link.query_string))
        outside = len(links) - len(inside)
        problem = f"{outside:,} of the pages that it lists are not under its address" if outside else ""
        return replace(page, links=tuple(map(str, inside)), problem=problem)

    def _redirect(self, url: URL, response: _Response, follows: bool) -> Finding | None:
        try:
            target = normal(str(url.join(URL(response.headers["Location"]))))
        except ValueError:
            target = None
        if target and self._scope.holds(target) and (self._has_begun or len(self._seen) < _FAILURES_IN_A_ROW):
            if not self._has_begun and target in self._seen:
                raise NotFetched("the page redirects too many times")
            self._follow([str(target)], follows=follows)
            has_moved = response.status in (301, 308) or not self._was_a_page(url)
            if has_moved or not self._has_begun:
                self._moves[str(url)] = str(target)
            return None if has_moved else self._unread(url, f"it leads to {target} for now")  # such as a login
        reason = f"it leads to {target or 'no address'}, which is not under it"
        if not self._has_begun:
            raise NotFetched(reason)
        return self._unread(url, reason)

    def _follow(self, links: Iterable[str], *, follows: bool) -> None:
        for url in map(URL, links):
            if url not in self._seen:
                if len(self._seen) >= MAX_PAGES:
                    self.is_cut_short = True
                    return
                self._seen.add(url)
                self.waiting.append((url, follows))
