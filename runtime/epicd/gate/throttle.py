"""Each server's token bucket and limit on calls in flight."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import TypeVar

from epicd.config.documents.server import Server
from epicd.domain import times
from epicd.domain.errors import ConflictError, StoppingError, StoreError
from epicd.domain.fair_semaphore import FairSemaphore
from epicd.domain.rates import Bucket
from epicd.domain.records import Record
from epicd.domain.runs import Run
from epicd.domain.timed_wait import wait_for_event
from epicd.policy.active_config import CurrentConfig
from epicd.store.database import Store, Transaction

T = TypeVar("T")
LONGEST_HOLD_SECONDS = 60


class _ServerQueue:
    def __init__(self) -> None:
        self.waiters = FairSemaphore()
        self.in_flight = 0
        self.freed = asyncio.Event()
        self.bucket = Bucket()  # unused in a cluster, whose nodes share a bucket in the store


class Throttle:
    def __init__(self, current: CurrentConfig, store: Store) -> None:
        self._current = current
        self._store = store
        self._queues: defaultdict[str, _ServerQueue] = defaultdict(_ServerQueue)
        self._waiting: dict[asyncio.Timeout, str] = {}
        self.closed = asyncio.Event()

    @asynccontextmanager
    async def slot(self, server: str, run: Run) -> AsyncIterator[bool]:
        """Yields whether the call waited. Raises ConflictError if the run is cancelled, steered or expires first."""
        queue = self._queues[server]
        if waited := not queue.waiters.idle or await self._enter(server) > 0:
            await self._wait(server, run)
        try:
            yield waited
        finally:
            queue.in_flight -= 1
            queue.freed.set()

    def interrupt(self, record: Record) -> None:
        for limit, owner in self._waiting.items():
            if owner == record.run and not limit.expired():
                limit.reschedule(0)

    async def _wait(self, server: str, run: Run) -> None:
        """Reads the limits again each second, so that a reload can free waiting calls."""
        queue, limit = self._queues[server], asyncio.timeout(times.seconds_until(run.envelope.expires_at))
        self._waiting[limit] = run.id
        try:
            async with limit, queue.waiters.acquire(run.agent):
                while delay := await self._enter(server):
                    if self.closed.is_set():
                        raise StoppingError
                    queue.freed.clear()
                    await wait_for_event(queue.freed, min(delay, 1))
        except TimeoutError:
            raise ConflictError(f"{run.id} no longer waits for {server}") from None
        finally:
            del self._waiting[limit]

    async def _enter(self, name: str) -> float:
        """Returns the seconds to wait. If that is zero, the call has taken a token and counts as in flight."""
        queue, server, delay = self._queues[name], self._current().config.servers.get(name), 1.0
        if server and queue.in_flight >= server.concurrency:
            return delay
        queue.in_flight += 1
        try:
            delay = await self._take(server) if server else 0
        finally:
            queue.in_flight -= delay > 0
        return delay

    async def _take(self, server: Server) -> float:
        if self._store.shared and not server.rate:  # no rate means no token to take, so a read is enough
            return await self._store.read(lambda tx: tx.buckets.of(server.name).take(None, None, time.time()))
        return await self._with_bucket(server.name, lambda one, now: one.take(server.rate, server.burst, now))

    async def hold(self, server: str, seconds: float) -> None:
        """Applies a server's Retry-After to all calls to that server."""
        if seconds > 0:
            with suppress(StoreError):  # recording the call's outcome matters more
                await self._with_bucket(server, lambda one, now: one.hold(now + min(seconds, LONGEST_HOLD_SECONDS)))

    async def _with_bucket(self, server: str, use: Callable[[Bucket, float], T]) -> T:
        def shared(tx: Transaction) -> T:
            before = tx.buckets.of(server)
            result = use(bucket := replace(before), time.time())
            if bucket != before:
                tx.buckets.put(server, bucket)
            return result

        if self._store.shared:
            return await self._store.transact(shared, lock=f"server {server}")
        return use(self._queues[server].bucket, asyncio.get_running_loop().time())
