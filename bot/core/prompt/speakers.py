"""Annotates a history so that the model can tell who said what, and when. Nothing here does I/O."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime

from bot.domain.history import Conversation, Entry, Member, Message, Turn, turn_of
from bot.domain.ids import time_of


def day_of(snowflake: int) -> date:
    return datetime.fromtimestamp(time_of(snowflake), UTC).date()


def with_asides(conversation: Conversation, entries: Sequence[Entry], own_agent: str) -> list[Entry]:
    """Inserts a note into the history wherever a new day has begun, or another agent has taken over."""
    agents = {entry.id: entry.agent for entry in entries if isinstance(entry, Turn)}
    noted: list[Entry] = []
    day = day_of(conversation.id)
    agent = own_agent
    for entry in entries:
        turn_id = turn_of(entry)
        notes = []
        if turn_id and day_of(turn_id) != day:
            day = day_of(turn_id)
            notes.append(f"[Today is {day:%A, %Y-%m-%d} (UTC).]")
        if agents.get(turn_id, agent) != agent:
            agent = agents[turn_id]
            whose = "your own" if agent == own_agent else f'not yours, but those of another agent, "{agent}"'
            notes.append(f"[The answers from here on are {whose}.]")
        noted += [*(Message(0, Member(0, ""), note, turn_id=turn_id) for note in notes), entry]
    return noted


def with_distinct_names(entries: Iterable[Entry], summary: str) -> list[Entry]:
    """Tells apart people who have the same name, by adding a number to the name of the later one.

    A person keeps that number for as long as the summary has it.
    """
    holders: dict[str, int] = {}

    def distinct(person: Member) -> Member:
        if not person.name:
            return person
        tagged = person.tagged()
        if tagged.name in summary:
            return tagged
        name = unicodedata.normalize("NFKC", person.name).casefold()
        return person if holders.setdefault(name, person.id) == person.id else tagged

    def renamed(message: Message) -> Message:
        quotes = tuple(replace(quote, author=distinct(quote.author)) for quote in message.quotes)
        author = distinct(message.author)
        return replace(message, author=author, quotes=quotes) if quotes or author is not message.author else message

    return [renamed(entry) if isinstance(entry, Message) else entry for entry in entries]
