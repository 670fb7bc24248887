"""Protocols and values for the local models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from epicd.domain.values import Json

Vectors = NDArray[np.float32]
# Called with the number of tokens that the model has just evaluated. An exception stops the model.
ProgressCallback = Callable[[int], None]


@dataclass(frozen=True)
class ModelSettings:
    model: str  # an absolute path, `hf:OWNER/REPO` or `hf:OWNER/REPO/FILE.gguf`; empty to load only the embedder
    threads: int | None = None
    context: int = 4096
    gpu_layers: int = 0


@dataclass(frozen=True)
class ModelStatus:
    model: str  # the model that is serving, or else the configured one
    state: Literal["loading", "ready", "failed"]
    detail: str | None = None  # progress while loading; otherwise why the configured model is not serving


class CacheableText(str):
    """Text that is neither a request nor a result, so an embedder may cache its vector on disk."""

    __slots__ = ()


class Embedder(Protocol):
    def embed(self, texts: Sequence[str]) -> Vectors:
        """One row of unit length for each text."""


class WordEmbedder(Embedder, Protocol):
    def knows(self, word: str) -> bool:
        """Whether a lower-case word is ordinary English, and so unlikely to be a login or a host's name."""


@dataclass(frozen=True)
class ModelPrompt:
    """Prompts with the same `system` text share a cache, so what they have in common is evaluated once."""

    system: str
    turns: Sequence[str]  # alternately the user's and the model's; the first and the last are the user's
    tools: Sequence[Json] = ()  # name, description and parameters, for a model whose call format is native


@dataclass(frozen=True)
class CallFormat:
    """The text that a model writes around a call's name and its JSON arguments. The default is SmolLM2's."""

    opening: str = '<tool_call>[{"name": "'
    after_name: str = '", "arguments": '
    between: str = '}, {"name": "'  # empty if a reply holds only one call
    closing: str = "}]</tool_call>"
    native: bool = False  # whether the chat template gave this format, and so describes tools itself


class LanguageModel(Protocol):
    """A chat model. `stem` is the start of its reply, already written.

    No prompt text is read as a special token. A prompt longer than the context raises InvalidError.
    """

    def call_format(self) -> CallFormat: ...

    def choose(self, prompt: ModelPrompt, stem: str, options: Sequence[str]) -> list[float]:
        """Each option's log-probability, given that the reply continues with one. No option may prefix another."""

    def write(self, prompt: ModelPrompt, stem: str, schema: Json, draft: str = "") -> tuple[str, float] | None:
        """The JSON value after a key's colon, under a grammar made from the schema, and its log-probability.

        None if the model does not end it. `draft` is a guess at the value, which saves time if it is right.
        """

    def generate(self, prompt: ModelPrompt, grammar: str) -> tuple[str, float] | None:
        """A reply under a grammar in llguidance's Lark syntax, and its log-probability. None if it does not end."""

    def likelihood(self, prompt: ModelPrompt, reply: str, limit: int) -> float:
        """The log-probability of the first `limit` tokens of this reply."""

    def complete(self, prompt: ModelPrompt, limit: int) -> tuple[str, bool]:
        """The first paragraph of the reply, and whether it ended within `limit` tokens."""

    def count_tokens(self, text: str) -> int: ...
