"""The two workflows. They hold ids and waits, and no word of a run's content.

Temporal replays their histories through this code, so a change to the order of what they do needs `workflow.patched`.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

ADVANCE, UPKEEP = "advance", "keep_up"
_NO_LIMIT = timedelta(days=3650)  # heartbeats, not this, show that a node is lost
_LONGEST_HISTORY = 100  # events; each task replays them all, since no node keeps a workflow in memory
_FIRST_RETRY, _LONGEST_RETRY = timedelta(seconds=0.25), timedelta(seconds=3)


@dataclass(frozen=True)
class AdvanceResult:
    """What a run needs after an activity. With neither `wait` nor `node`, it has ended."""

    wait: float | None = None  # for a signal, and for this many seconds at the most
    node: str | None = None  # to go on there
    patience: float | None = None  # the cluster's timeout, as it is now


def node_queue(queue: str, node: str) -> str:
    return f"{queue}@{node}"


def upkeep_queue(queue: str) -> str:
    return f"{queue}/upkeep"


@workflow.defn(name="run", sandboxed=False)
class RunWorkflow:
    def __init__(self) -> None:
        self._woken = False

    @workflow.signal
    def wake(self) -> None:
        self._woken = True

    @workflow.run
    async def run(self, run_id: str, patience: float) -> None:
        node = None
        while workflow.info().get_current_history_length() < _LONGEST_HISTORY:
            self._woken = False
            try:
                result = await _advance(run_id, node, timedelta(seconds=patience))
            except ActivityError:  # that node has not taken it or has lost it, and any other may look at it again
                result = AdvanceResult(wait=0)
            node, patience = result.node, result.patience or patience
            if not node and result.wait is None:
                return
            if result.wait:
                with suppress(TimeoutError):
                    await workflow.wait_condition(lambda: self._woken, timeout=result.wait)
        workflow.continue_as_new(args=[run_id, patience])


@workflow.defn(name="upkeep", sandboxed=False)
class UpkeepWorkflow:
    """Temporal keeps its one activity going on one node. That ends only to say that the timeout has been changed."""

    @workflow.run
    async def run(self, patience: float) -> None:
        changed = await workflow.execute_activity(
            UPKEEP,
            result_type=float,
            task_queue=upkeep_queue(workflow.info().task_queue),
            start_to_close_timeout=_NO_LIMIT,
            heartbeat_timeout=timedelta(seconds=patience),
            retry_policy=RetryPolicy(_FIRST_RETRY, maximum_interval=_LONGEST_RETRY),
        )
        workflow.continue_as_new(changed)


async def _advance(run_id: str, node: str | None, patience: timedelta) -> AdvanceResult:
    result: AdvanceResult = await workflow.execute_activity(
        ADVANCE,
        run_id,
        result_type=AdvanceResult,
        task_queue=node_queue(workflow.info().task_queue, node) if node else None,
        schedule_to_start_timeout=2 * patience if node else None,
        start_to_close_timeout=_NO_LIMIT,
        heartbeat_timeout=patience,
        retry_policy=RetryPolicy(_FIRST_RETRY, maximum_interval=_LONGEST_RETRY, maximum_attempts=1 if node else 0),
    )
    return result
