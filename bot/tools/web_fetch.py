"""Fetches the readable text of a page, from public addresses only."""

from collections.abc import Callable
from dataclasses import dataclass

from bot.domain.errors import ToolError
from bot.domain.phrases import Phrase
from bot.parsing.files import read_document
from bot.parsing.parser import Parser, Unreadable
from bot.web import AddressGuard, NotFetched, body_of, is_public

_REDIRECTS = 6
_PAGE_TEXT = 120_000  # characters


@dataclass(frozen=True)
class WebFetch:
    """Provides the `web_fetch` tool, which connects only to the IP addresses that `may_reach` allows."""

    parser: Parser
    may_reach: Callable[[str], bool] = is_public

    async def web_fetch(self, url: str) -> str:
        """Fetch a public web page or PDF, and return its readable text."""
        data, is_html = await self._download(url.strip() if "://" in url else f"https://{url.strip()}")
        try:
            if is_html:
                return (await self.parser.parse("html", data, _PAGE_TEXT)).decode() or "The page has no readable text."
            reading = await read_document(self.parser, data)
            return "\n".join([*(f"[Read in part: {caveat}.]" for caveat in reading.caveats), reading.text])
        except Unreadable as reason:
            raise ToolError(f"the page was not read: {reason}.") from None

    async def _download(self, url: str) -> tuple[bytes, bool]:
        guard = AddressGuard(self.may_reach)
        try:
            with guard.explained():
                async with guard.session() as session, session.get(url, max_redirects=_REDIRECTS) as response:
                    if not response.ok:
                        raise NotFetched(Phrase("the site answered with status {status}", {"status": response.status}))
                    return await body_of(response), "html" in response.content_type
        except NotFetched as reason:
            raise ToolError(f"{reason}.") from None
