"""Has Temporal call `advance` for each run that has work to do, on whichever node has room."""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress

from temporalio import activity

from epicd.daemon.cluster.activities import RunActivities, heartbeat_timeout, heartbeat_until, retry_error
from epicd.daemon.cluster.temporal import TemporalClient
from epicd.daemon.cluster.workflows import UPKEEP
from epicd.daemon.dispatcher import Dispatcher, QueueLimits, end_after
from epicd.domain.errors import StoreError
from epicd.domain.records import Record
from epicd.domain.runs import RUN_ENDINGS
from epicd.store.database import Store

log = logging.getLogger(__name__)

_WORK = ("run.started", "run.queued")
_ENDINGS = frozenset(f"run.{state}" for state in RUN_ENDINGS)
_LAST_WORDS_SECONDS = 5


class TemporalDispatcher(Dispatcher):
    def __init__(
        self,
        store: Store,
        limits: QueueLimits,
        link: TemporalClient,
        shifts: RunActivities,
        duties: Callable[[], Awaitable[None]],
    ) -> None:
        super().__init__(limits)
        self._store = store
        self._link = link
        self._shifts = shifts
        self._duties = duties
        self._duty: asyncio.Task[None] | None = None
        self._active: defaultdict[str, set[str]] = defaultdict(set)  # by agent, on all nodes
        for run_id, agent, _ in store.read_blocking(lambda tx: tx.runs.active()):
            self._active[agent].add(run_id)

    @property
    def error(self) -> str | None:
        return self._link.trouble

    async def run(self) -> None:
        await self._link.run(self._shifts.advance, self._keep_up)

    async def drain(self, seconds: float) -> None:
        """What is not in the middle of a call goes to another node at once."""
        if self._draining:
            await end_after(0, self._shifts.in_hand.values())
            return
        self._draining = self._shifts.draining = True
        stopping = asyncio.create_task(self._link.stop_taking_work())
        if self._duty:
            self._duty.cancel()
        await end_after(seconds, self._shifts.in_hand.values())
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_WORDS_SECONDS):
                await asyncio.gather(stopping, self._link.pay_what_it_can())

    def _runs_of(self, agent: str) -> int:
        return len(self._active.get(agent, ()))

    def _runs(self) -> int:
        return sum(map(len, self._active.values()))

    def on_record(self, record: Record) -> None:
        if record.type in _WORK:
            self._active[record.agent].add(record.run)
        elif record.type in _ENDINGS or record.type == "run.waiting":
            self._active[record.agent].discard(record.run)

    def on_own_record(self, record: Record) -> None:
        if record.type in _WORK or (record.type in _ENDINGS and record.run not in self._shifts.in_hand):
            self._link.wake(record.run)

    @activity.defn(name=UPKEEP)
    async def _keep_up(self) -> float:
        async def duties() -> None:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._find_strays())
                await self._duties()

        if heartbeat_timeout() != self._shifts.patience:
            return self._shifts.patience
        if not self._draining:
            log.info("this node now has the cluster's upkeep")
            self._duty = duty = asyncio.create_task(duties())
            try:
                await heartbeat_until(duty)
            except asyncio.CancelledError:
                log.info("this node no longer has the cluster's upkeep")
            finally:
                duty.cancel()
                await asyncio.wait([duty])
        raise retry_error()

    async def _find_strays(self) -> None:
        """A node may die between a commit and its signal, and a store may be older than its Temporal namespace."""
        swept, seen = False, Counter[tuple[str, int]]()
        while True:
            with suppress(StoreError):
                if not swept:
                    await self._sweep()
                    swept = True
                now = await self._store.read(lambda tx: tx.runs.claims.unattended())
                seen = Counter({one: seen[one] + 1 for one in now})
                for (run_id, _), times in seen.items():
                    if times > 1 and times.bit_count() == 1:  # ever more seldom, since most only wait their turn
                        self._link.wake(run_id)
            await asyncio.sleep(self._shifts.patience / 2)

    async def _sweep(self) -> None:
        active, waiting = await self._store.read(lambda tx: (tx.runs.active(), tx.runs.waiting()))
        for run_id, _, _ in active:
            self._link.wake(run_id)
        for run_id in waiting:
            while self._link.owed > 20:  # runs that have work go first
                await asyncio.sleep(0.05)
            self._link.wake(run_id, signal=False)
