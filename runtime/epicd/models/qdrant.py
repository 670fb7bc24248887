"""Stores a knowledge base's vectors in Qdrant. Qdrant gets only numbers and ids; text stays in the local index."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import httpx
import numpy as np
from qdrant_client import QdrantClient, models

from epicd.config.documents.knowledge import VectorStore
from epicd.domain.errors import ProviderError
from epicd.domain.models import Vectors
from epicd.domain.values import shorten

_BATCH = 256
_SECONDS = 10


class Qdrant:
    """Blocking. Uses the collection `{family}-{model}`, and drops the family's collections for earlier models."""

    def __init__(
        self,
        store: VectorStore,
        folder: Path,
        family: str,
        model: str,
        before_request: Callable[[str, str, bytes], None],
    ) -> None:
        """`before_request` is given the method, URL and body of each request to a server, and raises to stop it."""

        def hook(request: httpx.Request) -> None:
            before_request(request.method, str(request.url), request.read())

        self._collection = f"{family}-{model}"
        self._lock = nullcontext() if store.url else threading.Lock()  # the local mode is not safe for threads
        with self._using():
            if store.url:
                self._client = QdrantClient(
                    url=store.url,
                    port=None,
                    api_key=store.api_key,
                    timeout=_SECONDS,
                    check_compatibility=False,
                    trust_env=False,
                    event_hooks={"request": [hook]},
                )
            else:
                self._client = QdrantClient(path=str(folder), force_disable_check_same_thread=True)
            names = {one.name for one in self._client.get_collections().collections}
            for name in names - {self._collection}:
                if name.startswith(f"{family}-"):
                    self._client.delete_collection(name)
        self._exists = self._collection in names

    def put(self, ids: range, rows: Sequence[tuple[int, bytes]]) -> None:
        """An id's vector never changes, so only the difference is sent."""
        with self._using():
            if rows and not self._exists:
                shape = models.VectorParams(size=len(rows[0][1]), distance=models.Distance.COSINE)
                self._client.create_collection(self._collection, vectors_config=shape)
                self._exists = True
            if not self._exists:
                return
            held = {int(point.id) for point in self._client.retrieve(self._collection, ids, with_payload=False)}
            if stale := held - {id_ for id_, _ in rows}:
                self._client.delete(self._collection, models.PointIdsList(points=list(stale)))
        new = [row for row in rows if row[0] not in held]
        for start in range(0, len(new), _BATCH):
            points = [
                models.PointStruct(id=id_, vector=np.frombuffer(data, np.int8).astype(float).tolist())
                for id_, data in new[start : start + _BATCH]
            ]
            with self._using():
                self._client.upsert(self._collection, points)

    def nearest(self, vector: Vectors, count: int) -> list[int]:
        if not self._exists:
            return []
        with self._using():
            found = self._client.query_points(self._collection, vector.tolist(), limit=count, with_payload=False)
            return [int(point.id) for point in found.points]

    def close(self) -> None:
        with self._using():
            self._client.close()

    @contextmanager
    def _using(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except Exception as error:  # the client's errors share no base class
                raise ProviderError(shorten(f"cannot use Qdrant: {' '.join(str(error).split())}", 300)) from None
