"""The parts of documents that a knowledge base holds, and what models make of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

from epicd.domain.models import Vectors
from epicd.domain.values import Json

Ranking = Literal["weighted", "rrf", "dense", "sparse", "bm25"]
ChunkKind = Literal["prose", "record", "metadata"]  # metadata finds its page, and is never a passage


@dataclass(frozen=True, slots=True)
class Chunk:
    section: str  # the headings above it, its page, or the name of its record
    text: str  # as it is shown
    plain: str  # as it is matched
    gist: str  # as it is embedded
    kind: ChunkKind = "prose"


@dataclass(frozen=True)
class Passage:
    base: str
    source: str
    section: str
    text: str
    modified: str
    score: float  # from 0 to 1
    relevant: bool  # whether it bears on the query, and is not merely the nearest
    signals: dict[str, float]
    asked_for: bool = False  # whether it is a part of the section that the query asks for

    def to_json(self) -> Json:
        return {name: getattr(self, name) for name in ("source", "section", "text", "score", "base", "modified")}


@dataclass(frozen=True)
class Encoding:
    vector: Vectors
    words: Sequence[str] = ()
    contexts: Vectors | None = None  # a row for each word, as it is meant in this text


@runtime_checkable
class Encoder(Protocol):
    """Blocking. It keeps nothing of what it reads."""

    @property
    def version(self) -> str | None:
        """None until the model is loaded."""

    def encode(self, texts: Sequence[str]) -> list[Encoding]: ...
