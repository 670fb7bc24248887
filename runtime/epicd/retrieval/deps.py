"""The dependencies that all knowledge bases share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from epicd.domain.passages import Encoder
from epicd.egress.embedding import RemoteEmbedder
from epicd.egress.gate import EgressGate
from epicd.policy.active_config import CurrentConfig

if TYPE_CHECKING:
    from epicd.knowledge.bases.block_index import VectorIndex


@dataclass(frozen=True)
class RetrievalDeps:
    folder: Path  # holds a folder for each base
    current: CurrentConfig
    encoder: Encoder | None
    model_tried: Callable[[], bool]  # once true, nothing waits for the encoder
    embedding: RemoteEmbedder
    egress: EgressGate
    qdrant: Callable[..., "VectorIndex"]

    @property
    def local(self) -> str | None:
        """The local model's version, if it is loaded."""
        return self.encoder.version if self.encoder else None
