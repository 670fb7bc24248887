"""Orders one node's writes, so that writes with no lock in common run at the same time."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil

from epicd.store.database import MAX_COMMIT_BATCH, Work


@dataclass(frozen=True, eq=False)
class WriteRequest:
    work: Work
    run: str | None
    names: frozenset[str]  # its other locks. With no run and no name, it locks the whole store.
    on_done: Callable[..., object]  # takes the result and the error
    cancelled: Callable[[], bool] = lambda: False
    restarts: int = 0

    @property
    def locks(self) -> frozenset[str] | None:
        return (self.names | {self.run} if self.run else self.names) or None


class WriteQueue:
    """Requests that share a lock keep their order. Requests that differ only in their run may share a commit."""

    def __init__(self, writers: int) -> None:
        self._writers = writers
        self._changed = threading.Condition()
        self._waiting: list[WriteRequest] = []
        self._taken: list[WriteRequest] = []
        self._closed = False

    def put(self, request: WriteRequest) -> None:
        with self._changed:
            self._waiting.append(request)
            self._changed.notify()

    def take(self) -> list[WriteRequest]:
        """Blocks until a batch can run. Gives an empty batch once the queue is closed and empty."""
        with self._changed:
            while not (batch := self._next_batch()):
                if self._closed and not self._waiting:
                    self._changed.notify_all()
                    return []
                self._changed.wait()
            self._taken += batch
            self._waiting = [one for one in self._waiting if one not in batch]
            if self._waiting:
                self._changed.notify()
            return batch

    def finish(self, batch: list[WriteRequest], again: list[WriteRequest]) -> None:
        """`again` goes first in the queue. The caller then calls `take`, so no other writer is woken."""
        with self._changed:
            self._taken = [one for one in self._taken if one not in batch]
            self._waiting[:0] = again

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _next_batch(self) -> list[WriteRequest]:
        if any(one.locks is None for one in self._taken):
            return []
        batch: list[WriteRequest] = []
        blocked = {name for one in self._taken for name in one.locks or ()}
        for request in self._waiting:
            if batch and (len(batch) == MAX_COMMIT_BATCH or (request.locks is None) != (batch[0].locks is None)):
                break
            if request.locks is None:
                if blocked:
                    break
                batch.append(request)
            elif blocked.isdisjoint(request.locks) and (not batch or request.names == batch[0].names):
                batch.append(request)
            else:
                blocked |= request.locks
        # A batch makes its round trips in turn, so leave a share for the other writers where they could take it.
        return batch[: ceil(len(batch) / self._writers)] if batch and batch[0].run and not batch[0].names else batch
