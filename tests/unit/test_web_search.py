"""What the model is told of SearXNG's replies, and of engines that have blocked the bot."""

import httpx
import pytest
from ddgs.ddgs import DDGS
from ddgs.exceptions import DDGSException

from bot.domain.errors import ToolError
from bot.tools.web_search import WebSearch

BLOCKED = [["brave", "Suspended: CAPTCHA"]]


async def searched(**reply):
    transport = httpx.MockTransport(lambda request: httpx.Response(200, json={"results": []} | reply))
    async with httpx.AsyncClient(transport=transport) as client:
        return await WebSearch(client, "http://127.0.0.1").web_search("tides")


async def test_blocked_engines_are_an_error_only_if_no_other_has_found_anything():
    with pytest.raises(ToolError, match=r"brave \(Suspended: CAPTCHA\)"):
        await searched(unresponsive_engines=BLOCKED)
    assert "Tides" in await searched(unresponsive_engines=BLOCKED, results=[{"title": "Tides", "url": "u"}])
    assert await searched(unresponsive_engines=[]) == "Nothing was found."


@pytest.mark.parametrize("answer", ["At six.", {"answer": "At six.", "url": None}])
async def test_direct_answers_and_articles_are_results(answer):
    article = {"infobox": "Tide", "id": "https://example.org/Tide", "content": "The sea rises."}
    text = await searched(answers=[answer], infoboxes=[article])
    assert "At six." in text and "Tide\nhttps://example.org/Tide\nThe sea rises." in text


async def test_ddgs_cannot_tell_a_block_from_no_match_and_the_model_learns_that(monkeypatch):
    def text(*_, **__):
        raise DDGSException("No results found.")

    monkeypatch.setattr(DDGS, "text", text)
    with pytest.raises(ToolError, match="blocked"):
        await WebSearch(None, "").web_search("tides")
