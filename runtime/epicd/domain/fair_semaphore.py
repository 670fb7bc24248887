"""A semaphore that is fair between agents."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager


class FairSemaphore:
    """Admits `width()` holders at once. Waiters are served round-robin by agent, so no agent starves the others."""

    def __init__(self, width: Callable[[], int] = lambda: 1) -> None:
        self._width = width
        self._holders = 0
        self._queues: dict[str, deque[asyncio.Future[None]]] = {}

    @property
    def idle(self) -> bool:
        return not self._holders and not self._queues

    @property
    def free(self) -> int:
        return max(self._width() - self._holders, 0)

    @asynccontextmanager
    async def acquire(self, agent: str = "") -> AsyncIterator[bool]:
        """Yields whether it had to wait."""
        turn = asyncio.get_running_loop().create_future()
        self._queues.setdefault(agent, deque()).append(turn)
        self._admit()
        waited = not turn.done()
        try:
            await turn
            yield waited
        finally:
            self._holders -= not turn.cancelled()
            self._admit()

    def _admit(self) -> None:
        while self._queues and self._holders < self._width():
            agent = next(iter(self._queues))
            queue = self._queues.pop(agent)
            turn = queue.popleft()
            if queue:
                self._queues[agent] = queue
            if not turn.cancelled():
                self._holders += 1
                turn.set_result(None)
