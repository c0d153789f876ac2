"""Gives stored passages their word stems and their vectors, in the background. Until then, their words find them."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import replace
from typing import Any

from bot.core.tasks import Tasks
from bot.domain.errors import ProviderError
from bot.domain.knowledge import OWNER, KnowledgeSource
from bot.domain.phrases import Phrase, plural
from bot.features.knowledge.vector_search import VectorSearch
from bot.store.database import Database
from bot.store.knowledge import sources, stems, vectors
from bot.store.knowledge.languages import stemming_language

RETRY_SECONDS = 60  # after the model has failed
_STEMMED_AT_ONCE = 200

_OFF = Phrase("Search by meaning is off, so the words alone decide. The bot's owner can switch it on.")
_AWAY = Phrase("Search by meaning is unavailable, so the words alone decide. The bot's owner can see why.")
_UNDER_WAY = Phrase("Search by meaning is still being prepared for some pages, which their words find meanwhile.")


async def _no_locale(guild_id: int) -> str | None:
    """Stand in for the front end where there is none, so that each server's sources keep their language."""
    return None


class Indexer:
    """Brings each source's stems and vectors up to date with its passages, its language and the model."""

    def __init__(self, db: Database, vector_search: VectorSearch | None, tasks: Tasks) -> None:
        self.locale_of: Callable[[int], Awaitable[str | None]] = _no_locale  # takes a server's id
        self._db = db
        self._vector_search = vector_search
        self._tasks = tasks
        self._running: dict[str, asyncio.Task[None]] = {}
        self._retry_at = 0.0

    @property
    def needs_its_model(self) -> bool:
        """Tell whether the owner has chosen a model. Being without the default one, as offline, is no failure."""
        return bool(self._vector_search and not self._vector_search.model.is_default)

    def catch_up(self, among: Sequence[KnowledgeSource]) -> None:
        """Start whatever these sources lack, unless that is under way. Small sources come first."""
        among = sorted(among, key=lambda source: source.passages)
        self._start("stems", lambda: self._stem_all(among))
        if self._vector_search and time.monotonic() >= self._retry_at:
            self._start("vectors", lambda: self._embed_all(among))

    async def complete(self, source: KnowledgeSource, report: Callable[[int], None] = lambda count: None) -> None:
        """Index a source now, and report each batch of vectors. Raises ProviderError."""
        await self._stem(source.id)
        if self._vector_search:
            await self._vector_search.complete(source.id, report)

    async def try_model(self) -> None:
        """Load the model, which may download it. Raises ProviderError."""
        if self._vector_search:
            await self._vector_search.model.check()

    def lacks_vectors(self, source: KnowledgeSource) -> bool:
        return bool(self._vector_search and not self._vector_search.covers(source))

    async def limits_of_meaning(self, among: Sequence[KnowledgeSource]) -> Phrase | None:
        """Say why not all of these sources' passages are searched by meaning, if that is so."""
        search = self._vector_search
        if search is None:
            return _OFF
        if search.model.problem or search.is_resting:
            return _AWAY
        if any(map(self.lacks_vectors, among)):
            return _UNDER_WAY
        if not (count := sum([await self._db.read(vectors.count_left_out, source.id) for source in among])):
            return None
        if search.model.knows_only_english:
            return plural(
                "Search by meaning is off for {count} passage, since its model knows only English.",
                "Search by meaning is off for {count} passages, since its model knows only English.",
                count,
            )
        return plural(
            "Search by meaning is off for {count} passage, which its model refused.",
            "Search by meaning is off for {count} passages, which its model refused.",
            count,
        )

    def _start(self, job: str, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        if job not in self._running or self._running[job].done():
            self._running[job] = self._tasks.spawn(work())

    async def _stem_all(self, among: Sequence[KnowledgeSource]) -> None:
        locales = {guild_id: await self.locale_of(guild_id) for guild_id in {own.guild_id for own in among} - {OWNER}}
        for source in among:
            locale = locales.get(source.guild_id)
            language = source.language if locale is None else stemming_language(locale)
            if language != source.language:
                await self._db.write(sources.change, source.id, language=language)
            if not replace(source, language=language).is_stemmed:
                await self._stem(source.id)

    async def _stem(self, source_id: int) -> None:
        source = await self._db.read(sources.get, source_id)
        if source is None or source.is_stemmed:
            return
        await self._db.write(sources.change, source.id, stemmed="under way")
        last_id = 0
        while due := await self._db.read(stems.due, source.id, source.language, after=last_id, limit=_STEMMED_AT_ONCE):
            await self._db.write(stems.save, source.language, await asyncio.to_thread(stems.of, due, source.language))
            last_id = max(due)
        await self._db.write(sources.change, source.id, stemmed=source.stemmed_when_done)

    async def _embed_all(self, among: Sequence[KnowledgeSource]) -> None:
        assert self._vector_search
        model = self._vector_search.model
        try:
            if any(source.passages for source in among) and (model.problem or not model.id):
                await model.check()  # so that the first question finds it loaded
            for source in filter(self.lacks_vectors, among):
                await self._vector_search.complete(source.id, lambda count: None)
        except ProviderError:
            self._retry_at = time.monotonic() + RETRY_SECONDS
