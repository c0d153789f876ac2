"""Serves a small website on loopback for the bot to crawl, and makes vectors without a model."""

import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web

TOPICS = ("stoneware oven pottery", "bicycles cycle")


def html(title: str, text: str, *links: str) -> str:
    anchors = "".join(f'<a href="{link}">more</a>' for link in links)
    return f"<html><body><nav>{anchors}</nav><main><h1>{title}</h1><p>{text}</p></main></body></html>"


@dataclass
class Site:
    """Holds a website's pages, and records the visits.

    A page is its text, an HTTP status, or a tuple with the address to which it redirects.
    """

    url: str = ""
    pages: dict[str, str | int | tuple[str]] = field(default_factory=dict)
    served: list[tuple[str, int]] = field(default_factory=list)

    async def serve(self, request: web.Request) -> web.Response:
        response = self._response(request, self.pages.get(request.path_qs, 404))
        self.served.append((request.path_qs, response.status))
        return response

    def _response(self, request: web.Request, page: str | int | tuple[str]) -> web.Response:
        if isinstance(page, int):
            return web.Response(status=page)
        if isinstance(page, tuple):
            return web.Response(status=301, headers={"Location": page[0]})
        tag = f'"{hashlib.sha256(page.encode()).hexdigest()}"'
        if request.headers.get("If-None-Match") == tag:
            return web.Response(status=304)
        kind = "text/html" if page.startswith("<html") else "text/plain"
        return web.Response(text=page, content_type=kind, headers={"ETag": tag})


@asynccontextmanager
async def serving_a_site() -> AsyncIterator[Site]:
    site = Site()
    app = web.Application()
    app.add_routes([web.get("/{path:.*}", site.serve)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    site.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    try:
        yield site
    finally:
        await runner.cleanup()


def topic_vector(text: str, groups: tuple[str, ...] = TOPICS) -> list[float]:
    """Stand in for an embedding model, with one dimension for each group of words."""
    return [sum(word in text.lower() for word in group.split()) - 0.1 for group in groups]
