"""Keeps the stored pages in step with their sources."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass

from cachetools import TTLCache

from bot.core.tasks import Tasks, log_failure, wait_at_most
from bot.domain import clock
from bot.domain.errors import CrawlStopped, QueueFull, SourceFailure, SourceGone, StorageError
from bot.domain.fairness import working_for
from bot.domain.ids import DAY, new_id, time_of
from bot.domain.knowledge import (
    OUTDATED,
    OWNER,
    ChannelReader,
    Finding,
    GonePage,
    KeptPage,
    KnowledgeSource,
    Known,
    Page,
    PageReader,
    SourceKind,
    Visit,
)
from bot.domain.phrases import Phrase
from bot.domain.rules import Shards
from bot.features.knowledge.indexer import Indexer
from bot.features.knowledge.page_writer import PageWriter
from bot.features.knowledge.sync_queues import SyncQueues
from bot.store.database import Database, Sql
from bot.store.knowledge import pages, sources, visits

log = logging.getLogger(__name__)

FOLDER_SECONDS = 300
RETRY_SECONDS = 900  # for a source that has failed, and has no pages to go on with
RECHECK_PAUSE = 1  # seconds between two posts that are only in doubt, of all forums together
MAX_RECHECKED = 2000  # posts of a forum after one sync
_RECHECK_FAILURES = 10  # after which the rest wait for the next sync
_LOOK_SECONDS = 20
_TRIES = 3
_REST_SECONDS = 15  # for a page that could not be read again


@dataclass
class Progress:
    """Counts how far one sync has come."""

    read: int = 0
    unchanged: int = 0
    removed: int = 0
    embedded: int = 0


class KnowledgeSync:
    """Syncs whole sources on a schedule, and single pages when they have changed in Discord."""

    def __init__(
        self,
        db: Database,
        reader: PageReader,
        filing: PageWriter,
        indexer: Indexer,
        configured: Sequence[KnowledgeSource],
        tasks: Tasks,
    ) -> None:
        self.channels: ChannelReader | None = None
        self._db = db
        self._reader = reader
        self._page_writer = filing
        self._indexer = indexer
        self._configured = configured
        self._tasks = tasks
        self._wanted = asyncio.Event()
        self._queues = SyncQueues()
        self._syncing: dict[int, asyncio.Task[None]] = {}
        self._excludes: dict[int, str] = {}  # with which each of those syncs began
        self._queued: set[int] = set()  # those syncs that still wait for their turn
        self._refreshing: dict[tuple[int, str], asyncio.Task[None]] = {}
        self._resting: TTLCache[tuple[int, str], bool] = TTLCache(10_000, _REST_SECONDS)
        self._resume_after: TTLCache[int, float] = TTLCache(10_000, DAY)  # seconds, by source whose crawl has stopped
        self._rechecking: set[int] = set()
        self._recheck_line = asyncio.Lock()
        self._has_looked = False

    async def settle(self, *, prune: bool = False) -> None:
        """Store the configured sources. Others may be those of a bot that runs with other settings."""

        async def store(sql: Sql) -> None:
            await sources.settle_owners(sql, self._configured, prune=prune)
            for source in await sources.of_guilds(sql, [OWNER]):
                await pages.apply_patterns(sql, source)

        await self._db.write(store)

    def is_in_use(self, source: KnowledgeSource) -> bool:
        return source.guild_id != OWNER or any(own.name == source.name for own in self._configured)

    def look_now(self) -> None:
        self._wanted.set()

    async def run(self, shards: Shards) -> None:
        """The owner's sources are synced by the process with shard 0."""
        started_at = new_id()
        while True:
            self._wanted.clear()
            has_sources = True
            try:
                has_sources = await self._look(shards, started_at)
            except StorageError as error:
                log_failure("Keeping the knowledge fresh", error)
            await wait_at_most(self._wanted, _LOOK_SECONDS if has_sources else DAY)

    async def _look(self, shards: Shards, started_at: int) -> bool:
        stored = await self._db.read(sources.everyones)
        owners = [source for source in stored if source.guild_id == OWNER]
        is_first_look, self._has_looked = not self._has_looked, True
        has_others = is_first_look and not all(map(self.is_in_use, owners))
        if shards.serves(OWNER) and (has_others or not _places(owners) >= _places(self._configured)):
            await self.settle(prune=is_first_look)
            return await self._look(shards, started_at)
        ours = {source.id: source for source in stored if shards.serves(source.guild_id)}
        for source in ours.values():
            if _is_due(source, started_at, self._resume_after.get(source.id)):
                self.start(source)
        self._indexer.catch_up(list(ours.values()))
        if ours or owners:
            await self._db.rank((), {*ours, *(source.id for source in owners)}, 0)  # which brings its index up to date
        for source_id, key in await self._db.read(pages.due) if ours else ():
            if source_id in ours:
                await asyncio.wait([self.refresh(ours[source_id], key)], timeout=_LOOK_SECONDS)
        return bool(ours or self._configured)

    def start(self, source: KnowledgeSource) -> asyncio.Task[None]:
        """Sync it in the background, unless that is under way."""

        async def work() -> None:
            try:
                self._queued.add(source.id)
                async with self._queues.turn_of(source):
                    self._queued.remove(source.id)
                    await self.sync(source)
                self.look_now()
            except QueueFull as reason:  # it stays due, so a later look tries again
                if not (source.synced_at or source.problem):
                    await self._db.write(sources.change, source.id, problem=reason.phrase)
            finally:
                self._queued.discard(source.id)
                del self._syncing[source.id], self._excludes[source.id]

        if source.id not in self._syncing:
            self._excludes[source.id] = source.excludes
            self._syncing[source.id] = self._tasks.spawn(work())
        return self._syncing[source.id]

    async def sync_afresh(self, source: KnowledgeSource) -> None:
        """Wait for a sync that goes by the source's patterns as they are now. An earlier one may be under way."""
        if self._excludes.get(source.id, source.excludes) != source.excludes:
            await asyncio.wait([self._syncing[source.id]])
        await asyncio.wait([self.start(source)])

    def first_sync_of(self, source: KnowledgeSource) -> asyncio.Task[None] | None:
        """Return the sync that is about to give a new source its first passages, if there is one."""
        is_worth_a_wait = not (source.synced_at or source.passages or source.id in self._queued)
        return self._syncing.get(source.id) if is_worth_a_wait else None

    async def sync(self, source: KnowledgeSource, report: Callable[[Progress], None] | None = None) -> Progress:
        """A source that fails keeps its pages, and its `problem` says why."""
        progress = Progress()
        problem = None
        stop = None
        try:
            await self._take_in(source, (), progress, report)
        except SourceFailure as failure:
            problem = failure.phrase
            stop = failure if isinstance(failure, CrawlStopped) else None
            if not isinstance(failure, SourceGone) and problem != source.problem:
                named = source.name if source.guild_id == OWNER else f"of server {source.guild_id}"
                log.warning("The knowledge source %s was not read in full: %s.", named, problem)
        if source.kind is SourceKind.SITE:
            await self._plan_next_crawl(source, stop)
        was_whole = source.was_whole or not problem
        await self._db.write(sources.change, source.id, synced_at=new_id(), was_whole=was_whole, problem=problem)
        if self.channels and source.kind is SourceKind.FORUM and not problem and source.id not in self._rechecking:
            self._rechecking.add(source.id)
            self._tasks.spawn(self._recheck(source, self.channels.heard_since(source.guild_id)))
        return progress

    def refresh(self, source: KnowledgeSource, key: str, *, is_urgent: bool = True) -> asyncio.Task[None]:
        """Read one page from Discord again."""

        async def work() -> None:
            try:
                for tried in range(0 if (source.id, key) in self._resting else _TRIES):  # it may change meanwhile
                    with working_for(source.guild_id, source.id):
                        await self._take_in(source, [key], Progress(), None, is_urgent=is_urgent or tried > 0)
                    if (source.id, key) not in await self._db.read(pages.due, [source.id]):
                        break
            except SourceFailure:
                self._resting[source.id, key] = True
            finally:
                del self._refreshing[source.id, key]

        if (source.id, key) not in self._refreshing:
            self._refreshing[source.id, key] = self._tasks.spawn(work())
        return self._refreshing[source.id, key]

    async def _recheck(self, source: KnowledgeSource, heard_since: int) -> None:
        """A forum's list of posts shows no edits, so those from before a time away are read again, slowly."""
        failures = 0
        try:
            for key in await self._db.read(pages.posts_read_before, source.id, heard_since, MAX_RECHECKED):
                async with self._recheck_line:
                    await asyncio.sleep(RECHECK_PAUSE)
                    stored = (await self._db.read(pages.known, source.id, [key])).get(key)
                    if stored and stored.read_at < heard_since:  # unless a search has had it read meanwhile
                        await asyncio.wait([self.refresh(source, key, is_urgent=False)])
                failures += (source.id, key) in self._resting
                if failures >= _RECHECK_FAILURES:
                    return
        finally:
            self._rechecking.remove(source.id)

    async def _plan_next_crawl(self, source: KnowledgeSource, stop: CrawlStopped | None) -> None:
        """Have a crawl that stopped go on soon, and ever later while a site that has pages answers nothing new."""
        before = self._resume_after.pop(source.id, 0)
        if stop is None:
            await self._db.write(visits.clear, source.id)
        else:
            self._resume_after[source.id] = max(RETRY_SECONDS, stop.seconds, 2 * before if source.pages else 0)

    async def _take_in(
        self,
        source: KnowledgeSource,
        only: Collection[str],
        progress: Progress,
        report: Callable[[Progress], None] | None,
        *,
        is_urgent: bool = False,
    ) -> None:
        began_at = new_id()
        known = await self._db.read(pages.known, source.id, only)
        visited = await self._db.read(visits.of_source, source.id) if source.kind is SourceKind.SITE else {}
        missing = set(known)
        try:
            async with aclosing(self._findings(source, known, visited, only, is_urgent)) as findings:
                async for finding in findings:
                    if isinstance(finding, Visit):
                        if finding.key not in visited:
                            await self._db.write(visits.add, source.id, finding)
                            self._resume_after.pop(source.id, None)  # since the crawl gets further
                        continue
                    missing.discard(finding.key)
                    await self._take(source, finding, began_at, progress)
                    if report:
                        report(progress)
        except SourceGone:
            await self._db.write(sources.remove, source.id)
            raise
        for key in missing:
            await self._take(source, GonePage(key), began_at, progress)

    async def _take(
        self, source: KnowledgeSource, finding: Page | KeptPage | GonePage, began_at: int, progress: Progress
    ) -> None:
        if isinstance(finding, GonePage):
            await self._db.write(pages.remove, source.id, finding.key, began_at=began_at)
            progress.removed += 1
        elif isinstance(finding, Page):
            await self._page_writer.file(source, finding, began_at)
            progress.read += 1
        elif finding.problem and source.admits(finding.key):
            await self._db.write(pages.note_problem, source.id, finding)
        else:
            progress.unchanged += 1
            if progress.unchanged % 500 == 0:
                await asyncio.sleep(0)

    def _findings(
        self, source: KnowledgeSource, known: Known, visited: Mapping[str, str], only: Collection[str], is_urgent: bool
    ) -> AsyncGenerator[Finding, None]:
        if source.kind in (SourceKind.FILE, SourceKind.CORRECTIONS):
            return self._upload(source, known)
        if not source.kind.is_in_discord:
            return self._reader.read(source, known, visited)
        if self.channels is None:
            raise SourceFailure(Phrase("only the running bot can read Discord"))
        return self.channels.read(source, known, only, is_urgent=is_urgent)

    async def _upload(self, source: KnowledgeSource, known: Known) -> AsyncGenerator[Finding, None]:
        """Keep the pages that exist only here. After an upgrade, an uploaded file's text is cut into passages anew."""
        for key, stored in known.items():
            if stored.version.startswith(OUTDATED):
                chunks = await self._reader.split_again(await self._db.read(pages.chunks_of, source.id, key))
                yield Page(key, "", stored.title, chunks=chunks, problem=stored.problem)
            else:
                yield KeptPage(key)


def _is_due(source: KnowledgeSource, started_at: int, resume_after: float | None) -> bool:
    seconds = FOLDER_SECONDS if source.kind is SourceKind.FOLDER else DAY
    if source.problem and not source.pages:
        seconds = min(seconds, RETRY_SECONDS)
    return source.synced_at < started_at or clock.now() > time_of(source.synced_at) + (resume_after or seconds)


def _places(among: Iterable[KnowledgeSource]) -> set[tuple[str, ...]]:
    return {(own.name, own.location, own.link, own.language, own.includes, own.excludes) for own in among}
