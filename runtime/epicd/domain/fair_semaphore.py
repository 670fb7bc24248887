"""A fair queue for something scarce."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager


class FairSemaphore:
    """Lets `width()` in at once. Those who wait are served one agent after another, so none can crowd the rest out."""

    def __init__(self, width: Callable[[], int] = lambda: 1) -> None:
        self._width = width
        self._holders = 0
        self._queues: dict[str, deque[asyncio.Future[None]]] = {}

    @property
    def idle(self) -> bool:
        return not self._holders and not self._queues

    @asynccontextmanager
    async def acquire(self, agent: str = "") -> AsyncIterator[bool]:
        """Says whether it had to wait."""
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
            line = self._queues.pop(agent)
            turn = line.popleft()
            if line:
                self._queues[agent] = line
            if not turn.cancelled():
                self._holders += 1
                turn.set_result(None)
