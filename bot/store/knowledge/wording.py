"""Tells an asker's words in a correction's question from those that staff wrote. Nothing here does I/O."""

from difflib import SequenceMatcher

from bot.store.knowledge.terms import words_in

_A_QUOTE = 3  # words in a row


def staff_wording(typed: str, asked: str) -> str:
    """Return the staff's part of a question: all of it if they wrote it anew, and otherwise the words they added."""
    ours, theirs = words_in(typed), words_in(asked)
    longest_quote = SequenceMatcher(None, ours, theirs, autojunk=False).find_longest_match().size
    if longest_quote < min(_A_QUOTE, len(ours), len(theirs)):
        return typed
    taken = set(theirs)
    return " ".join(word for word in typed.split() if (own := words_in(word)) and taken.isdisjoint(own))


def remaining(question: str, of_the_staff: str, still_asked: str) -> str:
    """Return a question without the words that its asker has taken back."""
    standing = {*words_in(of_the_staff), *words_in(still_asked)}
    if standing.issuperset(words_in(question)):
        return question
    return " ".join(word for word in question.split() if (own := words_in(word)) and standing.issuperset(own))
