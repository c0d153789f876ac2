"""Learns how much of a request a model really reads, where its server drops the rest without an error."""

import asyncio
import logging
import re
from dataclasses import dataclass, replace

from cachetools import TTLCache

from bot.core.live import LiveTurn
from bot.core.prompt.sizing import prompt_size
from bot.core.tasks import Locks
from bot.domain.agents import Agent
from bot.domain.history import Message
from bot.domain.ids import DAY
from bot.domain.prompts import Backend, Prompt
from bot.domain.turns import Break, Turn
from bot.domain.usage import Usage

log = logging.getLogger(__name__)

SMALLEST_WINDOW = 1024  # tokens; a server that reports fewer for a long request does not count at all
_FOR_THE_REQUEST = 0.75  # of a window. The rest is for the answer
_NOTICEABLE_GROWTH = 50  # words
# Any tokenizer needs at least a token for each of these: a word, or three Chinese or Japanese characters.
_WORD = re.compile(r"[\u3040-\u9fff]{3}|[^\s\u3040-\u9fff]+")

Model = tuple[str, str]  # its provider's name, and its own


@dataclass(frozen=True)
class _Count:
    """Pairs the words that a request had with the tokens that its server says it has read."""

    words: int
    tokens: int
    made_from: tuple[object, ...]  # while this stays the same, a conversation's requests only grow


class Windows:
    """Tracks each model's context window: as its server states it, or else as inferred from the reported tokens."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._asked: TTLCache[Model, bool] = TTLCache(1000, 60)
        self._told: TTLCache[Model, int] = TTLCache(1000, DAY)  # kept while the model is not loaded
        self._inferred: TTLCache[Model, int] = TTLCache(1000, DAY)  # what a request may take
        self._last_counts: TTLCache[int, _Count] = TTLCache(10_000, DAY)  # by conversation
        self._asking = Locks()

    async def fitted(self, agent: Agent, model: str) -> Agent:
        """Return the agent with `context_tokens` lowered to what this model is known to have room for."""
        if not agent.provider.may_cut_requests:
            return agent
        key = (agent.provider.name, model)
        if window := await self._ask(agent, model):
            room = int(window * _FOR_THE_REQUEST)
        else:
            room = self._inferred.get(key, agent.context_tokens)
        return replace(agent, context_tokens=room) if room < agent.context_tokens else agent

    async def was_cut(self, live: LiveTurn, prompt: Prompt, reported: Usage) -> bool:
        """Tell whether the server has dropped a part of this request. If so, `fitted` gives less from now on."""
        agent = prompt.agent
        if not agent.provider.may_cut_requests or (size := prompt_size(prompt)) < SMALLEST_WINDOW:
            return False
        key = (agent.provider.name, prompt.model)
        tokens = reported.input + reported.cache_read + reported.cache_write
        if key not in self._told:
            self._asked.pop(key, None)  # this request may have had the model loaded
        if window := await self._ask(agent, prompt.model):
            return size > window and agent.context_tokens > window * _FOR_THE_REQUEST
        if not SMALLEST_WINDOW <= tokens <= 1.5 * size:
            return False
        most_read = await self._most_read_if_cut(live, prompt, tokens)
        if most_read:
            log.warning("At %s, %s reads only about %d tokens. Requests are now kept shorter.", *key, most_read)
            self._inferred[key] = int(min(most_read, size) * _FOR_THE_REQUEST)
        return bool(most_read)

    async def _most_read_if_cut(self, live: LiveTurn, prompt: Prompt, tokens: int) -> int:
        """Return 0 unless there are too few tokens for the words, or for the words added since the last question."""
        words = await asyncio.to_thread(_words_in, prompt)
        if tokens < 0.8 * words:
            return tokens
        if Break() in live.turn.parts:  # servers count a running turn's reasoning, and leave it out of later turns
            return 0
        oldest = next(entry.id for entry in prompt.history if entry.id)
        made_from = (prompt.agent.name, prompt.model, len(prompt.tools), live.revision, oldest, _bulk_of(prompt))
        before = self._last_counts.get(live.conversation.id)
        self._last_counts[live.conversation.id] = _Count(words, tokens, made_from)
        if before is None or before.made_from != made_from or (added := words - before.words) < _NOTICEABLE_GROWTH:
            return 0
        return max(tokens, before.tokens) if tokens - before.tokens < added / 2 else 0

    async def _ask(self, agent: Agent, model: str) -> int | None:
        key = (agent.provider.name, model)
        async with self._asking[key]:
            if key not in self._asked:
                if window := await self._backend.window(agent.provider, model):
                    self._told[key] = window
                self._asked[key] = True
        return self._told.get(key)


def _words_in(prompt: Prompt) -> int:
    """Count the words that every dialect is sure to send."""
    texts = [prompt.system]
    for entry in prompt.history:
        if isinstance(entry, Message):
            texts.append(entry.spoken)
        else:
            texts += [entry.text, *(call.result for call in entry.calls if not call.by_provider)]
    return sum(len(_WORD.findall(text)) for text in texts)


def _bulk_of(prompt: Prompt) -> tuple[int, int]:
    """Measure the pictures and the results, which take more tokens than words, and can be dropped later."""
    pictures = sum(len(entry.images) for entry in prompt.history if isinstance(entry, Message))
    calls = [call for entry in prompt.history if isinstance(entry, Turn) for call in entry.calls]
    return pictures, sum(len(call.result) + len(call.pictures) for call in calls)
