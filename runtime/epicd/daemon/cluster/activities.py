"""The `advance` activity: claims a run, advances it until it waits or ends, and releases it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from epicd.agent.advance import Progress
from epicd.config.documents.cluster import ClusterConfig
from epicd.daemon.cluster.workflows import ADVANCE, AdvanceResult, node_queue
from epicd.daemon.dispatcher import QueueLimits
from epicd.domain.errors import OtherNodeError, StoppingError, StoreError
from epicd.domain.runs import Run, RunState
from epicd.store.database import Store, Transaction

log = logging.getLogger(__name__)

T = TypeVar("T")
# A signal normally ends these waits. The limits cover a signal that was lost with its node.
_SLOT_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 60.0, 3600.0


class RunActivities:
    """A claim is the start time of Temporal's attempt, so the claim of a node that was presumed dead is older."""

    def __init__(
        self,
        store: Store,
        cluster: ClusterConfig,
        limits: QueueLimits,
        advance: Callable[[str, int], Awaitable[Progress]],
        expire: Callable[[Transaction], bool],
        wake: Callable[[str], None],
    ) -> None:
        self._store = store
        self._node = cluster.name
        self.timeout_seconds = cluster.timeout.total_seconds()
        self._limits = limits
        self._advance = advance
        self._expire = expire
        self._wake = wake
        self.active: dict[str, asyncio.Task[AdvanceResult | None]] = {}
        self.draining = False
        self._stalled = False

    @activity.defn(name=ADVANCE)
    async def advance(self, run_id: str) -> AdvanceResult:
        """The task outlives an attempt that Temporal abandons, so that a call in flight still gets its outcome."""
        claim = round(activity.info().started_time.timestamp() * 1e6)
        task = asyncio.create_task(self._run(run_id, claim, self.active.get(run_id)), name=run_id)
        self.active[run_id] = task
        task.add_done_callback(lambda _: self.active.get(run_id) is task and self.active.pop(run_id))
        with suppress(asyncio.CancelledError):  # from Temporal or the drain; the SDK would log a traceback
            if result := await heartbeat_until(task):
                return replace(result, patience=self.timeout_seconds)
        raise retry_error()

    async def _run(
        self, run_id: str, claim: int, earlier: asyncio.Task[AdvanceResult | None] | None
    ) -> AdvanceResult | None:
        """Returns None if the activity must be retried, on any node."""
        try:
            if earlier:
                await earlier
            if self.draining:
                return None
            node, steps = None, 0
            if await self._store.transact(partial(self._take, run_id, claim)):
                try:
                    while await self._advance(run_id, claim) == "continue":
                        steps += 1
                except OtherNodeError as error:
                    node = error.node
            result, admitted = await self._store.transact(partial(self._release, run_id, claim, node))
        except StoppingError:
            return None
        except StoreError as error:
            if not self._stalled:
                log.error("runs cannot go on, and will be tried again: %s", error)
            self._stalled = True
            return None
        except Exception:
            log.exception("%s raised an unexpected error, and will be tried again", run_id)
            return None
        self._stalled = False
        for other in admitted:
            self._wake(other)
        if result and node and not steps and activity.info().task_queue.endswith(node_queue("", self._node)):
            return replace(
                result, wait=self.timeout_seconds
            )  # it was routed here, so nodes disagree on the server's node
        return result

    def _take(self, run_id: str, claim: int, tx: Transaction) -> bool:
        run = tx.runs.get(run_id)
        if run and run.state is RunState.WAITING and _seconds_left(tx, run) == 0:
            self._expire(tx)
            run = tx.runs.get(run_id)
        if run is None or not run.state.active or run.claim >= claim:
            return False
        claims = tx.runs.claims
        if claims.has_slot(run.id) or (self._has_free_slot(tx, run) and not self._is_behind(tx, run.id, run.trigger)):
            claims.take(run.id, claim, self._node)
            return True
        claims.enqueue(run.id, claim)
        return False

    def _release(
        self, run_id: str, claim: int, target_node: str | None, tx: Transaction
    ) -> tuple[AdvanceResult | None, list[str]]:
        if (run := tx.runs.get(run_id)) is None:
            return AdvanceResult(), []
        if run.claim > claim:
            return None, []
        if target_node:
            tx.runs.claims.reserve_slot(run.id)
            return AdvanceResult(node=target_node), []
        if run.state.active and tx.runs.claims.awaits_slot(run.id):
            return AdvanceResult(wait=_SLOT_WAIT_SECONDS), self._admit_waiting(tx, run)
        tx.runs.claims.release(run.id)
        return AdvanceResult(wait=None if run.state.ended else _seconds_left(tx, run)), self._admit_waiting(tx, run)

    def _admit_waiting(self, tx: Transaction, run: Run) -> list[str]:
        """Reserves the agent's free slots for the runs that have waited longest, and returns their ids."""
        admitted: list[str] = []
        blocked: set[str | None] = set()
        for run_id, trigger in tx.runs.claims.queued(run.agent) if self._has_free_slot(tx, run) else ():
            if trigger in blocked or self._is_behind(tx, run_id, trigger):
                blocked.add(trigger)
                continue
            tx.runs.claims.reserve_slot(run_id)
            admitted.append(run_id)
            if not self._has_free_slot(tx, run):
                break
        return admitted

    def _has_free_slot(self, tx: Transaction, run: Run) -> bool:
        return tx.runs.claims.slots_taken(run.agent) < self._limits.of(run.agent).concurrency

    def _is_behind(self, tx: Transaction, run_id: str, trigger: str | None) -> bool:
        return bool(trigger and self._limits.one_at_a_time(trigger) and tx.runs.claims.is_behind(run_id, trigger))


async def heartbeat_until(task: asyncio.Task[T]) -> T:
    """Heartbeats come from the event loop, so a node whose loop is stuck counts as lost."""
    while not (await asyncio.wait([task], timeout=heartbeat_timeout() / 5))[0]:
        activity.heartbeat()
    return task.result()


def heartbeat_timeout() -> float:
    timeout = activity.info().heartbeat_timeout
    assert timeout, "each workflow sets it"
    return timeout.total_seconds()


def retry_error() -> ApplicationError:
    """Gives Temporal no reason, because the reason may quote a run."""
    return ApplicationError("the node could not go on; its log says why", category=ApplicationErrorCategory.BENIGN)


def _seconds_left(tx: Transaction, run: Run) -> float:
    if run.state is not RunState.WAITING or (deadline := tx.runs.next_deadline(run.id)) is None:
        return _LONGEST_WAIT_SECONDS
    return min(max((datetime.fromisoformat(deadline) - datetime.now(UTC)).total_seconds(), 0), _LONGEST_WAIT_SECONDS)
