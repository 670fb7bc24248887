"""Finds a trigger's earlier identical call, so that firing again repeats no approval request and no effect."""

from epicd.domain.calls import OPEN_STATES, Call, CallState
from epicd.domain.runs import Run
from epicd.domain.values import digest
from epicd.store.database import Transaction


def dedupe_key(run: Run, call: Call) -> str | None:
    """Calls with different undos are different, since a call that shares another's outcome gets no undo."""
    undo = [call.undo.tool, call.undo.arguments, float(call.undo.after or 0)] if call.undo else []
    return digest([run.trigger, call.tool, call.arguments, *undo]) if run.trigger else None


def awaiting_approval(tx: Transaction, run: Run, call: Call) -> Call | None:
    """Returns the identical call if its approval is pending, or was decided after this run began."""
    tx.lock(key := dedupe_key(run, call))  # or two runs could each find none, and both ask
    earlier = tx.calls.get(id_) if key and (id_ := tx.approvals.newest_call(key)) else None
    if earlier and earlier.state not in OPEN_STATES:
        counts = earlier.state in (CallState.SUCCEEDED, CallState.DENIED) and earlier.run != run.id
        return earlier if counts and str(earlier.ended_at) > run.created_at else None
    return earlier


def with_unknown_outcome(tx: Transaction, run: Run, call: Call) -> Call | None:
    found = tx.calls.unknown_from_trigger(run.trigger, call.tool) if run.trigger else []
    return next((one for one in found if one.arguments == call.arguments), None)
