"""Computes embeddings with a local ONNX model, in a child process, as the model would double the bot's memory."""

import json
from collections.abc import Sequence

from bot.domain.errors import ProviderError
from bot.domain.phrases import verbatim
from bot.parsing.worker import Unreadable
from bot.parsing.worker_process import WorkerProcess

_SECONDS = 900  # the first request may have to download the model


class LocalEmbedder:
    """Implements `Embedder` with a model from the Hugging Face hub or from a folder."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._worker = WorkerProcess(idle_seconds=1800)

    async def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        """Ask for one text at a time, so that a question never waits for more than one passage."""
        return [await self._embed(text) for text in texts]

    async def _embed(self, text: str) -> list[float]:
        try:
            answer = await self._worker.run("embeddings", {"model": self._model, "text": text}, b"", seconds=_SECONDS)
        except Unreadable as reason:
            raise ProviderError(verbatim(f"The model {self._model} cannot be used: {reason}.")) from None
        vector: list[float] = json.loads(answer)["vector"]
        return vector

    async def aclose(self) -> None:
        await self._worker.close()
