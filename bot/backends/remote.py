"""Holds what the dialects for remote agents share, above all the rule for when an agent's memory may be used again.

A remote agent may keep its own copy of a conversation, and nothing removes a message from that copy. So each response
ends with a bookmark: an Opaque part that holds the agent's ids, and is bound to a digest of what the agent was told.
The next request uses the bookmark only if the history still has that digest. Otherwise the agent starts afresh.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import ClassVar

from bot.backends.dialect import Dialect
from bot.backends.failures import with_quote
from bot.domain.errors import ProviderError
from bot.domain.history import Entry, Message
from bot.domain.phrases import Phrase
from bot.domain.prompts import Prompt
from bot.domain.text import Json
from bot.domain.turns import Opaque, Part, Turn, TurnState

NO_ANSWER = "[no answer]"


class RemoteDialect(Dialect):
    """Serves as the base of the dialects whose `base_url` is an agent that runs its own model and tools."""

    models_path = ""
    may_answer_whole = True
    statuses_in_doubt: ClassVar[tuple[int, ...]] = (500, *Dialect.statuses_in_doubt)  # it may have crashed at work

    def __init__(self, prompt: Prompt) -> None:
        super().__init__(prompt)
        *self.before, turn = prompt.history
        assert isinstance(turn, Turn)
        self.turn = turn
        # A retry that succeeds takes the old answer out of the history, which raises the revision once.
        self.digest = _digest(prompt, self.before, prompt.revision + (1 if turn.replaces else 0))

    @property
    def asked(self) -> list[Message]:
        """Return what members have written since the turn before."""
        messages = (entry for entry in self.before if isinstance(entry, Message))
        return [message for message in messages if message.id and message.turn_id == self.turn.id]

    @property
    def reply(self) -> str:
        """Return the answer to an agent's question without names or quotes, since code may compare it with a choice."""
        return "\n".join(replace(message, quotes=()).body for message in self.asked if message.asks)

    @property
    def previous_turn(self) -> Turn | None:
        return next((entry for entry in reversed(self.before) if isinstance(entry, Turn)), None)

    def bookmark_in(self, turn: Turn, parts: Iterable[Part]) -> Opaque | None:
        """Return the last bookmark among these parts of a turn, unless another provider made it or it was refused."""
        if turn.provider != self.prompt.agent.provider.name or turn.id <= self.prompt.plain_until:
            return None
        return next((part for part in reversed(list(parts)) if isinstance(part, Opaque)), None)

    def left_off(self) -> Json:
        """Return the data of the previous turn's bookmark, if the agent has seen exactly the history up to there."""
        previous = self.previous_turn
        if previous is None or previous.state is not TurnState.DONE or self.turn.replaces:
            return {}
        bookmark = self.bookmark_in(previous, previous.parts)
        seen = _digest(self.prompt, self.before[: self.before.index(previous)], self.prompt.revision)
        return bookmark.data if bookmark and bookmark.bound_to == seen else {}


def agent_failure(error: object) -> ProviderError:
    """Return the error for work that the agent took on and could not finish. Such a request is never sent again."""
    return ProviderError(with_quote(Phrase("The agent could not finish this, and may have done a part of it."), error))


def as_json_block(value: object) -> str:
    """Show structured data to members as a block of code."""
    text = json.dumps(value, ensure_ascii=False, indent=2).replace("`", "\\u0060")
    return f"```json\n{text}\n```"


def _digest(prompt: Prompt, entries: Sequence[Entry], revision: int) -> str:
    said = [(entry.id, entry.spoken if isinstance(entry, Message) else entry.text) for entry in entries]
    agent = prompt.agent
    return hashlib.sha256(json.dumps([agent.name, agent.provider.base_url, revision, said]).encode()).hexdigest()[:32]
