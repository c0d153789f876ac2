"""Ranks the passages of some sources for a query, by words and by meaning."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bot.domain.knowledge import KnowledgeSource, SourceKind
from bot.features.knowledge.queries import Query
from bot.features.knowledge.scores import FUSED, Scores, best_first, fused, with_their_pages
from bot.features.knowledge.vector_search import Nearest, VectorSearch
from bot.store.database import Database
from bot.store.knowledge import passages

_SPARE_POSTS = 450  # passages, since many of a forum's best matches may be the same question without an answer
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
        """Return at least `depth` passages if there are that many. Posts without an answer come after all others."""
        by_words, nearest = await asyncio.gather(
            self._by_words(among, query, max(depth, FUSED)), self._by_meaning(among, query, patience)
        )
        is_english = bool(self._vector_search and self._vector_search.model.knows_only_english)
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
