"""One line that says what went wrong in a run, or what it waits for."""

from collections.abc import Sequence

from epicd.domain.calls import Call, CallState
from epicd.domain.runs import Run, RunState

_SETBACKS = (CallState.FAILED, CallState.DENIED, CallState.EXPIRED)


def run_reason(run: Run, calls: Sequence[Call], awaiting_approval: Sequence[str]) -> str | None:
    """`awaiting_approval` has the tool of each call that waits for an approval, here or in a child run."""
    if run.state is RunState.WAITING:
        return _wait(run, calls, awaiting_approval)
    if run.state is RunState.CANCELLED:
        return f"cancelled by {run.cancelled_by}"
    if run.state.active:
        return None
    last = next((one for one in reversed(calls) if one.state in _SETBACKS and not one.superseded), None)
    cause = last and ": ".join(filter(None, [f"{last.tool} {last.state}", last.reason]))
    return run.error or cause or ("its time ran out" if run.state is RunState.EXPIRED else None)


def _wait(run: Run, calls: Sequence[Call], awaiting_approval: Sequence[str]) -> str:
    if awaiting_approval:
        more = len(awaiting_approval) - 1
        return f"waits for approval of {awaiting_approval[0]}" + (f", and of {more} more" if more else "")
    for call in calls:
        if call.state is CallState.UNKNOWN:
            return f"waits for a person to say what came of {call.tool}"
        if call.state is CallState.HELD and call.reason:
            return f"{call.tool}: {call.reason}"
    return "waits for a set time" if run.waits_for == "time" else f"waits for a {run.waits_for}"
