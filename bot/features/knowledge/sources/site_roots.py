"""Finds the site around an address that names a single page, such as `/docs/intro` or `/wiki/Main_Page`."""

from collections.abc import Sequence

from yarl import URL

from bot.domain.phrases import Phrase
from bot.features.knowledge.sources.addresses import Scope, page_path
from bot.features.knowledge.sources.visitor import Disallowed, Visitor

_NO_PAGE = (403, 404, 410)  # how servers answer for a folder that has no page of its own


async def find_root(visitor: Visitor, scope: Scope, first: URL, links: Sequence[URL]) -> tuple[Scope, Phrase | None]:
    """Return the folder to crawl, given the first page and its links, and any advice for whoever gave the address.

    A folder that has another page of its own is only named, since one article must not bring in a whole encyclopedia.
    Any other folder is taken, as nobody could give a better address for it. Raises NotFetched.
    """
    others = [link for link in links if page_path(link) not in (page_path(first), page_path(scope.start))]
    if any(map(scope.holds, others)) and not scope.folder.endswith("/Main_Page/"):  # which may have subpages
        return scope, None
    root = scope
    for wider in scope.wider():
        if not any(wider.holds(link) and not root.holds(link) for link in others):
            continue
        try:
            response = await visitor.get(wider.start, follows=True)
        except Disallowed:
            break
        is_whole_site = wider.folder == "/"
        if page_path(response.url) == page_path(first):
            return wider, None
        if response.status in _NO_PAGE and not is_whole_site:
            root = wider
        elif response.status == 200 and not (is_whole_site and root is not scope):
            advice = Phrase("the pages beside it are not under its address. To have them read, give {address}")
            return root, advice.with_values(address=str(wider.start))
        else:
            break
    return root, None
