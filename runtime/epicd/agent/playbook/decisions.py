"""What one walk of a playbook has decided."""

import time
from typing import Any

from epicd.agent.playbook.history import History
from epicd.agent.playbook.proposals import AskStep
from epicd.agent.steps import Resume
from epicd.config.expressions import ExpressionError
from epicd.domain import times
from epicd.domain.calls import Call, Proposal
from epicd.domain.places import StepPath
from epicd.domain.playbooks import StepRecord, StepRecordKind
from epicd.domain.values import canonical, value_fault

MAX_VALUE_BYTES = 16 << 20
_MAX_RECORDS, _MAX_SECONDS = 500, 0.5


class Decisions:
    """The `records` must be stored before any of the `actions` is taken."""

    def __init__(self, history: History) -> None:
        self._history, self._began = history, time.monotonic()
        self._has_error = False
        self.records: list[StepRecord] = []
        self.actions: list[Proposal | Resume | AskStep] = []
        self.withdrawn: list[Call] = []
        self.until: str | None = None
        self.is_concurrent = False  # a loop or a `parallel` is open

    @property
    def is_full(self) -> bool:
        """The steps of one walk share a CPU budget, so a walk that has done enough leaves the rest to the next."""
        is_long = bool(self.records or self.actions) and time.monotonic() - self._began > _MAX_SECONDS
        return is_long or self._has_error or len(self.records) >= _MAX_RECORDS

    def save(
        self, path: StepPath, kind: StepRecordKind, value: Any = None, origins: tuple[str, ...] = ()
    ) -> StepRecord:
        if kind in ("items", "done"):
            check_value(value)
        self.records.append(record := StepRecord(path, kind, value, origins, times.now()))
        self._history.add(record)
        self._has_error |= kind == "error"
        return record


def check_value(value: Any) -> None:
    if problem := value_fault(value):
        raise ExpressionError(f"its value {problem}")
    if len(canonical(value)) > MAX_VALUE_BYTES:
        raise ExpressionError(f"its value is larger than {MAX_VALUE_BYTES >> 20} MiB")
