"""This module searches by meaning. While the model is unavailable it finds nothing, and words alone decide."""

import asyncio
import heapq
import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence

from cachetools import LRUCache

from bot.core.tasks import Tasks
from bot.domain.errors import ContextOverflow, ProviderError, RequestRefused
from bot.domain.knowledge import Embedder, Embeddings, KnowledgeSource
from bot.store.database import Database
from bot.store.knowledge import sources, vectors
from bot.store.knowledge.vectors import Vector

log = logging.getLogger(__name__)

_BATCH = 16
_SHORTEST = 120  # characters to which a passage is cut
_COMPARED = 300  # of the nearest by their signs
_MOST_HELD = 400_000  # passages whose signs are in memory, at 150 bytes each
_REST_SECONDS = 30  # after a failure
_LOADED_AT_ONCE = 2000


class VectorSearch:
    """Makes the passages' vectors, and compares a question's with them."""

    def __init__(self, db: Database, embedder: Embedder, settings: Embeddings, tasks: Tasks) -> None:
        self.problem = ""  # why the last request failed
        self._db = db
        self._embedder = embedder
        self._settings = settings
        self._tasks = tasks
        self._model = ""  # its name and its width, once a vector has shown that
        self._failed_at = -math.inf
        self._signs: LRUCache[tuple[int, str], dict[int, int]] = LRUCache(_MOST_HELD, getsizeof=len)

    def covers(self, source: KnowledgeSource) -> bool:
        return not source.passages or source.embedded == source.embedded_by(self._model)

    async def try_model(self) -> None:
        """Which also shows how wide its vectors are. Raises ProviderError."""
        await self._embed(["Hello."])

    async def complete(self, source_id: int, progress: Callable[[int], None]) -> None:
        """Give each passage a vector from today's model. Raises ProviderError."""
        source = await self._db.read(sources.get, source_id)
        if source and source.passages and not self._model:
            await self.try_model()
        if source is None or self.covers(source):
            return None
        model = self._model
        last_id = 0
        while texts := await self._db.read(vectors.missing, source.id, model, after=last_id, limit=_BATCH):
            found = await self._embed_passages([self._settings.passage_prefix + text for text in texts.values()])
            if self._model != model:
                return await self.complete(source_id, progress)
            await self._db.write(vectors.save, model, dict(zip(texts, found, strict=True)))
            last_id = max(texts)
            progress(len(texts))
        return await self._db.write(sources.change, source.id, embedded=source.embedded_by(model))

    async def rank(self, text: str, among: Sequence[KnowledgeSource], limit: int, patience: float) -> dict[int, float]:
        """Some passages with vectors would crowd out those without, so it takes all of them or nothing."""
        if time.monotonic() < self._failed_at + _REST_SECONDS:
            return {}
        # A model that is still loading goes on with that, for the next question.
        ranking = self._tasks.spawn(self._rank(text, among, limit))
        done, _ = await asyncio.wait([ranking], timeout=patience)
        if not done:
            self._failed_at = time.monotonic()
        return ranking.result() if done else {}

    async def _rank(self, text: str, among: Sequence[KnowledgeSource], limit: int) -> dict[int, float]:
        if self._model and not all(map(self.covers, among)):
            return {}
        try:
            (question,) = await self._embed([self._settings.query_prefix + text])
        except ProviderError:
            return {}
        if not all(map(self.covers, among)):
            return {}
        signs = [await self._signs_of(source) for source in among]
        near = await asyncio.to_thread(_nearest, int.from_bytes(question.signs), signs)
        return await asyncio.to_thread(_best, question, await self._db.read(vectors.get, near), limit)

    async def _signs_of(self, source: KnowledgeSource) -> dict[int, int]:
        key = (source.id, source.embedded)
        if (signs := self._signs.get(key)) is None:
            signs = {}
            last_id = 0
            while more := await self._db.read(vectors.signs, source.id, after=last_id, limit=_LOADED_AT_ONCE):
                signs |= more
                last_id = max(more)
            for outdated in [other for other in self._signs if other[0] == source.id]:
                del self._signs[outdated]
            if 0 < len(signs) <= _MOST_HELD:
                self._signs[key] = signs
        return signs

    async def _embed_passages(self, texts: Sequence[str]) -> list[Vector]:
        """Some servers refuse a text that is too long for their model, instead of cutting it."""
        try:
            return await self._embed(texts)
        except (ContextOverflow, RequestRefused):
            if (shorter := max(map(len, texts)) // 2) < _SHORTEST:
                raise
            return await self._embed_passages([text[:shorter] for text in texts])

    async def _embed(self, texts: Sequence[str]) -> list[Vector]:
        try:
            found = await self._embedder.embed(texts)
        except ProviderError as error:
            if not self.problem:
                log.warning("Search by meaning is away, so the words alone decide. `threadwise doctor` says why.")
            self.problem = str(error)
            self._failed_at = time.monotonic()
            raise
        settings = self._settings
        home = settings.provider.name if settings.provider else ""
        self._model = f"{home}:{settings.model}:{settings.passage_prefix}:{len(found[0])}"
        self.problem = ""
        self._failed_at = -math.inf
        return await asyncio.to_thread(lambda: list(map(Vector.of, found)))


def _nearest(wanted: int, held: Sequence[Mapping[int, int]]) -> list[int]:
    distances = (((own ^ wanted).bit_count(), n) for signs in held for n, own in signs.items())
    return [passage_id for _, passage_id in heapq.nsmallest(_COMPARED, distances)]


def _best(question: Vector, candidates: Mapping[int, Vector], limit: int) -> dict[int, float]:
    scores = {passage_id: question.cosine(vector) for passage_id, vector in candidates.items()}
    return {passage_id: scores[passage_id] for passage_id in heapq.nlargest(limit, scores, scores.__getitem__)}
