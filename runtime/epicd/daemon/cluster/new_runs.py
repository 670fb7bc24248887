"""Advances a new run without Temporal, until it first waits. A workflow costs several times what a quick run does."""

import asyncio
import random
import time
from contextlib import suppress
from itertools import takewhile

from epicd.daemon.cluster.activities import RunActivities
from epicd.daemon.cluster.claims import Claims
from epicd.daemon.cluster.temporal import TemporalClient
from epicd.daemon.cluster.workflows import AdvanceResult
from epicd.domain.errors import StoreError
from epicd.domain.records import RUN_INTERRUPTED, Record
from epicd.store.postgres.store import PostgresStore

_OWN_SECONDS = 0.2  # the node that accepted a run has it to itself for so long


class NewRuns:
    """Every node hears of every new run, so a node with a free slot takes those that a busy node has not begun."""

    def __init__(
        self, store: PostgresStore, temporal: TemporalClient, claims: Claims, activities: RunActivities
    ) -> None:
        self._claims = claims
        self._store = store
        self._temporal = temporal
        self._activities = activities
        self._claim = store.follower.process
        self._not_begun: dict[str, tuple[str, float]] = {}  # each run's agent and when it was heard of, oldest first
        self._queued: dict[str, asyncio.Task[None]] = {}

    def on_record(self, record: Record) -> None:
        if record.type == "run.started":
            self._not_begun[record.run] = record.agent, time.monotonic()
        # Cancelling or steering only marks a run, so a node must still begin the run.
        elif record.type.startswith(("run.", "call.")) and record.type not in RUN_INTERRUPTED:
            self._not_begun.pop(record.run, None)

    def enqueue(self, run_id: str, agent: str) -> None:
        self._not_begun.setdefault(run_id, (agent, time.monotonic()))
        if run_id not in self._queued:
            self._queued[run_id] = asyncio.create_task(self._advance_in_turn(run_id, agent))

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._recover_from_lost_nodes())
            while True:
                # At random times, so that idle nodes do not all try at once.
                await asyncio.sleep(random.uniform(0.5, 1.5) * _OWN_SECONDS)
                if not (self._temporal.outage or self._activities.draining):
                    self._fill_free_slots()

    def _fill_free_slots(self) -> None:
        before, free = time.monotonic() - _OWN_SECONDS, self._activities.slots.free
        for run_id, (agent, _) in [*takewhile(lambda one: one[1][1] < before, self._not_begun.items())][:free]:
            self.enqueue(run_id, agent)

    async def _advance_in_turn(self, run_id: str, agent: str) -> None:
        activities = self._activities
        async with activities.slots.acquire(agent):
            del self._queued[run_id]
            if run_id in self._not_begun and not (self._temporal.outage or activities.draining):
                del self._not_begun[run_id]
                work = asyncio.create_task(self._advance(run_id, agent, activities.active.get(run_id)), name=run_id)
                await asyncio.wait([activities.track(run_id, work)])

    async def _advance(self, run_id: str, agent: str, earlier: asyncio.Task[AdvanceResult | None] | None) -> None:
        if earlier:
            await earlier
        while not (result := await self._activities.work(run_id, agent, self._claim)):
            with suppress(StoreError):
                await self._give_up(run_id, self._claim)
                return
            if self._activities.draining:  # the other nodes will find that this one is lost
                return
            await asyncio.sleep(1)
        if result.wait is not None:
            self._temporal.wake(run_id)

    async def hand_over(self, process: int | None = None) -> None:
        """Gives Temporal the runs that a process, by default this one, has held since they were new."""
        claim = process or self._claim
        for run_id in await self._store.read(lambda tx: tx.runs.claims.first_held_by(claim)):
            await self._give_up(run_id, claim)

    async def _give_up(self, run_id: str, claim: int) -> None:
        await self._claims.give_up(run_id, claim)
        self._temporal.wake(run_id)

    async def _recover_from_lost_nodes(self) -> None:
        """A node is lost if two looks agree, since all nodes seem silent just after the database itself has stalled."""
        timeout, silences = self._activities.timeout_seconds, dict[int, float]()
        while True:
            await asyncio.sleep(period := timeout / 4)
            with suppress(StoreError):
                holders = await self._store.read(lambda tx: tx.runs.claims.first_holders()) - {self._claim}
                idle = {one.process: one.idle_seconds for one in await self._store.others()} if holders else {}
                earlier, silences = silences, {one: idle.get(one, silences.get(one, 0) + period) for one in holders}
                for process, seconds in silences.items():
                    if seconds >= timeout and earlier.get(process, 0) >= timeout / 2:
                        await self.hand_over(process)
