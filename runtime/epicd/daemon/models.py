"""The embedded models, with the planner that is built on them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from epicd.config import paths
from epicd.models.local import LocalModels
from epicd.planner.planner import Planner

if TYPE_CHECKING:
    from epicd.models.qdrant import Qdrant


class EmbeddedModels(LocalModels):
    def __init__(self, on_latency: Callable[[str, float], None]) -> None:
        super().__init__(paths.cache_dir(), on_latency)
        self.planner = Planner(self.embedder)


def open_qdrant(*settings: Any) -> "Qdrant":
    from epicd.models.qdrant import Qdrant  # it needs an extra

    return Qdrant(*settings)
