"""What a run's open calls wait for, and when the run as a whole has nothing to do."""

from collections.abc import Mapping, Sequence
from typing import Literal, get_args

from epicd.domain import times
from epicd.domain.calls import Call, CallState
from epicd.domain.delegation import OPEN
from epicd.domain.runs import Run, RunState, WaitsFor
from epicd.runs.journal import Journal
from epicd.store.database import Transaction

Obstacle = Literal["approval", "work"] | WaitsFor  # "work" is a child run or a remote agent that is busy
_BY_AWAITED_STATE: dict[CallState | None, Obstacle] = {
    CallState.HELD: "approval",
    CallState.RUNNING: "server",
    CallState.UNKNOWN: "person",
}


def is_paused(tx: Transaction, run: Run) -> bool:
    """Pausing an agent also pauses the runs that it delegated to."""
    return tx.pauses.covers(run.agent) or any(map(tx.pauses.covers, tx.runs.ancestry.ancestor_agents(run)))


def obstacles(tx: Transaction, run: Run, open_calls: Sequence[Call]) -> dict[str, Obstacle | None]:
    """What each call waits for, by its id. None means that the run can take the call further."""
    pending = tx.approvals.pending_for([call.id for call in open_calls if call.state is CallState.HELD])
    return {call.id: "approval" if call.id in pending else _obstacle(tx, run, call) for call in open_calls}


def park(
    tx: Transaction, journal: Journal, run: Run, seen: Mapping[str, Obstacle | None] | None, until: str | None = None
) -> bool:
    """Sets the run to `waiting`. If its calls differ from `seen`, changes nothing and returns False.

    Without `seen`, each of its calls must wait for something.
    """
    calls = tx.calls.open_of(run.id)
    found = obstacles(tx, run, calls)
    if None in found.values() if seen is None else found != seen:
        return False
    wake_at = times.earliest(until, *(call.wake_at for call in calls if found[call.id]))
    kinds = {"person" if one == "approval" else one for one in found.values()} | ({"time"} if wake_at else set())
    if waits_for := next((one for one in get_args(WaitsFor) if one in kinds), None):
        journal.set_state(tx, run, RunState.WAITING, wake_at=wake_at, waits_for=waits_for)
    assert waits_for or "work" in kinds, "the run has nothing to wait for"
    return True  # A run that waits only for busy children stays `running`, and they wake it.


def _obstacle(tx: Transaction, run: Run, call: Call) -> Obstacle | None:
    if call.state is CallState.UNKNOWN:
        return "person"
    if call.state is CallState.RUNNING:
        return _delegate_obstacle(tx, run, call)
    if call.wake_at is None or call.wake_at <= times.now():
        return None
    if call.awaited_server:
        return "server"
    if call.awaited_call is None:
        return "person" if is_paused(tx, run) else None
    return _BY_AWAITED_STATE.get(tx.calls.state_of(call.awaited_call))


def _delegate_obstacle(tx: Transaction, run: Run, call: Call) -> Obstacle | None:
    if child := tx.runs.child_of_call(call.id):
        return None if child.state.ended else child.waits_for or "work"
    if (task := tx.calls.remote.get(call.id)) and task.state in OPEN:
        return "person" if task.state == "waiting" and not is_withdrawn(run, call) else "work"
    return None


def is_withdrawn(run: Run, call: Call) -> bool:
    """Whether the run was cancelled, or was steered after it made this call."""
    return bool(run.cancelled_by) or any(message.after > call.position for message in run.steering)


def wait_end(tx: Transaction, run: Run) -> str | None:
    """When the first `wait` step of the run, or of its sub-playbooks, is over. None unless it waits only for time."""
    if run.waits_for != "time":
        return None
    children = (tx.runs.child_of_call(call.id) for call in tx.calls.open_of(run.id))
    return times.earliest(run.wake_at, *(wait_end(tx, child) for child in children if child))
