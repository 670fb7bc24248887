"""The Temporal workflows. They hold only ids and waits, never a run's content."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

ADVANCE, UPKEEP = "advance", "keep_up"
_NO_LIMIT = timedelta(days=3650)  # heartbeats detect a lost node
_LONGEST_HISTORY = 100  # events; each task replays them all, since no node keeps a workflow in memory
_FIRST_RETRY, _LONGEST_RETRY = timedelta(seconds=0.25), timedelta(seconds=3)


@dataclass(frozen=True)
class AdvanceResult:
    """What a run needs after an activity. If `wait` and `node` are both None, the run has ended."""

    wait: float | None = None  # the longest wait for a signal, in seconds
    node: str | None = None  # the node that must take the next step
    patience: float | None = None  # the current cluster.timeout, in seconds; workflow histories store this name


def node_queue(queue: str, node: str) -> str:
    return f"{queue}@{node}"


def upkeep_queue(queue: str) -> str:
    return f"{queue}/upkeep"


# Temporal replays histories through both workflows, so a change to the order of their steps needs `workflow.patched`.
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
            except ActivityError:  # the named node did not take the run or lost it, so any node may try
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
    """Elects the leader: the one node that runs this activity. It returns only when cluster.timeout changes."""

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
