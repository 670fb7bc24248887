"""Finds the calls whose errors a playbook's `on_error` has handled."""

from collections.abc import Sequence

from epicd.domain.calls import Call, not_done
from epicd.domain.runs import Run
from epicd.store.database import Transaction


def handled_calls(tx: Transaction, run: Run, calls: Sequence[Call]) -> frozenset[str]:
    """Returns their ids. A handler covers the calls inside its step that had ended when it began."""
    if run.driver != "playbook" or not (wrong := [call for call in not_done(calls) if call.ended_at]):
        return frozenset()
    began = {record.path: record.at for record in tx.step_records.of_kind(run.id, "caught")}

    def is_handled(call: Call) -> bool:
        path = call.place.playbook or ()
        return any(began.get(path[:length], "") >= str(call.ended_at) for length in range(1, len(path) + 1))

    return frozenset(call.id for call in wrong if is_handled(call))
