"""Judges whether a question is like the one that a correction answers. Nothing here does I/O.

A correction overrides the documents, so it takes more than the word or two that bring any other passage along.
"""

import re
from collections.abc import Mapping

from bot.domain.corrections import Correction
from bot.features.knowledge.queries import Query
from bot.features.knowledge.small_talk import topic_words
from bot.store.knowledge.languages import stemmer, stop_words

MOST_GIVEN = 3
_ALIKE = 0.55  # as a share of the words, and as the cosine of an English model
_WEIGHT_OF_THE_ANSWER = 0.5
_QUESTION = re.compile(r"[^.!?。！？\n]+[?？]")


def alike(query: Query, candidates: Mapping[int, Correction], cosines: Mapping[int, float], language: str) -> list[int]:
    """Return the passages of the corrections that are most like a query. The newest comes first, since it holds."""
    stem = stemmer(language or "en")

    def topic(text: str) -> frozenset[str]:
        words = (word for line in text.splitlines() for word in topic_words(line))
        return frozenset(stem(word) for word in words if word not in stop_words(language))

    def topics(text: str) -> set[frozenset[str]]:
        """Return the words of the whole text, and those of each question in it."""
        return {topic(part) for part in (text, *_QUESTION.findall(text))}

    asked = {topic(query.title), *topics(f"{query.title}\n{query.wording}"), topic(query.errors)} - {frozenset()}
    scores = {}
    for passage_id, correction in candidates.items():
        answer, questions = topic(correction.answer), topics(correction.question)
        by_words = (_likeness(own, question, answer) for own in asked for question in questions)
        scores[passage_id] = max([cosines.get(passage_id, 0), *by_words])
    best = sorted((n for n in scores if scores[n] >= _ALIKE), key=lambda n: (scores[n], candidates[n].id))[-MOST_GIVEN:]
    return sorted(best, key=lambda n: candidates[n].id, reverse=True)


def _likeness(asked: frozenset[str], question: frozenset[str], answer: frozenset[str]) -> float:
    """Return the share of the asked words that the correction has, or of its question's words that were asked."""
    shared = asked & (question | answer)
    if len(shared) < 2:
        return float(asked == question)
    if shared == asked:
        return 1
    in_the_question = len(asked & question)
    in_the_answer = (len(shared) - in_the_question) * (_WEIGHT_OF_THE_ANSWER if question else 1)
    of_the_question = in_the_question / len(question) if in_the_question >= 2 else 0
    return max((in_the_question + in_the_answer) / len(asked), of_the_question)
