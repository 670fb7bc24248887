"""Loads the local models, swaps them on a reload, and offers them through objects that outlive a swap."""

import logging
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from epicd.domain.errors import ModelError
from epicd.domain.models import (
    CallFormat,
    LanguageModel,
    ModelPrompt,
    ModelSettings,
    ModelStatus,
    ProgressCallback,
    Vectors,
    WordEmbedder,
)
from epicd.domain.passages import Encoding
from epicd.domain.values import Json, shorten
from epicd.models.embeddings import MiniLM
from epicd.models.process import environment
from epicd.models.supervisor import ClosedError, Supervisor

log = logging.getLogger(__name__)

OnLatency = Callable[[str, float], None]  # takes an operation's name and its duration in seconds


class LocalModels:
    """Blocking and thread-safe."""

    def __init__(self, cache: Path, on_latency: OnLatency = lambda _name, _seconds: None) -> None:
        self._cache = cache
        self._on_latency = on_latency
        self._loading = threading.Lock()
        self._state = threading.Lock()
        self._closed = False
        self._abort: Callable[[], None] = lambda: None
        self._settings: ModelSettings | None = None
        self._serving: Supervisor | None = None
        self._minilm: MiniLM | None = None
        self.status = ModelStatus("", "loading")
        self.language: LanguageModel = _WorkerModel(self._ask)
        self.embedder: WordEmbedder = _Embedder(self._loaded_minilm, on_latency)

    def with_progress(self, progress: ProgressCallback) -> LanguageModel:
        return _WorkerModel(partial(self._ask, progress=progress))

    def load_embedder(self, settings: ModelSettings) -> bool:
        """The embedder is small and loads first, so search and the quick path need not wait for the language model."""
        with self._loading, self._reporting(settings):
            self._load_embedder(settings)
        return self._minilm is not None

    def load(self, settings: ModelSettings, warm: Callable[[LanguageModel], None] = lambda _language: None) -> None:
        """The previous model keeps serving until this one has loaded, and if it fails to load."""
        with self._loading, self._reporting(settings):
            if settings != self._settings:
                self._swap_in(settings, warm)
            self.status = ModelStatus(settings.model, "ready")

    def close(self) -> None:
        with self._state:
            self._closed = True
        self._abort()
        if self._serving:
            self._serving.close()

    @contextmanager
    def _reporting(self, settings: ModelSettings) -> Iterator[None]:
        try:
            yield
        except ModelError as error:
            if not self._closed:
                log.error("cannot load the model %s: %s", settings.model, error)
                self._report(settings, f"cannot load {settings.model}: {error}", failed=True)

    def _swap_in(self, settings: ModelSettings, warm: Callable[[LanguageModel], None]) -> None:
        self._report(settings, f"loading {settings.model}")
        self._load_embedder(settings)
        supervisor = Supervisor(self._pull(settings.model, settings), settings) if settings.model else None
        if supervisor:
            self._report(settings, f"loading {settings.model}")
            self._on_close(supervisor.close)
            try:
                supervisor.start()
                warm(_WorkerModel(supervisor.ask))
            except ModelError:
                supervisor.close()
                raise
        retired, self._serving, self._settings = self._serving, supervisor, settings
        if retired:
            retired.close()

    def _pull(self, model: str, settings: ModelSettings) -> Path:
        """Runs in a child process, so that the download libraries and a conversion's memory stay out of the daemon."""
        command = [sys.executable, "-P", "-m", "epicd.models.pull", "--attached", f"--cache={self._cache}"]
        pipe, last = subprocess.PIPE, "the download was interrupted"
        try:
            child = subprocess.Popen(
                [*command, "--", model], stdin=pipe, stdout=pipe, stderr=pipe, env=environment(downloads=True)
            )
        except (OSError, ValueError) as error:
            raise ModelError(f"cannot start the download: {error}") from error
        self._on_close(child.kill)
        with child:
            assert child.stdout and child.stderr
            for line in child.stderr:
                last = shorten(line.decode(errors="replace").strip(), 500)
                if line.startswith((b"downloading", b"converting")):
                    log.info("%s", last)
                    self._report(settings, last)
            path = child.stdout.read().decode().removesuffix("\n")
            if child.wait():
                raise ModelError(last)
        return Path(path)

    def _load_embedder(self, settings: ModelSettings) -> None:
        if self._minilm is None:
            self._pull("", settings)
            minilm = MiniLM(self._cache)
            try:
                minilm.embed(["ready"])
                self._minilm = minilm
            except Exception as error:  # onnxruntime and tokenizers raise bare exceptions for a damaged file.
                raise ModelError(f"the embedding model under {self._cache} is unusable: {error}") from error

    def _on_close(self, abort: Callable[[], None]) -> None:
        with self._state:
            self._abort = abort
            if self._closed:
                abort()

    def _report(self, wanted: ModelSettings, detail: str, *, failed: bool = False) -> None:
        if self._settings:
            self.status = ModelStatus(self._settings.model, "ready", detail)
        else:
            self.status = ModelStatus(wanted.model, "failed" if failed else "loading", detail)

    def _ask(self, operation: str, *arguments: object, progress: ProgressCallback | None = None) -> Any:
        started = time.monotonic()
        while serving := self._serving:
            try:
                result = serving.ask(operation, *arguments, progress=progress)
            except ClosedError:
                if serving is self._serving:
                    raise
                continue  # A reload closed this worker in mid-request, so ask its successor.
            self._on_latency(operation, time.monotonic() - started)
            return result
        raise self._not_loaded()

    def _loaded_minilm(self) -> MiniLM:
        if self._closed:
            raise ClosedError("the model has been shut down")
        if self._minilm is None:
            raise self._not_loaded()
        return self._minilm

    def _not_loaded(self) -> ModelError:
        state = "the model is not loaded yet" if self.status.state == "loading" else "no model is loaded"
        return ModelError(f"{state}: {self.status.detail}" if self.status.detail else state)


class _WorkerModel:
    def __init__(self, ask: Callable[..., Any]) -> None:
        self._ask = ask

    def call_format(self) -> CallFormat:
        return CallFormat(**self._ask("call_format"))

    def choose(self, prompt: ModelPrompt, stem: str, options: Sequence[str]) -> list[float]:
        return list(self._ask("choose", vars(prompt), stem, options))

    def write(self, prompt: ModelPrompt, stem: str, schema: Json, draft: str = "") -> tuple[str, float] | None:
        written = self._ask("write", vars(prompt), stem, schema, draft)
        return (written[0], written[1]) if written else None

    def generate(self, prompt: ModelPrompt, grammar: str) -> tuple[str, float] | None:
        written = self._ask("generate", vars(prompt), grammar)
        return (written[0], written[1]) if written else None

    def likelihood(self, prompt: ModelPrompt, reply: str, limit: int) -> float:
        return float(self._ask("likelihood", vars(prompt), reply, limit))

    def complete(self, prompt: ModelPrompt, limit: int) -> tuple[str, bool]:
        text, ended = self._ask("complete", vars(prompt), limit)
        return text, ended

    def count_tokens(self, text: str) -> int:
        return int(self._ask("count_tokens", text))


class _Embedder:
    def __init__(self, loaded: Callable[[], MiniLM], on_latency: OnLatency) -> None:
        self._loaded = loaded
        self._on_latency = on_latency

    @property
    def version(self) -> str | None:
        try:
            return self._loaded().version
        except ModelError:
            return None

    def knows(self, word: str) -> bool:
        return self._loaded().knows(word)

    def encode(self, texts: Sequence[str]) -> list[Encoding]:
        return self._loaded().encode(texts)

    def embed(self, texts: Sequence[str]) -> Vectors:
        started = time.monotonic()
        vectors = self._loaded().embed(texts)
        self._on_latency("embed", time.monotonic() - started)
        return vectors
