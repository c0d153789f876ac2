"""Searches the web: through the owner's SearXNG, or else with ddgs, which needs no key."""

from dataclasses import dataclass
from functools import partial

import httpx

from bot.domain.errors import ToolError
from bot.domain.text import one_line
from bot.tools.blocking import in_thread

RESULTS = 6
_SECONDS = 10
Hit = tuple[str, str, str]  # title, address, excerpt


@dataclass(frozen=True)
class WebSearch:
    """Provides the `web_search` tool, which uses SearXNG if `searxng_url` is set, and otherwise ddgs."""

    client: httpx.AsyncClient
    searxng_url: str

    async def web_search(self, query: str) -> str:
        """Search the web. Returns the title, address and an excerpt of each of the best results."""
        if not (query := one_line(query, 400)):
            raise ToolError("the query is empty.")
        hits = await (self._searxng(query) if self.searxng_url else in_thread(partial(_ddgs, query)))
        blocks = (f"{one_line(title, 200)}\n{url}\n{one_line(text, 500)}" for title, url, text in hits[:RESULTS])
        return "\n\n".join(blocks) or "Nothing was found."

    async def _searxng(self, query: str) -> list[Hit]:
        url = self.searxng_url.rstrip("/").removesuffix("/search") + "/search"
        try:
            response = await self.client.get(url, params={"q": query, "format": "json"}, timeout=_SECONDS)
            results = response.raise_for_status().json()["results"]
            return [(hit.get("title") or "", hit["url"], hit.get("content") or "") for hit in results]
        except (httpx.HTTPError, ValueError, LookupError):
            raise ToolError("the search server failed. Check SEARXNG_URL, and that its JSON format is on.") from None


def _ddgs(query: str) -> list[Hit]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        results = DDGS(timeout=_SECONDS).text(query, max_results=RESULTS)
    except DDGSException as error:
        raise ToolError(f"the search failed: {one_line(str(error), 200)}") from None
    return [(hit["title"], hit["href"], hit["body"]) for hit in results]
