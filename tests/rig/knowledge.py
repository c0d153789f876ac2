"""A folder and a site to know, and a model for vectors that needs no download."""

import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from aiohttp import web

from bot.domain.errors import ProviderError
from bot.domain.knowledge import KnowledgeSource, SourceKind

KILN = "# Kiln guide\n\n## Firing stoneware\n\nStoneware fires at cone 6, about 1222 degrees.\n"
PARKING = "# Parking\n\nVisitors leave bicycles behind the bakery.\n"


def handbook(folder: Path) -> KnowledgeSource:
    (folder / "handbook").mkdir()
    (folder / "handbook/kiln.md").write_text(KILN)
    (folder / "handbook/parking.md").write_text(PARKING)
    return KnowledgeSource(SourceKind.FOLDER, "handbook", str(folder / "handbook"), "https://example.org/handbook")


def html(title: str, text: str, *links: str) -> str:
    anchors = "".join(f'<a href="{link}">more</a>' for link in links)
    return f"<html><body><nav>{anchors}</nav><main><h1>{title}</h1><p>{text}</p></main></body></html>"


@dataclass
class Site:
    """A page is its text, a status, or the address to which it redirects in a tuple."""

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


@dataclass
class Topics:
    """An Embedder with a dimension for each group of words."""

    groups: tuple[str, ...] = ("stoneware oven pottery", "bicycles cycle")
    is_away: bool = False
    texts: list[str] = field(default_factory=list)

    async def embed(self, texts):
        if self.is_away:
            raise ProviderError("The model is away.")
        self.texts += texts
        return [[sum(w in text.lower() for w in group.split()) - 0.1 for group in self.groups] for text in texts]
