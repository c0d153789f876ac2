"""Ranks the passages of some sources for a query, by words and by meaning."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from bot.domain.knowledge import KnowledgeSource, SourceKind
from bot.features.knowledge.corrections import likeness
from bot.features.knowledge.queries import Query
from bot.features.knowledge.scores import FUSED, Scores, best_first, fused, with_their_pages
from bot.features.knowledge.vector_search import Nearest, VectorSearch
from bot.store.database import Database
from bot.store.knowledge import corrections, passages, sources

_SPARE_POSTS = 450  # passages, since many of a forum's best matches may be the same question without an answer
_CORRECTIONS_JUDGED = 30
_ENGLISH_MODELS_WEIGHT = 0.6
_OTHER_MODELS_WEIGHT = 0.5
_RELATED = 0.3  # the cosine that an English model gives a text on the same subject; other models' scales differ


@dataclass(frozen=True)
class Ranker:
    """Orders passages by their scores, with each solved post's fix ahead of the post's other passages."""

    _db: Database
    _vector_search: VectorSearch | None

    async def rank(
        self, among: Sequence[KnowledgeSource], query: Query, depth: int, patience: float, *, is_unasked: bool
    ) -> Scores:
        """Return at least `depth` passages if there are that many. Corrections come first, or not at all."""
        corrected = {source.id: source for source in among if source.kind is SourceKind.CORRECTIONS}
        others = [source for source in among if source.id not in corrected]
        by_words, nearest = await asyncio.gather(
            self._by_words(others, query, max(depth, FUSED)), self._by_meaning(among, query, patience)
        )
        cosines = {n: cosine for n, cosine in nearest.cosines.items() if sources.of_passage(n) in corrected}
        nearest = replace(nearest, cosines={n: cosine for n, cosine in nearest.cosines.items() if n not in cosines})
        scores = await self._combined(others, by_words, nearest, is_unasked=is_unasked)
        first = await self._corrections(list(corrected.values()), query, cosines) if corrected else []
        return {**dict.fromkeys(first, max(scores.values(), default=1)), **scores}

    @property
    def _is_english(self) -> bool:
        return bool(self._vector_search and self._vector_search.model.knows_only_english)

    async def _corrections(self, among: Sequence[KnowledgeSource], query: Query, cosines: Scores) -> list[int]:
        """Return those that answer a like question. Meaning counts only with a model whose scale is known."""
        cosines = dict(islice(cosines.items(), _CORRECTIONS_JUDGED)) if self._is_english else {}
        by_words = await self._by_words(among, query, _CORRECTIONS_JUDGED)
        candidates = await self._db.read(corrections.behind, {*by_words, *cosines})
        return await asyncio.to_thread(likeness.alike, query, candidates, cosines, among[0].language)

    async def _combined(
        self, among: Sequence[KnowledgeSource], by_words: Scores, nearest: Nearest, *, is_unasked: bool
    ) -> Scores:
        """Make one ranking of the two. Posts without an answer come after all others."""
        is_english = self._is_english
        # Something is always nearest, so without a word in common it takes more to show that the knowledge is meant.
        is_related = max(nearest.cosines.values(), default=0) >= _RELATED if is_english else not is_unasked
        if not (by_words or is_related):
            return {}
        page_of, unanswered = await self._db.read(passages.pages_of, {*by_words, *nearest.cosines})

        def answering(ranking: Scores) -> Scores:
            return {n: score for n, score in ranking.items() if n in page_of and n not in unanswered}

        weight = _ENGLISH_MODELS_WEIGHT if is_english else _OTHER_MODELS_WEIGHT
        scores = fused(answering(by_words), answering(nearest.cosines), nearest.searched, weight)
        scores = with_their_pages(scores, page_of)
        if any(source.kind is SourceKind.FORUM for source in among):
            scores = await self._with_fixes(scores, page_of)
        return {n: scores.get(n, 0) for n in (*scores, *answering(by_words), *by_words)}

    async def _by_words(self, among: Sequence[KnowledgeSource], query: Query, depth: int) -> Scores:
        """Search each language's sources by its own stems. All share one index, so their scores compare."""
        groups = defaultdict(list)
        for source in among:
            groups[source.language, source.is_stemmed, source.kind is SourceKind.FORUM].append(source.id)
        scores: dict[int, float] = {}
        for (language, is_stemmed, is_forum), ids in groups.items():
            terms = query.terms(language)
            if not is_stemmed:  # some passages are still indexed under their whole words
                terms += [term for term in query.terms() if term not in terms]
            scores |= await self._db.rank(terms, ids, depth + _SPARE_POSTS if is_forum else depth)
        return best_first(scores)

    async def _by_meaning(self, among: Sequence[KnowledgeSource], query: Query, patience: float) -> Nearest:
        return await self._vector_search.nearest(query.gist, among, patience) if self._vector_search else Nearest()

    async def _with_fixes(self, scores: Scores, page_of: Mapping[int, int]) -> Scores:
        fixes = await self._db.read(passages.fixes_on, {page_of[n] for n in scores})
        ordered: dict[int, float] = {}
        for n, score in scores.items():
            for passage_id in (*fixes.pop(page_of[n], ()), n):
                ordered.setdefault(passage_id, score)
        return ordered
