"""Crawls a site, or reads the pages that its sitemap or its llms.txt lists."""

from collections import deque
from collections.abc import AsyncGenerator, Callable, Mapping

from yarl import URL

from bot.domain.errors import CrawlStopped, SourceFailure
from bot.domain.knowledge import MAX_PAGES, Finding, KeptPage, Known
from bot.domain.phrases import Phrase, plural
from bot.features.knowledge.sources.addresses import normal
from bot.features.knowledge.sources.crawl import Crawl
from bot.features.knowledge.sources.frontier import Frontier
from bot.features.knowledge.sources.visitor import Visitor
from bot.parsing.parser import Parser
from bot.web import AddressGuard

PAUSE = 0.25  # seconds between two requests, unless the site asks for more


async def read_site(
    parser: Parser,
    guard: AddressGuard,
    address: str,
    known: Known,
    visited: Mapping[str, str],
    is_excluded: Callable[[str], bool],
) -> AsyncGenerator[Finding, None]:
    """Yield what a crawl finds. Raises SourceFailure, or CrawlStopped if a later crawl can go on from here.

    `visited` has the addresses that an unfinished crawl has dealt with, each with the address that it led to.
    No link is followed to an address that `is_excluded`.
    """
    start = normal(address)
    if start is None:
        raise SourceFailure(Phrase("only valid http and https addresses can be fetched"))
    frontier = Frontier(MAX_PAGES, is_excluded)
    stop = None
    async with guard.session() as session:
        crawl = Crawl(parser, Visitor(guard, session, PAUSE), frontier, start, known)
        try:
            async for _ in _steps(crawl, frontier, visited):
                while crawl.findings:
                    yield crawl.findings.popleft()
        except CrawlStopped as error:
            stop = error
        await crawl.settle(may_ask=stop is None)
    for finding in [*crawl.findings, *_notes_on_versions(frontier)]:
        yield finding
    if closed := sorted(crawl.closed):
        raise SourceFailure(_replaced_by_a_login(closed))
    if stop:
        raise stop
    if frontier.is_cut_short:
        raise SourceFailure(
            Phrase("it has more than {limit} pages, and only that many were read", {"limit": MAX_PAGES})
        )


async def _steps(crawl: Crawl, frontier: Frontier, visited: Mapping[str, str]) -> AsyncGenerator[None, None]:
    """Visit one address at each step. Those that an unfinished crawl has dealt with come last, if the site allows."""
    await crawl.begin()
    passed: deque[URL] = deque()
    while True:
        yield
        if url := frontier.pop():
            if str(url) in visited:
                crawl.pass_over(url, visited[str(url)])
                passed.append(url)
            else:
                await crawl.reach(url)
        elif passed:
            try:
                await crawl.reach(passed[0])
                passed.popleft()
            except CrawlStopped:
                crawl.keep_unasked(passed)
                passed.clear()
        else:
            break
    if frontier.is_cut_short:  # so a page that was not reached may still be there
        for url in crawl.unreached_pages():
            await crawl.reach(url)
            yield


def _replaced_by_a_login(addresses: list[str]) -> Phrase:
    first, *others = addresses
    if not others:
        return Phrase("a login or another stand-in has taken the place of {address}", {"address": first})
    return plural(
        "a login or another stand-in has taken the place of {address} and {count} more",
        "a login or another stand-in has taken the place of {address} and {count} more",
        len(others),
        {"address": first},
    )


def _notes_on_versions(frontier: Frontier) -> list[KeptPage]:
    return [
        KeptPage(
            f"{folder}*",
            plural(
                "{count} of its pages is left out, since the current version has it too",
                "{count} of its pages are left out, since the current version has them too",
                count,
            ),
        )
        for folder, count in frontier.versions.left_out.items()
    ]
