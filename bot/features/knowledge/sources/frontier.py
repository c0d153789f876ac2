"""Holds the addresses that a crawl has yet to fetch, in the order in which it should fetch them."""

import heapq
from collections.abc import Callable, Iterable

from yarl import URL

from bot.features.knowledge.sources.versions import Rank, Versions

_SEEN_PER_PAGE = 20  # addresses that are remembered for each page that may be read


class Frontier:
    """Gives addresses breadth first, so that a site that is cut short keeps its main pages.

    Other versions of the manual come after the current one, and are left out where that has the same page.
    """

    def __init__(self, limit: int, is_excluded: Callable[[str], bool]) -> None:
        self.versions = Versions()
        self.left_out: list[URL] = []
        self.is_cut_short = False
        self._limit = limit
        self._is_excluded = is_excluded
        self._given = 0
        self._seen: set[URL] = set()
        self._waiting: list[tuple[Rank, bool, int, URL]] = []

    def add(self, urls: Iterable[URL], *, is_late: bool = False) -> None:
        """Queue the addresses that are new. Late ones wait for the others of their version, and so does Markdown."""
        for url in urls:
            if url in self._seen or self._is_excluded(str(url)):
                continue
            if len(self._seen) >= self._limit * _SEEN_PER_PAGE:
                self.is_cut_short = True
                return
            self._seen.add(url)
            place = self.versions.rank(url), is_late or url.suffix == ".md", len(self._seen)
            heapq.heappush(self._waiting, (*place, url))

    def pop(self) -> URL | None:
        """Return the next address, or None if none is left or the limit is reached."""
        while self._waiting:
            url = heapq.heappop(self._waiting)[-1]
            if self.versions.leaves_out(url):
                self.left_out.append(url)
            elif self._given < self._limit:
                self._given += 1
                return url
            else:
                self.is_cut_short = True
                self._waiting.clear()
        return None
