"""Computes embeddings with a local ONNX model, in a child process, as the model would double the bot's memory."""

from collections.abc import Sequence
from importlib.util import find_spec

from bot.domain.errors import ProviderError, SetupError
from bot.parsing.worker import Unreadable
from bot.parsing.worker_process import WorkerProcess

_SECONDS = 900  # the first request may have to download the model


class LocalEmbedder:
    """Implements `Embedder` with a model from the Hugging Face hub or from a folder."""

    def __init__(self, model: str) -> None:
        if not all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
            raise SetupError('[embeddings] needs an extra. In the project\'s folder: pip install ".[embeddings]"')
        self._model = model
        self._worker = WorkerProcess("embeddings", idle_seconds=1800)

    async def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        try:
            answer = await self._worker.ask({"model": self._model, "texts": texts}, seconds=_SECONDS)
        except Unreadable as reason:
            raise ProviderError(f"The model {self._model} cannot be used: {reason}.") from None
        vectors: list[list[float]] = answer["vectors"]
        return vectors

    async def aclose(self) -> None:
        await self._worker.close()
