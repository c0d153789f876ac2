"""Combines what words and meaning have found into one order of passages. Nothing here does I/O."""

from collections import defaultdict
from collections.abc import Container, Mapping
from itertools import islice

Scores = Mapping[int, float]  # by passage, the best first

FUSED = 50  # passages from each of the two rankings
_TELLING = 10  # of the best matches by words, which show the language that a question is about
_PAGE_WEIGHT = 0.7
_PAGE_BEST = 3


def fused(by_words: Scores, by_meaning: Scores, embedded: Container[int], weight: float) -> Scores:
    """Scale both rankings from 0 to 1, and give meaning this `weight`.

    A passage that is not `embedded`, such as one in another language, is judged by its words alone. The more of the
    best matches are such passages, the less meaning counts for the others, which would otherwise crowd them out.
    """
    words, meaning = _scaled(by_words), _scaled(by_meaning)
    if telling := dict(islice(words.items(), _TELLING)):
        weight *= sum(score for n, score in telling.items() if n in embedded) / sum(telling.values())
    scores = {
        n: weight * meaning.get(n, 0) + (1 - weight) * words.get(n, 0) if n in embedded else words[n]
        for n in (*words, *meaning)
    }
    return best_first(scores)


def with_their_pages(scores: Scores, page_of: Mapping[int, int]) -> Scores:
    """Raise each passage by its page's best scores, since the answer is often beside the passage that matches."""
    by_page = defaultdict(list)
    for n, score in scores.items():
        by_page[page_of[n]].append(score)
    bonus = {page: _PAGE_WEIGHT * sum(own[:_PAGE_BEST]) / _PAGE_BEST for page, own in by_page.items()}
    return best_first({n: score + bonus[page_of[n]] for n, score in scores.items()})


def best_first(scores: Scores) -> Scores:
    return dict(sorted(scores.items(), key=lambda item: item[1], reverse=True))


def _scaled(ranking: Scores) -> Scores:
    best = dict(islice(ranking.items(), FUSED))
    lowest = min(best.values(), default=0)
    spread = max(best.values(), default=0) - lowest
    return {n: (score - lowest) / spread if spread else 1 for n, score in best.items()}
