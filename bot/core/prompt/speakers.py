"""Annotates a history so that the model can tell who said what, and when. Nothing here does I/O."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace

from bot.domain.history import Entry, Message, turn_of
from bot.domain.ids import time_of
from bot.domain.members import Member
from bot.domain.text import spoken_time
from bot.domain.turns import Turn

_LATE = 120  # seconds after its last message, from which a turn is told when it began


def with_times(entries: Sequence[Entry]) -> list[Entry]:
    """Gives each message the time at which it was sent.

    The last message of a turn that began much later, as a retry may, gets that time too. Both times come from ids, so
    they are the same in every request.
    """
    last_of_turn = {entry.turn_id: entry.id for entry in entries if isinstance(entry, Message)}

    def timed(message: Message) -> Message:
        sent_at, answered_at = time_of(message.id), time_of(message.turn_id)
        when = spoken_time(sent_at)
        if last_of_turn[message.turn_id] == message.id and answered_at > sent_at + _LATE:
            when += f", answered {spoken_time(answered_at)}"
        return replace(message, when=when)

    return [timed(entry) if isinstance(entry, Message) else entry for entry in entries]


def with_channel(entries: Iterable[Entry], name: str) -> list[Entry]:
    """Names the channel from which the messages above a mention were taken."""
    return [replace(entry, channel=name) if isinstance(entry, Message) and entry.quotes else entry for entry in entries]


def with_asides(entries: Sequence[Entry], own_agent: str) -> list[Entry]:
    """Inserts a note into the history wherever another agent has taken over."""
    agents = {entry.id: entry.agent for entry in entries if isinstance(entry, Turn)}
    noted: list[Entry] = []
    agent = own_agent
    for entry in entries:
        turn_id = turn_of(entry)
        if agents.get(turn_id, agent) != agent:
            agent = agents[turn_id]
            whose = "your own" if agent == own_agent else f'not yours, but those of another agent, "{agent}"'
            noted.append(Message(0, Member(0, ""), f"[The answers from here on are {whose}.]", turn_id=turn_id))
        noted.append(entry)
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
