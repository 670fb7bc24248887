"""Withdraws a triggered run whose cause has gone, so that nobody is asked to approve its calls.

The run is cancelled at an approval only. Work that a person has approved, or that needs nobody, is not left half done.
"""

from epicd.domain import times
from epicd.domain.runs import Run
from epicd.runs.journal import Journal
from epicd.runs.steering import cancel_run, withdraw
from epicd.store.database import Transaction

_REASON = "a later event withdrew it"


def withdraw_run(tx: Transaction, journal: Journal, run_id: str) -> tuple[Run, str]:
    """Returns the run, and what becomes of it."""
    tx.lock_store()
    tx.trigger_keys.set_withdrawn(run_id, times.now())
    held = [call.id for run in _family(tx, run_id) for call in tx.calls.open_of(run.id)]
    is_cancelled = bool(tx.approvals.pending_for(held)) and cancel_if_withdrawn(tx, journal, run_id)
    outcome = "its approval is withdrawn" if is_cancelled else "it goes on, and is cancelled if it needs an approval"
    return _family(tx, run_id)[0], outcome


def cancel_if_withdrawn(tx: Transaction, journal: Journal, run_id: str) -> bool:
    """The held calls expire first: cancelling would deny them, and a denial keeps the key from starting a run."""
    if not tx.trigger_keys.is_withdrawn(run_id):
        return False
    tx.lock_store()  # a later event may want the run again
    root, *descendants = _family(tx, run_id)
    actor = f"trigger:{root.trigger}"
    for run in (root, *descendants):
        withdraw(tx, journal, run, tx.calls.open_of(run.id), _REASON, actor=actor)
    cancel_run(tx, journal, tx.runs.get(run_id) or root, actor)  # read again, since ending a call may wake a run
    return True


def _family(tx: Transaction, run_id: str) -> list[Run]:
    ids = [run_id, *(id_ for id_, _, _ in tx.runs.ancestry.descendants([run_id]))]
    return [run for id_ in ids if (run := tx.runs.get(id_))]
