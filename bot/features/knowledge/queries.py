"""Builds a search from what matters in a post: its title, its question, its errors and its identifiers."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from bot.domain.text import clean
from bot.features.knowledge import pasted
from bot.features.knowledge.small_talk import topic_words
from bot.store.knowledge.terms import identifiers, phrases, search_terms

_LONGEST_TEXT = 20_000  # characters that are looked at, from both ends of a text
_LONGEST_WORDING = 600  # characters of a member's own words
_LONGEST_GIST = 320  # characters, since a reply waits for the model, whose time grows with the text
_LONGEST_PART = 100  # of a gist, for each part other than the wording
_TITLE_WEIGHT = 3
_CONTEXT_TERMS = 24
_ENOUGH_FOR_A_TOPIC = 6  # words
_WITHIN_A_NAME = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")


@dataclass(frozen=True)
class Query:
    """Holds the parts of a question that a search goes by."""

    wording: str = ""  # the member's own words, without what they pasted
    title: str = ""
    errors: str = ""
    names: str = ""  # the identifiers in pasted code and settings
    context: str = ""  # what the question may refer to, which counts half

    def terms(self, language: str = "") -> list[str]:
        """Return the terms for a search by words. Each is repeated as often as it counts."""

        def terms_of(text: str) -> list[str]:
            return [*search_terms(text, language), *phrases(text, language)]

        errors = f"{self.errors}\n{_WITHIN_A_NAME.sub(' ', self.errors)}"  # OutOfMemoryError is also "out of memory"
        weights = dict.fromkeys([*terms_of(self.wording), *terms_of(errors), *phrases(self.names, language)], 1)
        weights |= dict.fromkeys(terms_of(self.title), _TITLE_WEIGHT)
        own = [term for term, weight in weights.items() for _ in range(weight)]
        earlier = [term for term in search_terms(self.context, language) if term not in weights][:_CONTEXT_TERMS]
        return [*own, *own, *earlier] if earlier else own

    @property
    def is_vague(self) -> bool:
        return not topic_words(self.own_text)

    @property
    def own_text(self) -> str:
        return "\n".join(filter(None, [self.title, self.wording, self.errors, self.names]))

    @property
    def gist(self) -> str:
        """Return the text for a search by meaning."""
        title, error, context = (own[:_LONGEST_PART] for own in (self.title, self.errors or self.names, self.context))
        wording = _shortened(self.wording, max(_LONGEST_PART, _LONGEST_GIST - len(title + error + context)))
        return "\n".join(filter(None, [title, wording, error, context]))


def query_for(text: str, *, title: str = "", files: Sequence[str] = (), context: str = "") -> Query:
    """Build the query for a post or a typed search. `files` has the texts of its attachments."""
    own, lines = pasted.taken_apart(clean(_both_ends(text, _LONGEST_TEXT)))
    errors = [*pasted.gist_of_pasted(lines), *(line for file in files for line in pasted.errors_in_file(file))]
    names = "" if errors else " ".join(identifiers("\n".join(lines)))
    if not (errors or topic_words(own)):  # so what was pasted is all that there is to go by
        own = "\n".join([own, *lines]).strip()
    title = title if topic_words(title) else ""
    return Query(_shortened(own, _LONGEST_WORDING), title, "\n".join(errors), names, context)


def follow_up(query: Query, earlier: Iterable[Query]) -> Query:
    """Give a query its topic from the `earlier` ones, which come newest first.

    For a vague question, such as "any other way?", the topic counts most. For "thanks", nothing else does.
    """
    topic = query.context
    for before in earlier:
        if not before.is_vague:
            topic = f"{topic}\n{before.own_text}".strip()
        if len(topic_words(topic)) >= _ENOUGH_FOR_A_TOPIC:
            break
    if not query.is_vague:
        return replace(query, context=topic)
    question = query.wording if "?" in query.wording else ""  # "luck" or "night" may be a topic after all
    return Query(topic[:_LONGEST_WORDING], context=question) if topic else Query(question)


def _shortened(wording: str, limit: int) -> str:
    """Cut a long text down to its questions, its errors and its identifiers, and then its first and last sentences."""
    if len(wording) <= limit:
        return wording
    sentences = list(dict.fromkeys(filter(None, _SENTENCE_END.split(wording))))

    def importance(place: int) -> tuple[bool, bool, int]:
        sentence = sentences[place]
        is_the_point = sentence.endswith(("?", "？")) or pasted.names_an_error(sentence)
        return is_the_point, bool(identifiers(sentence)), -min(place, len(sentences) - 1 - place)

    kept = {}
    room = limit
    for place in sorted(range(len(sentences)), key=importance, reverse=True):
        kept[place] = _both_ends(sentences[place], room)
        room -= len(kept[place]) + 1
        if room < limit / 10:
            break
    return " ".join(kept[place] for place in sorted(kept))


def _both_ends(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]}\n{text[-(limit // 2) :]}"
