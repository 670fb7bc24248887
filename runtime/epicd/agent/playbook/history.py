"""An index of what a run has stored about its playbook: its calls and step records, by path."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from epicd.agent.playbook.errors import StepError
from epicd.domain.calls import Call, Risk
from epicd.domain.places import StepPath
from epicd.domain.playbooks import StepRecord, StepRecordKind
from epicd.runs.context import RunContext


@dataclass
class LoopProgress:
    """Where a loop stands, so that a step does not go over its finished items again."""

    begun: int
    open: list[int]  # the items that have begun and not ended
    errors: list[StepError] = field(default_factory=list)

    @property
    def is_stopped(self) -> bool:
        """A loop goes on past a denied item, so that one bad item does not hold up the others."""
        return any(error.state != "denied" for error in self.errors)


class History:
    def __init__(self, context: RunContext) -> None:
        self.event = context.event
        self.loops: dict[StepPath, LoopProgress] = {}
        self._calls: Sequence[Call] = ()
        self._records_read = 0
        self._records: dict[tuple[StepPath, StepRecordKind], StepRecord] = {}
        self._index_of: dict[str, int] = {}
        self._calls_under: defaultdict[StepPath, list[int]] = defaultdict(list)
        self._origins_under: defaultdict[StepPath, set[str]] = defaultdict(set)

    def catch_up(self, context: RunContext) -> "History":
        for index in range(len(self._calls), len(context.calls)):
            call = context.calls[index]
            self._index_of[call.id] = index
            for prefix in _prefixes(call.place.playbook or ()):
                self._calls_under[prefix].append(index)
        for record in context.step_records[self._records_read :]:
            self.add(record)
        self._calls, self._records_read = context.calls, len(context.step_records)
        return self

    def add(self, record: StepRecord) -> None:
        self._records[record.path, record.kind] = record
        for prefix in _prefixes(record.path):
            self._origins_under[prefix].update(record.origins if record.kind == "done" else ())

    def record(self, path: StepPath, kind: StepRecordKind) -> StepRecord | None:
        return self._records.get((path, kind))

    def calls(self, path: StepPath) -> list[Call]:
        """The calls of the step and of the steps inside it."""
        return [self._calls[index] for index in self._calls_under.get(path, ())]

    def own_calls(self, path: StepPath) -> list[Call]:
        return [call for call in self.calls(path) if call.place.playbook == path]

    def find(self, id_: str) -> Call | None:
        if id_ in self._index_of:
            return self._calls[self._index_of[id_]]
        return self.event if self.event and self.event.id == id_ else None

    def origins(self, path: StepPath) -> list[str]:
        """Where the results of the step, and of the steps inside it, came from."""
        return [*sorted(self._origins_under.get(path, ())), *(call.id for call in self.calls(path))]

    def has_begun(self, path: StepPath) -> bool:
        return path in self._calls_under or path in self._origins_under

    def has_changed_anything(self, path: StepPath) -> bool:
        return any(call.attempts and call.risk is not Risk.LOW for call in self.calls(path))


def _prefixes(path: StepPath) -> list[StepPath]:
    return [path[:length] for length in range(1, len(path) + 1)]
