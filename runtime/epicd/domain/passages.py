"""The chunks and passages of a knowledge base, and their encodings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

from epicd.domain.models import Vectors
from epicd.domain.values import Json

Ranking = Literal["weighted", "rrf", "dense", "sparse", "bm25"]
ChunkKind = Literal["prose", "record", "metadata"]  # metadata helps to find a page, but is never a passage


@dataclass(frozen=True, slots=True)
class Chunk:
    section: str  # the headings above it, its page, or the name of its record
    text: str  # for display
    plain: str  # for keyword matching
    gist: str  # for embedding
    kind: ChunkKind = "prose"


@dataclass(frozen=True)
class Passage:
    base: str
    source: str
    section: str
    text: str
    modified: str
    score: float  # from 0 to 1
    relevant: bool  # whether it answers the query, rather than merely being the nearest
    signals: dict[str, float]
    asked_for: bool = False  # whether it belongs to the section that the query asks for

    def to_json(self) -> Json:
        return {name: getattr(self, name) for name in ("source", "section", "text", "score", "base", "modified")}


@dataclass(frozen=True)
class Encoding:
    vector: Vectors
    words: Sequence[str] = ()
    contexts: Vectors | None = None  # one contextual vector for each word


@runtime_checkable
class Encoder(Protocol):
    """Blocking. Caches none of the text that it encodes."""

    @property
    def version(self) -> str | None:
        """None until the model is loaded."""

    def encode(self, texts: Sequence[str]) -> list[Encoding]: ...
