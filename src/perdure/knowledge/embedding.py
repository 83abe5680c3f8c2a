"""Text as vectors of length 1, from a local ONNX model or an OpenAI-compatible endpoint."""

import asyncio
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from perdure.config import Config
from perdure.errors import CallError
from perdure.knowledge.bases import LOCAL, MAX_DIMENSIONS
from perdure.providers.endpoints import resolve
from perdure.tools.threads import in_thread

if TYPE_CHECKING:
    from perdure.providers.connections import Connections

logger = logging.getLogger("perdure")

Vectors = NDArray[np.float32]

MAX_TOKENS = 512
TEXTS_IN_A_REQUEST = 32
REQUEST_SECONDS = 120
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")


class LocalModel:
    """A sentence-embedding model with mean pooling, in a folder or on Hugging Face."""

    def __init__(self, place: str, root: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        weights, vocabulary = _files(place, root)
        tokenizer = Tokenizer.from_file(vocabulary)
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        # Its own threads would spin on cores that the worker and Postgres need. Texts run side by side instead.
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])

    def embed(self, text: str) -> Vectors:
        """One at a time: a quantised model's result would depend on the rest of a batch."""
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {one.name: known[one.name] for one in self._session.get_inputs()})[0]
        vector: Vectors = states.reshape(-1, states.shape[-1]).mean(axis=0)
        return vector


def _files(place: str, root: Path) -> tuple[str, str]:
    if (folder := root / place).is_dir():
        weights = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), folder / _WEIGHTS[-1])
        return str(weights), str(folder / "tokenizer.json")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    cached = [path for name in _WEIGHTS if isinstance(path := try_to_load_from_cache(place, name), str)]
    if cached and isinstance(vocabulary := try_to_load_from_cache(place, "tokenizer.json"), str):
        return cached[0], vocabulary
    logger.warning("Downloading the embedding model %s, once.", place)
    vocabulary = hf_hub_download(place, "tokenizer.json")
    try:
        return hf_hub_download(place, _WEIGHTS[0]), vocabulary
    except EntryNotFoundError:
        return hf_hub_download(place, _WEIGHTS[1]), vocabulary


class Embedder:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._local: dict[str, LocalModel] = {}
        self._loading = asyncio.Lock()
        self._connections: Connections | None = None
        # Apart, so that a query never queues behind a document.
        self._for_documents = ThreadPoolExecutor(4, "perdure-embed")
        self._for_queries = ThreadPoolExecutor(4, "perdure-query")

    async def close(self) -> None:
        for threads in (self._for_documents, self._for_queries):
            threads.shutdown(wait=False, cancel_futures=True)
        if self._connections is not None:
            await self._connections.close()

    async def embed(self, model: str, texts: Sequence[str], *, urgent: bool = False) -> Vectors:
        parts: list[Vectors] = []
        for batch in map(list, batched(texts, TEXTS_IN_A_REQUEST, strict=False)):
            given = await (self._here(model, batch, urgent) if model.startswith(LOCAL) else self._remote(model, batch))
            parts.append(_normalised(model, given, len(batch), parts[0].shape[1] if parts else None))
        return np.concatenate(parts)

    async def _here(self, model: str, texts: list[str], urgent: bool) -> list[Any]:
        threads, loop = self._for_queries if urgent else self._for_documents, asyncio.get_running_loop()
        try:
            if model not in self._local:
                async with self._loading:
                    if model not in self._local:
                        self._local[model] = await in_thread(lambda: LocalModel(model[len(LOCAL) :], self._config.root))
            return await asyncio.gather(*(loop.run_in_executor(threads, self._local[model].embed, t) for t in texts))
        except Exception as error:  # Three libraries, none with a common class of error.
            cause = " ".join(str(error).split())[:300].rstrip(".")
            fix = "It must be a folder, or a repository on Hugging Face, with tokenizer.json and onnx/model.onnx."
            raise CallError("no_model", f"The embedding model '{model}' can't be used: {cause}. {fix}") from None

    async def _remote(self, model: str, texts: list[str]) -> list[Any]:
        from perdure.providers.connections import Connections

        if (endpoint := resolve(self._config, model)) is None:
            raise CallError("unknown_model", f"The model '{model}' gives no embeddings.")
        self._connections = self._connections or Connections()
        return await self._connections.embed(endpoint, texts, REQUEST_SECONDS)


def _normalised(model: str, given: list[Any], count: int, dimensions: int | None) -> Vectors:
    try:
        vectors = np.array(given, np.float32)
    except TypeError, ValueError:
        vectors = np.empty(0, np.float32)
    shaped = vectors.ndim == 2 and vectors.shape == (count, dimensions or vectors.shape[1])
    if not (shaped and 0 < vectors.shape[1] <= MAX_DIMENSIONS and np.isfinite(vectors).all()):
        raise CallError("bad_reply", f"The model '{model}' did not give one vector of numbers a text.", retry=True)
    unit: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return unit


def as_literal(vector: Vectors) -> str:
    """As pgvector reads it. Five digits are more than it keeps."""
    return f"[{','.join([f'{number:.5g}' for number in vector.tolist()])}]"
