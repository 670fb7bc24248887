"""Dispatches runs. Once a run has waited, Temporal calls `advance` for it on any node that has capacity."""

import asyncio
import logging
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress

from temporalio import activity

from epicd.daemon.cluster.activities import RunActivities, heartbeat_timeout, heartbeat_until, retry_error
from epicd.daemon.cluster.new_runs import NewRuns
from epicd.daemon.cluster.temporal import TemporalClient
from epicd.daemon.cluster.workflows import UPKEEP
from epicd.daemon.dispatcher import Dispatcher, QueueLimits, end_after
from epicd.domain.errors import StoreError
from epicd.domain.records import Record
from epicd.domain.runs import RUN_ENDINGS, Run
from epicd.store.database import Store

log = logging.getLogger(__name__)

_ACTIVATIONS = ("run.started", "run.queued")
_ENDINGS = frozenset(f"run.{state}" for state in RUN_ENDINGS)
_FLUSH_SECONDS = 5


class TemporalDispatcher(Dispatcher):
    def __init__(
        self,
        store: Store,
        limits: QueueLimits,
        temporal: TemporalClient,
        activities: RunActivities,
        new_runs: NewRuns,
        leader_work: Callable[[], Awaitable[None]],
    ) -> None:
        super().__init__(limits)
        self._store = store
        self._temporal = temporal
        self._activities = activities
        self._new_runs = new_runs
        activities.on_admitted = self._on_admitted
        self._leader_work = leader_work
        self._leader_task: asyncio.Task[None] | None = None
        self._active: defaultdict[str, set[str]] = defaultdict(set)  # by agent, on all nodes
        for run_id, agent, _ in store.read_blocking(lambda tx: tx.runs.active()):
            self._active[agent].add(run_id)

    @property
    def error(self) -> str | None:
        return self._temporal.outage

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._new_runs.run())
            await self._temporal.run(self._activities.advance, self._act_as_leader)

    async def drain(self, seconds: float) -> None:
        """Runs that are not in the middle of a call move to another node at once."""
        if self._draining:
            await end_after(0, self._activities.active.values())
            return
        self._draining = self._activities.draining = True
        stopping = asyncio.create_task(self._temporal.stop_taking_work())
        if self._leader_task:
            self._leader_task.cancel()
        await end_after(seconds, self._activities.active.values())
        with suppress(TimeoutError):
            async with asyncio.timeout(_FLUSH_SECONDS):
                with suppress(StoreError):  # the other nodes will find that this one is lost
                    await self._new_runs.hand_over()
                await asyncio.gather(stopping, self._temporal.flush_signals())

    def _runs_of(self, agent: str) -> int:
        return len(self._active.get(agent, ()))

    def _runs(self) -> int:
        return sum(map(len, self._active.values()))

    def on_record(self, record: Record) -> None:
        self._new_runs.on_record(record)
        if record.type in _ACTIVATIONS:
            self._active[record.agent].add(record.run)
        elif record.type in _ENDINGS or record.type == "run.waiting":
            self._active[record.agent].discard(record.run)

    def on_own_record(self, record: Record) -> None:
        if record.type == "run.started":
            self._new_runs.enqueue(record.run, record.agent)
        elif record.type == "run.queued" or (record.type in _ENDINGS and record.run not in self._activities.active):
            self._temporal.wake(record.run)

    def _on_admitted(self, run: Run) -> None:
        if run.claim or self._draining:
            self._temporal.wake(run.id)
        else:
            self._new_runs.enqueue(run.id, run.agent)

    @activity.defn(name=UPKEEP)
    async def _act_as_leader(self) -> float:
        async def leader_work() -> None:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._wake_stranded_runs())
                await self._leader_work()

        if heartbeat_timeout() != self._activities.timeout_seconds:
            return self._activities.timeout_seconds
        if not self._draining:
            log.info("this node is now the leader")
            self._leader_task = task = asyncio.create_task(leader_work())
            try:
                await heartbeat_until(task)
            except asyncio.CancelledError:
                log.info("this node is no longer the leader")
            finally:
                task.cancel()
                await asyncio.wait([task])
        raise retry_error()

    async def _wake_stranded_runs(self) -> None:
        """A node may die between a commit and its signal, and a store may be older than its Temporal namespace."""
        swept, seen = False, Counter[tuple[str, int]]()
        while True:
            with suppress(StoreError):
                if not swept:
                    await self._wake_all_runs()
                    swept = True
                now = await self._store.read(lambda tx: tx.runs.claims.unattended())
                seen = Counter({one: seen[one] + 1 for one in now})
                for (run_id, _), times in seen.items():
                    if times > 1 and times.bit_count() == 1:  # ever less often, since most runs are only queued
                        self._temporal.wake(run_id)
            await asyncio.sleep(self._activities.timeout_seconds / 2)

    async def _wake_all_runs(self) -> None:
        active, waiting = await self._store.read(lambda tx: (tx.runs.active(), tx.runs.waiting()))
        for run_id, _, _ in active:
            self._temporal.wake(run_id)
        for run_id in waiting:
            while len(self._temporal.pending) > 20:  # signals for active runs go first
                await asyncio.sleep(0.05)
            self._temporal.wake(run_id, signal=False)
