"""Gets vectors from an embedder, and tells a text that the model refuses from a model that is away."""

import asyncio
import logging
import re
from collections.abc import Sequence
from contextlib import suppress

from bot.domain.errors import ContextOverflow, ProviderError, RequestRefused
from bot.domain.knowledge import Embedder, Embeddings
from bot.store.knowledge.vectors import Vector

log = logging.getLogger(__name__)

_BATCH = 16
_SHORTEST = 120  # characters to which a refused text is cut
_PAUSES = (0.5, 1)  # seconds, after a server's error that cannot be the text's fault
_REFUSALS = (ContextOverflow, RequestRefused)
_ONLY_ENGLISH = re.compile(r"\b(?:all-(?:minilm|mpnet)|multi-qa-|e5-\w+-v2|bge-\w+-en\b)", re.IGNORECASE)


class EmbeddingModel:
    """Splits and shortens what the model refuses. Its methods raise ProviderError only if the model takes no text."""

    def __init__(self, embedder: Embedder, settings: Embeddings) -> None:
        home = settings.provider.name if settings.provider else ""
        self.is_default = settings.is_default
        self.knows_only_english = bool(_ONLY_ENGLISH.search(settings.model))
        # Such a model's vectors are stored under a name that says that other languages have none.
        scope = "english:" if self.knows_only_english else ""
        self.name = f"{scope}{home}:{settings.model}:{settings.passage_prefix}:"
        self.id = ""  # its name and its width, once a vector has shown that
        self.problem = ""  # why the last request failed
        self.batch_size = _BATCH  # which shrinks to what the provider takes
        self._embedder = embedder
        self._settings = settings

    async def check(self) -> None:
        """Embed a text that any model takes."""
        for pause in (*_PAUSES, None):
            try:
                await self._embed(["Hello."])
                return
            except _REFUSALS as error:
                if pause is None or not error.transient:
                    self._note(error)
                    raise ProviderError(error.phrase) from error
            await asyncio.sleep(pause)

    async def of_question(self, text: str) -> Vector | None:
        return await self._alone(self._settings.query_prefix, text)

    async def of_passages(self, texts: Sequence[str]) -> list[Vector | None]:
        """Return a vector for each text, or None for one that the model refuses."""
        prefix = self._settings.passage_prefix
        if len(texts) <= 1:
            return [await self._alone(prefix, text) for text in texts]
        try:
            return [*await self._embed([prefix + text for text in texts])]
        except _REFUSALS as error:
            is_final = not error.transient
        half = (len(texts) + 1) // 2
        found = [*await self.of_passages(texts[:half]), *await self.of_passages(texts[half:])]
        if is_final and all(found):
            self.batch_size = min(self.batch_size, half)
        return found

    async def _alone(self, prefix: str, text: str) -> Vector | None:
        """Embed one text. Some servers refuse one that is too long for their model, instead of cutting it."""
        with suppress(*_REFUSALS):
            return (await self._embed([prefix + text]))[0]
        await self.check()
        while True:
            text = text[: max(len(text) // 2, _SHORTEST)]
            with suppress(*_REFUSALS):
                return (await self._embed([prefix + text]))[0]
            if len(text) <= _SHORTEST:
                return None

    async def _embed(self, texts: Sequence[str]) -> list[Vector]:
        try:
            found = await self._embedder.embed(texts)
        except _REFUSALS:
            raise
        except ProviderError as error:
            self._note(error)
            raise
        self.id = f"{self.name}{len(found[0])}"
        self.problem = ""
        return await asyncio.to_thread(lambda: list(map(Vector.of, found)))

    def _note(self, error: ProviderError) -> None:
        if not self.problem:
            log.warning("Search by meaning is unavailable, so the words alone decide. `threadwise doctor` says why.")
        self.problem = str(error)
