"""Stores a page that has been read, within the server's limits and without words that have gone meanwhile."""

import asyncio
import threading
from dataclasses import replace

from cachetools import TTLCache

from bot.core.masking import Masker
from bot.core.outbox import Outbox
from bot.domain.errors import SourceFailure, SourceGone
from bot.domain.ids import new_id
from bot.domain.knowledge import MAX_PAGES, MAX_PASSAGES, OWNER, Chunk, KnowledgeSource, Page
from bot.domain.notices import Notice, NoticeKind
from bot.domain.phrases import Phrase
from bot.store import messages, notices
from bot.store.database import Database, Sql
from bot.store.knowledge import pages, sources
from bot.store.knowledge.passages import Indexed

FULL = Phrase(
    "a server's knowledge can have {pages} pages and {passages} passages. Remove a source first",
    {"pages": MAX_PAGES, "passages": MAX_PASSAGES},
)
_LEARNED = Phrase("This post is solved, so agents in this server can now answer from it, without anyone's name.")


class PageWriter:
    """Writes a page and its passages to the database."""

    def __init__(self, db: Database, outbox: Outbox, masker: Masker) -> None:
        self._db = db
        self._outbox = outbox
        self._masker = masker
        self._changed_at: TTLCache[int, int] = TTLCache(20_000, 3600)  # by message
        self._noting = threading.Lock()  # a transaction reads that cache, on SQLite's thread

    def note_change(self, message_id: int) -> None:
        """A page that holds this message may be on its way in."""
        with self._noting:
            self._changed_at[message_id] = new_id()

    async def file(self, source: KnowledgeSource, page: Page, began_at: int) -> None:
        """`began_at` is an id from before its source was asked for it. Raises SourceFailure."""
        chunks = await asyncio.to_thread(self._indexed, source, page)
        page = replace(page, title=self._masker.mask(page.title), url=self._masker.mask(page.url))
        await (self._outbox if page.is_news else self._db).write(self._store, source, page, chunks, began_at)

    def _indexed(self, source: KnowledgeSource, page: Page) -> list[Indexed]:
        has_anchors = bool(page.url) and not source.kind.is_in_discord
        return [Indexed.of(self._masked(chunk if has_anchors else replace(chunk, anchor=""))) for chunk in page.chunks]

    def _masked(self, chunk: Chunk) -> Chunk:
        """An anchor repeats its heading in a spelling that the masker may not know, so it goes if either is masked."""
        heading, text, anchor = map(self._masker.mask, (chunk.heading, chunk.text, chunk.anchor))
        is_clean = (heading, anchor) == (chunk.heading, chunk.anchor)
        return replace(chunk, heading=heading, text=text, anchor=anchor if is_clean else "")

    async def _store(self, sql: Sql, source: KnowledgeSource, page: Page, chunks: list[Indexed], began_at: int) -> None:
        stored = await sources.get(sql, source.id)
        if stored is None:
            raise SourceGone(Phrase("it has been removed"))
        if not stored.admits(page.key):  # a crawl needs only its links
            page, chunks = replace(page, version="", problem=None), []
        for message_id, author_id in page.authors:
            with self._noting:
                has_changed = self._changed_at.get(message_id, 0) > page.read_at
            if has_changed or not await messages.readable(sql, source.guild_id, author_id, message_id):
                return await pages.mark_due(
                    sql, source.id, page.key, vouched_until=page.vouched_until, vouched_at=page.vouched_at
                )
        is_new = await pages.save(sql, source.id, page, chunks, began_at=began_at)
        if source.guild_id != OWNER:
            page_count, passage_count = await sources.holdings(sql, source.guild_id)
            if page_count > MAX_PAGES or passage_count > MAX_PASSAGES:
                raise SourceFailure(FULL)
        if is_new and page.is_news:
            await notices.add(sql, Notice(new_id(), source.guild_id, int(page.key), _LEARNED, NoticeKind.LEARNED))
        return None
