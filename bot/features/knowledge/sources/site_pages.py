"""Makes a page of the knowledge out of what a site has answered, and tells whether a stored page has changed."""

import hashlib
import re
from dataclasses import dataclass, replace

from bot.domain.knowledge import OUTDATED, Page
from bot.domain.phrases import Phrase, plural
from bot.features.knowledge.sources.addresses import Scope, has_endless_query, is_llms_list, may_hold_text, normal
from bot.features.knowledge.sources.visitor import Response
from bot.parsing.parser import ChunkedPage
from bot.web import AGENT

_LISTING = "listing"
_FOR_ANOTHER_CRAWLER = re.compile(rf"\s*(?!{AGENT}|max-|unavailable_after)[\w-]+\s*:", re.IGNORECASE)
_WHOLE_SITE = "llms-full.txt"


@dataclass(frozen=True)
class Stamp:
    """Holds what a stored web page's `version` says: how to tell whether the page has changed since it was read."""

    digest: str = ""
    etag: str = ""
    modified: str = ""
    is_listing: bool = False  # a sitemap or an llms.txt
    is_outdated: bool = False  # it must be read again, even if it has not changed

    @staticmethod
    def parse(version: str) -> "Stamp":
        rest = version.removeprefix(OUTDATED)
        digest, etag, modified, *_ = [*rest.removeprefix(_LISTING).split("\n"), "", ""]
        return Stamp(digest, etag, modified, rest.startswith(_LISTING), version.startswith(OUTDATED))

    @staticmethod
    def of(response: Response) -> "Stamp":
        digest = hashlib.sha256(response.body + robots_header(response).encode(errors="replace")).hexdigest()
        etag, modified = (response.headers.get(name, "") for name in ("ETag", "Last-Modified"))
        return Stamp(digest, etag if etag.isascii() else "", modified if modified.isascii() else "")

    @property
    def conditions(self) -> dict[str, str]:
        """The headers with which a request is answered 304 if the page is as it was."""
        headers = {"If-None-Match": self.etag, "If-Modified-Since": self.modified}
        return {name: value for name, value in headers.items() if value and not self.is_outdated}

    def __str__(self) -> str:
        marks = (OUTDATED if self.is_outdated else "") + (_LISTING if self.is_listing else "")
        return f"{marks}{self.digest}\n{self.etag}\n{self.modified}"


def robots_header(response: Response) -> str:
    """Return what the `X-Robots-Tag` headers ask of this crawler."""
    return ",".join(
        value for value in response.headers.getall("X-Robots-Tag", ()) if not _FOR_ANOTHER_CRAWLER.match(value)
    )


def page_of(response: Response, cut: ChunkedPage, stamp: Stamp, scope: Scope, *, wishes: str) -> Page:
    """Return a page with its passages and with the links to follow, as far as the site's `wishes` allow."""
    url = response.url
    stamp = replace(stamp, is_listing=cut.is_listing or is_llms_list(url))
    page = Page(str(url), str(stamp), cut.title, str(url), cut.chunks, cut.problem, fingerprint=cut.fingerprint)
    links = [link for link in map(normal, cut.links) if link]
    inside = [link for link in links if scope.holds(link)]
    wanted = [link for link in inside if may_hold_text(link) and (stamp.is_listing or not has_endless_query(link))]
    if pages := [link for link in wanted if link.name != _WHOLE_SITE]:  # which would be there twice
        wanted = pages
    page = replace(page, links=tuple(dict.fromkeys(map(str, wanted))))
    if stamp.is_listing:
        outside = len(links) - len(inside)
        problem = plural(
            "{count} of the pages that it lists is not under its address",
            "{count} of the pages that it lists are not under its address",
            outside,
        )
        return replace(page, problem=problem if outside else None)
    asked = set(re.split(r"[\s,;]+|(?<=threadwise):", wishes.lower()))
    if asked & {"nofollow", "none"}:
        page = replace(page, links=())
    if cut.is_overview:
        return replace(page, chunks=(), problem=None)
    if asked & {"noindex", "none"}:
        return replace(page, chunks=(), problem=Phrase("it asks not to be indexed"))
    return page.filed_under(scope.folders_of(url))
