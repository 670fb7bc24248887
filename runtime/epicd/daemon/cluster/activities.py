"""The `advance` activity: claims a run, advances it until it waits or ends, and releases it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from typing import TypeVar

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from epicd.agent.advance import Progress
from epicd.config.documents.cluster import ClusterConfig
from epicd.daemon.cluster.claims import Claims
from epicd.daemon.cluster.workflows import ADVANCE, AdvanceResult, node_queue
from epicd.domain.errors import OtherNodeError, StoppingError, StoreError
from epicd.domain.fair_semaphore import FairSemaphore
from epicd.domain.runs import Run
from epicd.store.database import Store

log = logging.getLogger(__name__)

T = TypeVar("T")
_SLOT_SECONDS = 2  # after so long without a slot on this node, Temporal offers the run to another


class RunActivities:
    def __init__(
        self, store: Store, cluster: ClusterConfig, claims: Claims, advance: Callable[[str, int], Awaitable[Progress]]
    ) -> None:
        self._store = store
        self._node = cluster.name
        self.timeout_seconds = cluster.timeout.total_seconds()
        self._claims = claims
        self._advance = advance
        self.slots = FairSemaphore(lambda: cluster.concurrency)
        self.on_admitted: Callable[[Run], None] = lambda _run: None
        self.active: dict[str, asyncio.Task[AdvanceResult | None]] = {}
        self.draining = False
        self._stalled = False

    @activity.defn(name=ADVANCE)
    async def advance(self, run_id: str) -> AdvanceResult:
        """The task outlives an attempt that Temporal abandons, so that a call in flight still gets its outcome."""
        task = self.track(run_id, asyncio.create_task(self._attempt(run_id, self.active.get(run_id)), name=run_id))
        with suppress(asyncio.CancelledError):  # from Temporal or the drain; the SDK would log a traceback
            if result := await heartbeat_until(task):
                return replace(result, patience=self.timeout_seconds)
        raise retry_error()

    def track(self, run_id: str, task: asyncio.Task[AdvanceResult | None]) -> asyncio.Task[AdvanceResult | None]:
        self.active[run_id] = task
        task.add_done_callback(lambda _: self.active.get(run_id) is task and self.active.pop(run_id))
        return task

    async def _attempt(self, run_id: str, earlier: asyncio.Task[AdvanceResult | None] | None) -> AdvanceResult | None:
        claim = round(activity.info().started_time.timestamp() * 1e6)
        is_routed = activity.info().task_queue.endswith(node_queue("", self._node))  # that queue has its own slots
        if earlier:
            await earlier
        async with AsyncExitStack() as slot:
            try:
                async with asyncio.timeout(_SLOT_SECONDS):
                    if not is_routed:
                        await slot.enter_async_context(self.slots.acquire())
                run = await self._store.read(lambda tx: tx.runs.get(run_id))
            except (TimeoutError, StoreError):
                return None
            return await self.work(run_id, run.agent, claim, is_routed=is_routed) if run else AdvanceResult()

    async def work(self, run_id: str, agent: str, claim: int, *, is_routed: bool = False) -> AdvanceResult | None:
        """Returns None if it must be tried again, on any node. Raises nothing."""
        if self.draining:
            return None
        node, steps = None, 0
        try:
            if await self._claims.take(run_id, agent, claim):
                try:
                    while await self._advance(run_id, claim) == "continue":
                        steps += 1
                except OtherNodeError as error:
                    node = error.node
            result, admitted = await self._claims.release(run_id, agent, claim, node)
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
            self.on_admitted(other)
        if result and node and is_routed and not steps:  # nodes disagree on which node has the server
            return replace(result, wait=self.timeout_seconds)
        return result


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
