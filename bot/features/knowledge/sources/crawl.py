"""Decides for each address of a crawl whether it holds a new page, the stored one, another's copy, or none any more."""

from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from yarl import URL

from bot.domain.errors import CrawlStopped, PhrasedError
from bot.domain.knowledge import OUTDATED, Finding, GonePage, KeptPage, Known, Page, Visit
from bot.domain.phrases import Phrase, together
from bot.features.knowledge.sources import walls
from bot.features.knowledge.sources.addresses import Scope, is_above, is_llms_list, may_hold_text, normal
from bot.features.knowledge.sources.frontier import Frontier
from bot.features.knowledge.sources.site_pages import Stamp, page_of, robots_header
from bot.features.knowledge.sources.site_roots import find_root
from bot.features.knowledge.sources.visitor import Disallowed, Response, Throttled, Visitor
from bot.parsing.parser import ChunkedPage, Parser, Unreadable
from bot.web import NotFetched, TooLarge

_FAILURES_IN_A_ROW = 10
_MOST_HOPS = 10  # redirects and canonical addresses, one after the other
_LOGIN = Phrase("it asks for a login")
_OUTSIDE = Phrase("it leads to {address}, which is not under it")
_GOES_ON = Phrase("{why}. The next sync goes on where this one stopped")
_STAYS = Phrase("{why}, so it stays as it was last read")
_WALL = Phrase("it shows the same page as other addresses, as a login does")


def _stopped(reason: PhrasedError, *, goes_on: bool = False) -> CrawlStopped:
    phrase = _GOES_ON.with_values(why=reason.phrase) if goes_on else reason.phrase
    return CrawlStopped(phrase, seconds=reason.seconds if isinstance(reason, Throttled) else 0)


class _Refused(NotFetched):
    """Signals that one address is closed to the crawler, while the site itself works."""


class Crawl:
    """Visits addresses, queues their links in the frontier, and puts what it learns into `findings`.

    A stored page is given up only on a sure sign. Changes that a login could have caused wait for `settle`.
    """

    def __init__(self, parser: Parser, visitor: Visitor, frontier: Frontier, start: URL, known: Known) -> None:
        self.findings: deque[Finding] = deque()
        self.closed: set[str] = set()  # the known pages in whose place the site shows a login or the like
        self._parser = parser
        self._visitor = visitor
        self._frontier = frontier
        self._start = start
        self._known = known
        self._scope = Scope(start).widened_to(URL(key) for key in known if self._was_a_page(key))
        self._first_key = ""  # where the start's redirects end, once that page has been read
        self._follows_pages = True  # as it does unless it began at a listing
        self._failures = 0
        self._ends: dict[str, str] = {}  # each visited address, with the one that it leads to in the end
        self._indexed: set[str] = set()  # the addresses that have passages
        self._unread: dict[str, Phrase] = {}  # and those that could not be read, with the reason
        self._digests: dict[str, str] = {}  # the first address with each body
        self._held: dict[str, walls.PageChange] = {}
        self._replaced: set[str] = set()  # known pages that another address now stands for

    async def begin(self) -> None:
        """Read the first page. Raises CrawlStopped if there is none."""
        await self.reach(self._start)
        self._frontier.add([self._start])
        if self._follows_pages:
            sitemaps = filter(None, map(normal, await self._visitor.sitemaps(URL(self._first_key))))
            self._frontier.add(filter(self._scope.holds, sitemaps), is_late=True)

    async def reach(self, url: URL, hops: int = 0) -> str:
        """Visit an address unless that is done, and return the one that it leads to. Raises CrawlStopped."""
        key = str(url)
        if key in self._ends:
            return self._ends[key]
        self._ends[key] = key
        try:
            await self._visit(url, hops)
        except (NotFetched, Unreadable) as reason:
            if not self._first_key:
                raise _stopped(reason) from None
            if isinstance(reason, Disallowed):
                self.findings.append(Page(key, "", problem=reason.phrase))
            else:
                self._leave_unread(key, reason.phrase)
            if not isinstance(reason, Disallowed | _Refused | TooLarge | Unreadable):
                self._count_failure(key, reason)
                return key
        self._failures = 0
        if key not in self._held:
            self.findings.append(Visit(key, self._ends[key]))
        return self._ends[key]

    def pass_over(self, url: URL, end: str) -> None:
        """Go on from an address as it was last found, without asking for it."""
        self._frontier.add([URL(end)])
        self._carry_on_from_stored(str(url))

    def keep_unasked(self, urls: Iterable[URL]) -> None:
        self.findings += (KeptPage(key) for key in map(str, urls) if key in self._known)

    def unreached_pages(self) -> list[URL]:
        reached = {*self._ends, *map(str, self._frontier.left_out)}
        return [URL(key) for key in self._known if self._was_a_page(key) and key not in reached]

    async def settle(self, *, may_ask: bool) -> None:
        """Give out the changes that were held back, once the crawl is over, unless they prove to be a wall."""
        changed = [change.page for change in self._held.values()]
        unlinked = {key for page in changed for key in walls.worth_a_look(page, self._known, self._ends)}
        glimpses = [page for key in sorted(unlinked) if may_ask and (page := await self._glimpse(key))]
        fingerprints = {page.fingerprint for page in changed}
        alike = [page for page in glimpses if page.fingerprint in fingerprints]
        walled = walls.walled([*changed, *alike], self._known, self._first_key)
        self.closed |= walled
        for key, change in self._held.items():
            if key not in walled and not change.is_duplicate:
                self.findings += [change.page, Visit(key, key)]
        for key in walled:
            self._leave_unread(key, _WALL)
        if not self.closed:
            left_out = set(map(str, self._frontier.left_out)) - self._ends.keys()
            self.findings += map(GonePage, (self._replaced | left_out) & self._known.keys())

    async def _visit(self, url: URL, hops: int) -> None:
        key = str(url)
        before = self._stamp(key)
        response = replace(await self._visitor.get(url, before.conditions), url=url)
        if response.headers.get("Location") and 300 <= response.status < 400:
            return await self._move(url, response.headers["Location"], hops, is_for_good=response.status in (301, 308))
        if response.status in (404, 410) and self._first_key:
            return self.findings.extend([GonePage(key)] if key in self._known else [])
        if response.status != 200 and not (response.status == 304 and before.conditions):
            is_failure = response.status >= 500 or response.status == 408
            why = Phrase("the site answered with status {status}", {"status": response.status})
            raise NotFetched(why) if is_failure else _Refused(why)
        stamp = Stamp.of(response) if response.status == 200 else before
        if stamp.digest == before.digest and not before.is_outdated:
            return self._keep(key)
        cut = await self._cut(response)
        if cut.redirect:
            return await self._move(url, cut.redirect, hops, is_for_good=True)
        if cut.is_login:
            if self._was_a_page(key) and self._known[key].title != cut.title:
                self.closed.add(key)
            raise _Refused(_LOGIN)
        return await self._take(response, cut, stamp, hops)

    def _keep(self, key: str) -> None:
        """Keep a page that has not changed, unless another address has the same bytes."""
        if not self._first_key:
            self._note_first(key, self._stamp(key).is_listing)
        if self._digests.get(self._stamp(key).digest, key) == key:
            self.findings.append(KeptPage(key))
            self._carry_on_from_stored(key)
        else:
            self._replaced.add(key)

    async def _take(self, response: Response, cut: ChunkedPage, stamp: Stamp, hops: int) -> None:
        """Take a page that is new or has changed, unless it belongs under another address."""
        url, key = response.url, str(response.url)
        page = await self._page(response, cut, stamp)
        self._frontier.add(map(URL, page.links))
        canonical = normal(cut.canonical)
        # Some sites name their front page as the canonical one of every page.
        if canonical and self._scope.holds(canonical) and not is_above(canonical, url) and hops < _MOST_HOPS:
            end = await self.reach(canonical, hops + 1) if canonical != url else key
            if end != key and end in self._indexed:
                self._ends[key] = end
                return self._replaced.add(key)
            if end != key:  # it stands in until that page can be read
                page = replace(page, version=OUTDATED + page.version)
        is_duplicate = self._digests.setdefault(stamp.digest, key) != key
        has_changed = self._was_a_page(key) and stamp.digest != self._stamp(key).digest
        if has_changed and walls.may_be_a_wall(page, self._known):
            self._held[key] = walls.PageChange(page, is_duplicate)
        elif not is_duplicate:
            self.findings.append(page)
        if is_duplicate:
            self._ends[key] = self._digests[stamp.digest]
            self._replaced.add(key)
        elif page.chunks:
            self._note_indexed(key)
        return None

    async def _page(self, response: Response, cut: ChunkedPage, stamp: Stamp) -> Page:
        """Make a page of a response. The first one also settles how far the crawl reaches."""
        is_listing = cut.is_listing or is_llms_list(response.url)
        advice = None
        if not self._first_key:
            if not is_listing:
                links = [link for link in map(normal, cut.links) if link and may_hold_text(link)]
                self._scope, advice = await find_root(self._visitor, self._scope, response.url, links)
            self._note_first(str(response.url), is_listing)
        # What a site lists for models, it often hides from search engines.
        header = "" if is_llms_list(URL(self._first_key)) else robots_header(response)
        page = page_of(response, cut, stamp, self._scope, wishes=f"{cut.wishes},{header}")
        page = replace(page, problem=together(page.problem, advice))
        return page if is_listing or self._follows_pages else replace(page, links=())

    async def _move(self, url: URL, location: str, hops: int, *, is_for_good: bool) -> None:
        """Follow a redirect. A page that was here goes only if it has moved for good, to an address that answers."""
        key, target = str(url), None
        with suppress(ValueError):
            target = normal(str(url.join(URL(location))))
        if target is None or not self._scope.holds(target):
            raise _Refused(_OUTSIDE.with_values(address=str(target)) if target else Phrase("it leads to no address"))
        if hops >= _MOST_HOPS or target == url or (not self._first_key and str(target) in self._ends):
            raise _Refused(Phrase("the page redirects too many times"))
        end = self._ends[key] = await self.reach(target, hops + 1)
        if self._was_a_page(key) and self._unread.get(end) == _LOGIN and is_for_good:
            self.closed.add(key)
            raise _Refused(_LOGIN)
        if self._was_a_page(key) and (end in self._unread or not is_for_good):
            raise _Refused(Phrase("it leads to {address} for now", {"address": str(target)}))  # such as a login
        self._replaced.add(key)

    async def _glimpse(self, key: str) -> Page | None:
        """Fetch a page that is no longer linked to, only to compare its wording. Any failure gives None."""
        with suppress(NotFetched, Unreadable):
            response = await self._visitor.get(URL(key))
            if response.status == 200:
                return Page(key, "", fingerprint=(await self._cut(response)).fingerprint)
        return None

    async def _cut(self, response: Response) -> ChunkedPage:
        url, name = str(response.url), response.url.name or response.url.host or ""
        return await self._parser.cut(response.body, name, url=url, kind="html" if response.is_html else "file")

    def _count_failure(self, key: str, reason: PhrasedError) -> None:
        """Stop the crawl if the site seems to be down or busy. An address that always fails must not stop it again."""
        why = reason.phrase
        if not (key in self._known and self._known[key].problem in (why, _STAYS.with_values(why=why))):
            self._failures += 1
            if isinstance(reason, Throttled) or self._failures >= _FAILURES_IN_A_ROW:
                raise _stopped(reason, goes_on=True)

    def _leave_unread(self, key: str, reason: Phrase) -> None:
        self._unread[key] = reason
        problem = _STAYS.with_values(why=reason) if self._was_a_page(key) else reason
        self.findings.append(KeptPage(key, problem, str(Stamp(is_listing=self._stamp(key).is_listing))))
        self._carry_on_from_stored(key)

    def _carry_on_from_stored(self, key: str) -> None:
        if stored := self._known.get(key):
            self._frontier.add(map(URL, stored.links))
            self._digests.setdefault(self._stamp(key).digest, key)
            if stored.announced:
                self._note_indexed(key)

    def _note_first(self, key: str, is_listing: bool) -> None:
        self._first_key = key
        self._follows_pages = not is_listing
        self._frontier.versions.prefer(URL(key))

    def _note_indexed(self, key: str) -> None:
        self._indexed.add(key)
        self._frontier.versions.note_page(URL(key))

    def _stamp(self, key: str) -> Stamp:
        return Stamp.parse(self._known[key].version) if key in self._known else Stamp()

    def _was_a_page(self, key: str) -> bool:
        stored = self._known.get(key)
        return bool(stored and (stored.announced or stored.links))
