"""Searches the web: through the owner's SearXNG, or else with ddgs, which needs no key."""

from dataclasses import dataclass
from functools import partial

import httpx

from bot.domain.errors import ToolError
from bot.domain.text import Json, as_text, one_line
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
        params = {"q": query, "format": "json", "safesearch": "1"}  # moderate, as with ddgs
        try:
            reply = (await self.client.get(url, params=params, timeout=_SECONDS)).raise_for_status().json()
            hits = _hits_in(reply)
            blocked = ", ".join(f"{engine} ({why})" for engine, why, *_ in reply.get("unresponsive_engines", ()))
        except (httpx.HTTPError, ValueError, LookupError, TypeError, AttributeError):
            raise ToolError("the search server failed. Check SEARXNG_URL, and that its JSON format is on.") from None
        if blocked and not hits:
            raise ToolError(f"the search failed, because these engines did not answer: {one_line(blocked, 400)}.")
        return hits


def _hits_in(reply: Json) -> list[Hit]:
    """Read SearXNG's reply, which has direct answers and Wikipedia's articles apart from the other results."""
    answers = [item if isinstance(item, dict) else {"answer": item} for item in reply.get("answers", ())]
    return [
        *(("Answer", item.get("url") or "", as_text(item["answer"])) for item in answers[:1] if item.get("answer")),
        *(
            (box.get("infobox") or "", box.get("id") or "", box["content"])
            for box in reply.get("infoboxes", [])[:1]
            if box.get("content")
        ),
        *((hit.get("title") or "", hit["url"], hit.get("content") or "") for hit in reply["results"]),
    ]


def _ddgs(query: str) -> list[Hit]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        results = DDGS(timeout=_SECONDS).text(query, max_results=RESULTS)
    except DDGSException as error:
        if str(error) == "No results found.":  # it says so too if every engine answered with a refusal
            raise ToolError(
                "no engine gave a result. Either nothing matches, or the engines have blocked the bot."
            ) from None
        raise ToolError(f"the search failed: {one_line(str(error), 200)}") from None
    return [(hit["title"], hit["href"], hit["body"]) for hit in results]
