"""Embeds text with all-MiniLM-L6-v2 on onnxruntime."""

import hashlib
import json
import os
import threading
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np

from epicd.domain.models import CacheableText, Vectors
from epicd.domain.passages import Encoding
from epicd.domain.values import storable
from epicd.models import hub
from epicd.models.vector_cache import VectorCache

REPO = "Xenova/all-MiniLM-L6-v2"
WIDTH = 384
MAX_TOKENS = 128  # the length that the model was trained on; the rest of a text is not read
MAX_CHARACTERS = 1500
MAX_PASSAGE_TOKENS = 256  # the model's published limit for a document
MAX_RECENT = 8192  # vectors held in memory, about 1 kB each
MAX_THREADS = 4
_MIN_THREADED_TOKENS = 24
_ENDINGS = ("", "s", "es", "ed", "d", "ing", "ly", "er")


class MiniLM:
    """Thread-safe. Loads on first use. Only the vectors of `CacheableText` are written under `cache`."""

    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._lock = threading.Lock()
        self._loaded: tuple[_Network, VectorCache] | None = None
        self.version: str | None = None  # set on load
        self._recent: OrderedDict[str, bytes] = OrderedDict()

    @staticmethod
    def fetch(cache: Path) -> tuple[Path, Path]:
        """Returns the paths of the model and its tokenizer, downloading them if needed."""
        return hub.fetch(REPO, "onnx/model_quantized.onnx", cache), hub.fetch(REPO, "tokenizer.json", cache)

    def embed(self, texts: Sequence[str]) -> Vectors:
        network, file = self._load()
        prefixes = [text[:MAX_CHARACTERS] for text in texts]
        cacheable = {prefix for prefix, text in zip(prefixes, texts, strict=True) if isinstance(text, CacheableText)}
        known = self._get_recent(prefixes)
        # A cacheable text may be in memory because a request had it first, and so not be on disk yet.
        wanted = [prefix for prefix in dict.fromkeys(prefixes) if prefix not in known or prefix in cacheable]
        if wanted:
            on_disk = {prefix: vector for prefix, vector in file.read(wanted).items() if len(vector) == 2 * WIDTH}
            known |= on_disk
            new = [prefix for prefix in wanted if prefix not in known]
            known.update(zip(new, network.run_all(new), strict=True))
            if unsaved := cacheable - on_disk.keys():
                file.write({prefix: known[prefix] for prefix in unsaved})
            self._put_recent({prefix: known[prefix] for prefix in wanted})
        packed = b"".join([known[prefix] for prefix in prefixes])
        vectors = np.frombuffer(packed, np.int16).reshape(-1, WIDTH).astype(np.float32)
        vectors /= np.sqrt(np.vecdot(vectors, vectors))[:, None]
        return vectors

    def encode(self, texts: Sequence[str]) -> list[Encoding]:
        """Also returns the contextual vector of each word. Nothing is cached."""
        return self._load()[0].encode_all(texts)

    def knows(self, word: str) -> bool:
        """Whether a word is ordinary English, going by the model's vocabulary."""
        words = self._load()[0].words
        return any(word.removesuffix(ending) in words for ending in _ENDINGS)

    def _load(self) -> tuple["_Network", VectorCache]:
        with self._lock:
            if self._loaded is None:
                model, vocabulary = self.fetch(self._cache)
                with model.open("rb") as weights:
                    version = hashlib.file_digest(weights, "sha256").hexdigest()[:16]
                file = VectorCache(self._cache / "vectors" / f"{version}-{MAX_TOKENS}.sqlite")
                self._loaded = _Network(model, vocabulary), file
                self.version = f"{REPO}@{version}"
            return self._loaded

    def _get_recent(self, texts: Sequence[str]) -> dict[str, bytes]:
        with self._lock:
            found = {text: self._recent[text] for text in texts if text in self._recent}
            for text in found:
                self._recent.move_to_end(text)
            return found

    def _put_recent(self, vectors: dict[str, bytes]) -> None:
        with self._lock:
            self._recent.update(vectors)
            while len(self._recent) > MAX_RECENT:
                self._recent.popitem(last=False)


class _Network:
    def __init__(self, model: Path, vocabulary: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Otherwise onnxruntime reports its use to its makers.
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        tokenizer = Tokenizer.from_file(vocabulary)
        tokenizer.padding = None
        tokenizer.truncation = Truncation(MAX_PASSAGE_TOKENS)
        ids = json.loads(vocabulary.read_bytes())["model"]["vocab"]
        self._pieces: list[str] = sorted(ids, key=ids.get)  # indexed by token id
        self.words = frozenset(filter(str.isalpha, self._pieces))
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # onnxruntime's pool spins between runs, on llama.cpp's cores.
        options.enable_mem_pattern = False  # Otherwise it keeps a memory plan for each text length.
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self._threads = min(MAX_THREADS, len(os.sched_getaffinity(0)))

    def run_all(self, texts: Sequence[str]) -> list[bytes]:
        tokens = [self._tokenizer.encode(storable(text)).ids for text in texts]
        tokens = [ids if len(ids) <= MAX_TOKENS else [*ids[: MAX_TOKENS - 1], ids[-1]] for ids in tokens]
        if self._threads == 1 or len(tokens) < 3 or sum(map(len, tokens)) < _MIN_THREADED_TOKENS:
            return [self._run(ids) for ids in tokens]
        # A pool for each call, so that a request never queues behind a catalog that is being indexed.
        with ThreadPoolExecutor(self._threads, "embed") as pool:
            return list(pool.map(self._run, tokens))

    def encode_all(self, texts: Sequence[str]) -> list[Encoding]:
        if self._threads <= 2 or len(texts) == 1:
            return [self._encode(text) for text in texts]
        with ThreadPoolExecutor(self._threads - 1, "embed") as pool:  # a core is left for runs
            return list(pool.map(self._encode, texts))

    def _encode(self, text: str) -> Encoding:
        tokens = self._tokenizer.encode(storable(text)).ids
        states, pieces = self._states(tokens), [self._pieces[token] for token in tokens]
        starts = [at for at, piece in enumerate(pieces) if not piece.startswith("##")]
        words = ["".join(pieces[start:end]).replace("##", "") for start, end in pairwise([*starts, len(pieces)])]
        mean = states.mean(axis=0)
        return Encoding(mean / np.sqrt(np.vecdot(mean, mean)), words, np.add.reduceat(states, starts))

    def _run(self, tokens: list[int]) -> bytes:
        mean = self._states(tokens).mean(axis=0)
        return bytes(np.rint(mean * (32767 / np.abs(mean).max())).astype(np.int16).tobytes())

    def _states(self, tokens: list[int]) -> Vectors:
        # Never batch: the model quantizes activations over its whole input, so other texts would change the vector.
        ids = np.array([tokens], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states: Vectors = self._session.run(None, feed)[0][0]
        return states
