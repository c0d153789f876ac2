"""This module decides which web addresses belong to the site that is being crawled."""

import posixpath
import re
from dataclasses import dataclass
from urllib.parse import unquote

from yarl import URL

_NO_TEXT = re.compile(
    r"\.(?:png|jpe?g|gif|webp|avif|svg|ico|css|m?js|map|woff2?|ttf|zip|tar|tgz|whl|exe|dmg|apk|mp[34]|webm|ogg|wav)\Z",
    re.IGNORECASE,
)
_A_FILE = re.compile(r"\.(?:html?|php|aspx?|xml|gz|txt|md|pdf)\Z", re.IGNORECASE)


def normal(address: str) -> URL | None:
    """None if it is no web address."""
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
    """Matches the addresses in one folder of a site, over http or https, with or without www."""

    start: URL

    def holds(self, url: URL) -> bool:
        folder = self.start.path
        if _A_FILE.search(folder):
            folder = posixpath.dirname(folder)
        # A server may decode and shorten the path once more.
        path = posixpath.normpath(unquote(url.path).replace("\\", "/"))
        return _site(url) == _site(self.start) and f"{path}/".startswith(folder.rstrip("/") + "/")


def may_hold_text(url: URL) -> bool:
    return not _NO_TEXT.search(url.path)


def _site(url: URL) -> tuple[str, int | None]:
    return (url.host or "").removeprefix("www."), None if url.is_default_port() else url.port
