"""This module notices when a site shows one page, such as a login, in place of the pages that it had.

The first such page looks like any other change, so short pages that have changed wait for the end of the crawl.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from bot.domain.knowledge import Known, Page

_MANY = 3  # pages that used to differ
_LONGEST_WALL = 5000  # characters


@dataclass(frozen=True)
class PageChange:
    """Holds what a known address answers now. A duplicate has the bytes of another address of the crawl."""

    page: Page
    is_duplicate: bool = False


def may_be_a_wall(page: Page, known: Known) -> bool:
    """Tell whether a page is short and has other words than before. A sitemap has no fingerprint, and is never one."""
    is_short = sum(len(chunk.text) for chunk in page.chunks) <= _LONGEST_WALL
    return is_short and page.fingerprint not in ("", known[page.key].fingerprint)


def worth_a_look(page: Page, known: Known, visited: Collection[str]) -> list[str]:
    """Return a few of the pages that hung from a changed page, but only if it has lost most of its links."""
    before = known[page.key].links
    lost = set(before) - set(page.links)
    unvisited = [link for link in before if link in known and link not in visited]
    return unvisited[:_MANY] if 2 * len(lost) > len(before) else []


def walled(pages: Collection[Page], known: Known, first_key: str) -> set[str]:
    """Return the addresses that now share one wording with many others, or with the site's first page.

    Pages that were alike before, such as one page in several versions of a manual, count as one.
    """
    groups: defaultdict[str, set[str]] = defaultdict(set)
    for page in pages:
        groups[page.fingerprint].add(page.key)
    found: set[str] = set()
    for keys in groups.values():
        before = {known[key].fingerprint or known[key].title or key for key in keys}
        if len(before) >= (2 if first_key in keys else _MANY):
            found |= keys
    return found
