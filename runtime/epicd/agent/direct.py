"""A run of one spelled-out call."""

from collections.abc import Iterator
from contextlib import contextmanager

from epicd.agent.local_answer import local_answer, quotable
from epicd.domain.runs import RunState
from epicd.domain.threads import Turn
from epicd.policy.active_config import CurrentConfig
from epicd.runs.journal import Entry, Journal
from epicd.store.database import Transaction


class DirectEndings:
    """The commonest run ends in the same commit as its one call, and its caller need not read that back."""

    def __init__(self, journal: Journal, current: CurrentConfig) -> None:
        self._journal = journal
        self._current = current
        self._awaited: dict[str, list[Turn]] = {}
        journal.on("call.succeeded", self._end)

    @contextmanager
    def awaited(self, run: str) -> Iterator[list[Turn]]:
        """Each ending that is written. The last one holds once the store has the run in its state."""
        try:
            yield self._awaited.setdefault(run, [])
        finally:
            del self._awaited[run]

    def _end(self, tx: Transaction, entry: Entry) -> None:
        run, call = entry.run, entry.call
        if run and call and run.direct and run.state is RunState.RUNNING and tx.runs.is_unchanged(run):
            redactor = self._current().redactor
            answer = redactor.without_secrets(local_answer(quotable([call], redactor), run.notes))
            ended = self._journal.set_state(tx, run, RunState.COMPLETED, answer=answer)
            self._awaited.get(run.id, []).append(Turn(ended, [call]))
