"""Turns texts into vectors with a sentence model in ONNX format."""

import json
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy
import onnxruntime
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError
from tokenizers import Tokenizer

from bot.domain.phrases import verbatim

from . import Unreadable

_TOKENS = 256
# The quantised ones are a quarter of the size, and rank as well.
_MODELS = ("onnx/model_quantized.onnx", "onnx/model_quint8_avx2.onnx", "onnx/model.onnx", "model.onnx")


def answer(data: bytes, model: str, text: str) -> dict[str, Any]:
    try:
        return {"vector": _load(model).embed(text)}
    except Unreadable:
        raise
    except Exception as error:  # three libraries, each with errors of its own
        raise Unreadable(verbatim(f"{type(error).__name__}: {str(error).strip().splitlines()[0][:300]}")) from None


class _Model:
    """Loads an ONNX model and its tokenizer, and embeds one text at a time. A text that is too long is truncated."""

    def __init__(self, name: str) -> None:
        weights = _file(name, *_MODELS)
        vocabulary = _file(name, "tokenizer.json")
        if not (weights and vocabulary):
            raise Unreadable(verbatim("onnx/model.onnx and tokenizer.json are not there, or could not be downloaded"))
        self._tokenizer = Tokenizer.from_file(str(vocabulary))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_TOKENS)
        pooling = _file(name, "1_Pooling/config.json")
        self._takes_first = bool(pooling and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token"))
        options = onnxruntime.SessionOptions()
        options.enable_cpu_mem_arena = False
        options.intra_op_num_threads = 1  # the bot needs a core too
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        outputs = [output.name for output in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]

    def embed(self, text: str) -> list[float]:
        tokens = self._tokenizer.encode(text)
        inputs = {"input_ids": tokens.ids, "attention_mask": tokens.attention_mask, "token_type_ids": tokens.type_ids}
        feed = {own.name: numpy.array([inputs[own.name]], numpy.int64) for own in self._session.get_inputs()}
        (output,) = self._session.run([self._output], feed)[0]
        if output.ndim == 2:
            output = output[0] if self._takes_first else output.mean(axis=0)
        vector: list[float] = output.tolist()
        return vector


_load = cache(_Model)


def _file(model: str, *names: str) -> Path | None:
    """Return the first of the named files that the model has. Once a file is downloaded, the hub is not asked again."""
    if Path(model).is_absolute():
        return next((path for name in names if (path := Path(model, name)).is_file()), None)
    cached = {name: try_to_load_from_cache(model, name) for name in names}
    for found in cached.values():
        if isinstance(found, str):
            return Path(found)
    for name in names:
        if cached[name] is None:  # and not known to be missing
            with suppress(EntryNotFoundError):
                return Path(hf_hub_download(model, name))
    return None
