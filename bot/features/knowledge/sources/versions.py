"""Tells from their addresses which pages are versions of one page, and which of those is the current one."""

import re
from collections import Counter
from dataclasses import dataclass

from yarl import URL

from bot.features.knowledge.sources.addresses import page_path

_VERSION = re.compile(
    r"/(?P<name>v?\d{1,9}(?:\.(?:\d{1,9}|x))+|v\d{1,9}|stable|latest|current|next|nightly|dev|main|master)(?=/)"
)
_BEST_NAMES = ("stable", "latest", "current")
_ALSO_TOPICS = ("dev", "main", "master")  # `/dev/setup` is seldom a version of `/setup`
_ABOUT_RELEASES = re.compile(r"release|change|news|whats-?new|blog|migrat|upgrad|update|patch", re.IGNORECASE)
_ROOT_OF_MANUALS = re.compile(r"(?:/docs?)?(?:/[a-z]{2}(?:[-_][a-zA-Z]{2})?)?")

Rank = tuple[int, ...]


@dataclass(frozen=True)
class _Versioned:
    """Holds a page's path, split at the folder that names a version of the manual."""

    before: str
    name: str
    after: str

    @property
    def in_any_version(self) -> str:
        return f"{self.before}/*{self.after}"


class Versions:
    """Remembers which pages a crawl has read, so that it can leave out the same pages of other versions."""

    def __init__(self) -> None:
        self.left_out: Counter[str] = Counter()  # how many pages, by the address of their version's folder
        self._read: dict[str, Rank] = {}  # by path, with a star for the version
        self._own = ""

    def prefer(self, url: URL) -> None:
        """Take the version of the site's first page for the current one."""
        self._own = versioned.name if (versioned := _split(url)) else ""

    def rank(self, url: URL) -> Rank:
        """Return what sorts addresses from the best version: none, a name such as `stable`, the newest, or `next`."""
        versioned = _split(url)
        if versioned is None or versioned.name == self._own:
            return ()
        if versioned.name in _BEST_NAMES:
            return (0, _BEST_NAMES.index(versioned.name))
        numbers = [-int(number) for number in re.findall(r"\d+", versioned.name)]
        return (1, *numbers, 1) if numbers else (2,)

    def note_page(self, url: URL) -> None:
        path = versioned.in_any_version if (versioned := _split(url)) else page_path(url)
        self._read.setdefault(path + url.query_string, self.rank(url))

    def leaves_out(self, url: URL) -> bool:
        """Tell whether this page has been read in a better version, or as HTML if this is its Markdown."""
        versioned, rank = _split(url), self.rank(url)
        paths = [versioned.in_any_version if versioned else page_path(url)]
        if versioned and versioned.name not in _ALSO_TOPICS:
            paths.append(versioned.before + versioned.after)
        ranks = [self._read[key] for path in paths if (key := path + url.query_string) in self._read]
        if versioned and any(other < rank for other in ranks):
            self.left_out[str(url.with_path(f"{versioned.before}/{versioned.name}/"))] += 1
            return True
        return bool(ranks) and url.suffix == ".md"


def _split(url: URL) -> _Versioned | None:
    """Return None for a page of no version. `/releases/1.2/notes` and `/python/3.12/` are pages about one."""
    found = _VERSION.search(url.path)
    if found is None:
        return None
    before, after = url.path[: found.start()], page_path(url)[found.end() :]
    if _ABOUT_RELEASES.match(before.rpartition("/")[2]) or not (after or _ROOT_OF_MANUALS.fullmatch(before)):
        return None
    return _Versioned(before, found["name"], after)
