"""Reads what compatible servers add to Chat Completions: sources, pictures, and tools that the server runs itself."""

import hashlib
from collections.abc import Iterator

from bot.backends.files import from_base64, picture_with_a_call
from bot.domain.ids import new_id
from bot.domain.prompts import CallDelta, CallResult, Cited, Event, SourcesOffered
from bot.domain.text import Json, as_text
from bot.domain.turns import Source


class ChatExtras:
    """Turns the sources, pictures and server-run tools in one response into events, without repeating any."""

    def __init__(self) -> None:
        self._offered: tuple[Source, ...] = ()
        self._titles: dict[str, str] = {}
        self._pictures: set[bytes] = set()
        self._executed: dict[object, CallDelta] = {}  # by index, since they have no ids

    def read_chunk(self, chunk: Json) -> Iterator[Event]:
        """Read a chunk's sources. Perplexity repeats its list in every chunk, and [2] in the text means the second."""
        results = [result for result in chunk.get("search_results") or () if isinstance(result, dict)]
        self._titles |= {result["url"]: result.get("title") or "" for result in results if result.get("url")}
        entries = chunk.get("citations") or ([] if self._offered else results)
        urls = (as_text(entry.get("url") if isinstance(entry, dict) else entry) for entry in entries)
        offered = [Source(number, "", url) for number, url in enumerate(urls, 1)] or self._offered
        titled = tuple(Source(source.number, self._titles.get(source.url, ""), source.url) for source in offered)
        if titled != self._offered:
            self._offered = titled
            yield SourcesOffered(titled)

    def read_delta(self, delta: Json) -> Iterator[Event]:
        for annotation in delta.get("annotations") or ():
            page = annotation.get("url_citation") or annotation
            if page.get("url") and not self._offered:
                yield Cited(page.get("title") or "", page["url"])
        for image in delta.get("images") or ():
            yield from self.read_picture(image)

    def read_picture(self, image: Json) -> Iterator[Event]:
        address = image.get("image_url") or image
        url = as_text(address.get("url") if isinstance(address, dict) else address)
        digest = hashlib.sha256(url.encode(errors="replace")).digest()
        if digest not in self._pictures:  # some servers send it again in the last chunk
            self._pictures.add(digest)
            yield from picture_with_a_call(url)

    def read_executed(self, tool: Json) -> Iterator[Event]:
        """Read a tool that the server ran. Groq announces the tool, and sends it again with its output."""
        call = self._executed.get(tool.get("index"))
        if call is None or (tool.get("index") is None and call.arguments != as_text(tool.get("arguments"))):
            name = tool.get("name") or tool.get("type") or ""
            call = CallDelta(f"call_{new_id()}", name, as_text(tool.get("arguments")), by_provider=True)
            self._executed[tool.get("index")] = call
            yield call
        outputs = tool.get("code_results") or ()
        searched = tool.get("search_results") or {}
        pages = searched.get("results") or tool.get("browser_results") or ()
        if tool.get("output") is not None or outputs or pages:
            found = [output.get("text") for output in outputs]
            found += [page.get(name) for page in pages for name in ("title", "url")]
            yield CallResult(call.key, as_text(tool.get("output")) or "\n".join(filter(None, found)))
        for output in outputs:
            if output.get("png"):
                yield from_base64(call.key, "plot", "image/png", output["png"])
