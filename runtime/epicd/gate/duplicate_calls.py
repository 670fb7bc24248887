"""Keeps a trigger that fires again from asking for, or doing, what an earlier fire is still about."""

from epicd.domain.calls import Call, CallState
from epicd.domain.runs import Run
from epicd.domain.values import digest
from epicd.store.database import Transaction

OPEN = (CallState.HELD, CallState.RUNNING, CallState.UNKNOWN)


def dedupe_key(run: Run, call: Call) -> str | None:
    return digest([run.trigger, call.tool, call.arguments]) if run.trigger else None


def awaiting_approval(tx: Transaction, run: Run, call: Call) -> Call | None:
    """The same call, if a person has yet to decide it, or has done so since this run began."""
    twin = tx.calls.get(id_) if run.trigger and (id_ := tx.approvals.newest_call(str(dedupe_key(run, call)))) else None
    if twin and twin.state not in OPEN:
        counts = twin.state in (CallState.SUCCEEDED, CallState.DENIED) and twin.run != run.id
        return twin if counts and str(twin.ended_at) > run.created_at else None
    return twin


def with_unknown_outcome(tx: Transaction, run: Run, call: Call) -> Call | None:
    found = tx.calls.unknown_from_trigger(run.trigger, call.tool) if run.trigger else []
    return next((one for one in found if one.arguments == call.arguments), None)
