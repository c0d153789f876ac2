"""Searches passages by meaning. Whenever that cannot be had, it finds nothing, and the words alone decide."""

import asyncio
import heapq
import math
import time
from collections import ChainMap
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field

from cachetools import LRUCache

from bot.core.tasks import Tasks
from bot.domain.errors import ProviderError
from bot.domain.knowledge import KnowledgeSource
from bot.features.knowledge.embedding_model import EmbeddingModel
from bot.store.database import Database
from bot.store.knowledge import sources, vectors
from bot.store.knowledge.languages import may_be_english
from bot.store.knowledge.vectors import Vector

_COMPARED = 300  # of the nearest by their signs
_MOST_HELD = 400_000  # passages whose signs are in memory, at 150 bytes each
_REST_SECONDS = 30  # for which no question waits for a model that has failed or been slow
_LOADED_AT_ONCE = 2000


@dataclass(frozen=True)
class Nearest:
    """Holds the passages that are nearest to a question in meaning."""

    cosines: Mapping[int, float] = field(default_factory=dict)  # by passage, the nearest first
    searched: Container[int] = ()  # all the passages that have a vector


class VectorSearch:
    """Makes the passages' vectors, and compares a question's with them."""

    def __init__(self, db: Database, model: EmbeddingModel, tasks: Tasks) -> None:
        self.model = model
        self._db = db
        self._tasks = tasks
        self._failed_at = -math.inf
        self._signs: LRUCache[tuple[int, str], dict[int, int]] = LRUCache(_MOST_HELD, getsizeof=len)

    @property
    def is_resting(self) -> bool:
        return time.monotonic() < self._failed_at + _REST_SECONDS

    def covers(self, source: KnowledgeSource) -> bool:
        """Tell whether the model has seen each of a source's passages. Until it has been asked, its name decides."""
        model, _, revision = source.embedded.rpartition(" ")
        is_same = model == self.model.id if self.model.id else model.startswith(self.model.name)
        return not source.passages or (is_same and revision == str(source.revision))

    async def complete(self, source_id: int, progress: Callable[[int], None]) -> None:
        """Give a vector to each passage that the model can read. Raises ProviderError."""
        source = await self._db.read(sources.get, source_id)
        if source and source.passages and not self.model.id:
            await self.model.check()
        if source is None or self.covers(source):
            return None
        model = self.model.id
        last_id = 0
        while texts := await self._db.read(
            vectors.missing, source.id, model, after=last_id, limit=self.model.batch_size
        ):
            readable = await asyncio.to_thread(self._readable, texts)
            found = dict(zip(readable, await self.model.of_passages(list(readable.values())), strict=True))
            if self.model.id != model:
                return await self.complete(source_id, progress)
            await self._db.write(vectors.save, model, {passage_id: found.get(passage_id) for passage_id in texts})
            last_id = max(texts)
            progress(sum(map(bool, found.values())))
        self._failed_at = -math.inf
        return await self._db.write(sources.change, source.id, embedded=source.embedded_by(model))

    async def nearest(self, text: str, among: Sequence[KnowledgeSource], patience: float) -> Nearest:
        """Search the sources that have been embedded, of which the very newest passages may have no vector yet."""
        among = [source for source in among if source.embedded.startswith(self.model.name)]
        if self.is_resting or not (among and text):
            return Nearest()
        # A model that is still loading goes on with that, for the next question.
        search = self._tasks.spawn(self._nearest(text, among))
        done, _ = await asyncio.wait([search], timeout=patience)
        if not done:
            self._failed_at = time.monotonic()
        return search.result() if done else Nearest()

    def _readable(self, texts: Mapping[int, str]) -> dict[int, str]:
        """Leave out other languages for an English model, whose vectors of them are worse than none."""
        return {n: text for n, text in texts.items() if not self.model.knows_only_english or may_be_english(text)}

    async def _nearest(self, text: str, among: Sequence[KnowledgeSource]) -> Nearest:
        signs = {source: await self._signs_of(source) for source in among}
        try:
            question = await self.model.of_question(text) if any(signs.values()) else None
        except ProviderError:
            self._failed_at = time.monotonic()
            return Nearest()
        self._failed_at = -math.inf
        if question is None:
            return Nearest()
        model = self.model.id
        held = [own for source, own in signs.items() if source.embedded.startswith(f"{model} ")]
        near = await asyncio.to_thread(_nearest_by_signs, int.from_bytes(question.signs), held)
        cosines = await asyncio.to_thread(_cosines, question, await self._db.read(vectors.get, near, model))
        return Nearest(cosines, ChainMap(*held))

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
            if len(signs) <= _MOST_HELD:
                self._signs[key] = signs
        return signs


def _nearest_by_signs(wanted: int, held: Sequence[Mapping[int, int]]) -> list[int]:
    distances = (((own ^ wanted).bit_count(), n) for signs in held for n, own in signs.items())
    return [passage_id for _, passage_id in heapq.nsmallest(_COMPARED, distances)]


def _cosines(question: Vector, candidates: Mapping[int, Vector]) -> dict[int, float]:
    cosines = {passage_id: question.cosine(vector) for passage_id, vector in candidates.items()}
    return dict(sorted(cosines.items(), key=lambda item: item[1], reverse=True))
