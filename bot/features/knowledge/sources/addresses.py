"""Judges web addresses: which are under another, which name the same page, and which are worth fetching."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from yarl import URL

_NO_TEXT = re.compile(
    r"\.(?:png|jpe?g|gif|webp|avif|svg|ico|css|m?js|map|woff2?|ttf|mp[34]|mov|webm|ogg|wav"
    r"|zip|7z|rar|tar|tgz|tar\.\w+|whl|jar|exe|msi|dmg|apk|deb|rpm|appimage|iso|epub)\Z",
    re.IGNORECASE,
)
# Sphinx's indexes and copies of the source, and a wiki's pages about its pages, its files and its users.
_NO_CONTENT = re.compile(
    r"/(?:genindex[\w-]*|py-modindex)(?:\.html|/)\Z|/_(?:sources|modules)/|/(?:atom|rss|feed)\.xml\Z"
    r"|[/=](?:Special|User|File|Template|MediaWiki|Talk|\w+_talk):"
)
_A_FILE = re.compile(r"\.(?:html?|php|aspx?|xml|gz|txt|md|pdf)\Z", re.IGNORECASE)
_SPELLING = re.compile(r"(?:/index)?\.(?:html?|md)\Z|/\Z")
_LLMS_LIST = re.compile(r"/llms\.txt\Z|/_llms/")


def normal(address: str) -> URL | None:
    """Return an address in the form in which the crawler compares it, or None if it is no web address."""
    try:
        url = URL(address).with_fragment(None)
    except ValueError:
        return None
    return (
        url.with_path(url.raw_path, encoded=True, keep_query=True)
        if url.scheme in ("http", "https") and url.host
        else None
    )


@dataclass(frozen=True)
class Scope:
    """Stands for a folder of a site, over http or https, and with or without www."""

    start: URL

    @property
    def folder(self) -> str:
        """The folder's path, which ends in a slash."""
        path = self.start.path
        return (posixpath.dirname(path) if _A_FILE.search(path) else path).rstrip("/") + "/"

    def holds(self, url: URL) -> bool:
        # A server may decode and shorten the path once more.
        path = posixpath.normpath(unquote(url.path).replace("\\", "/"))
        return _site(url) == _site(self.start) and f"{path}/".startswith(self.folder)

    def wider(self) -> Iterator["Scope"]:
        """Yield the folders around this one, from the nearest to the whole site."""
        names = self.folder.split("/")[:-1]
        for depth in range(len(names) - 1, 0, -1):
            yield Scope(self.start.with_path("/".join(names[:depth]) + "/"))

    def widened_to(self, urls: Iterable[URL]) -> "Scope":
        """Return the nearest folder that holds all these addresses too, or this one if there is none."""
        outside = [url for url in urls if not self.holds(url)]
        return next((scope for scope in self.wider() if outside and all(map(scope.holds, outside))), self)

    def folders_of(self, url: URL) -> str:
        """Return the folders in which a page lies, counted from this one, such as `guides/macos`."""
        return posixpath.dirname(page_path(url)[len(self.folder) :])


def page_path(url: URL) -> str:
    """Return a page's path without its ending, so that `/a/`, `/a.html` and `/a/index.md` are all `/a`."""
    return _SPELLING.sub("", url.path)


def is_above(upper: URL, lower: URL) -> bool:
    return page_path(lower).startswith(f"{page_path(upper)}/")


def is_llms_list(url: URL) -> bool:
    return bool(_LLMS_LIST.search(url.path))


def may_hold_text(url: URL) -> bool:
    return not (_NO_TEXT.search(url.path) or _NO_CONTENT.search(unquote(url.path_qs)))


def has_endless_query(url: URL) -> bool:
    """Tell whether a link may lead to calendars or search results. MediaWiki and DokuWiki name a page in the query."""
    return bool(url.query_string) and (url.name, *url.query) not in (("index.php", "title"), ("doku.php", "id"))


def _site(url: URL) -> tuple[str, int | None]:
    return (url.host or "").removeprefix("www."), None if url.is_default_port() else url.port
